"""The four functions: events in, use cases called, answers out."""
