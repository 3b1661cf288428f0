"""Pure rules and values: nothing here touches a clock, a socket or the ledger.

Many of these structs are stored as JSON. Where a field has `field(name=...)`, that is its stored name.
"""
