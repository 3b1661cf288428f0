"""Erasing a tenant's, a subscriber's, a run's or a reminder's data."""
