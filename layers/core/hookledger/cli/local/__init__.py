"""The commands that run something on this machine."""
