"""What every attempt goes through: whether to make it, the request, and what its reply means."""
