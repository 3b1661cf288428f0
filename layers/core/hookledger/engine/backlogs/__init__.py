"""Sending from a subscriber's backlog, which is how one that cannot take a delivery now gets it."""
