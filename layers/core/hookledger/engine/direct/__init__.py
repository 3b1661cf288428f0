"""Sending straight from a chunk or a reminder, which is how a healthy subscriber gets everything."""
