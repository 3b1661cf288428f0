"""Jobs: one sweep, in `sweep.py`, and what it does for each action."""
