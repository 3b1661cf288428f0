"""What each API route does, once its request has been validated."""
