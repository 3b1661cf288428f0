"""What the tick and the worker do. Start at `worker.py`."""
