"""Bringing each work item to a worker at its time: leases, messages and the scanner."""
