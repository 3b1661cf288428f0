"""The functions: events in, use cases called, answers out."""
