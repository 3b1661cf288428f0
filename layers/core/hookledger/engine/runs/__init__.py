"""Making a run, cutting it into chunks, and calling work off."""
