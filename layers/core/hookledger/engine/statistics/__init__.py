"""Counting attempts and events: the feed notes them, and a worker tallies them."""
