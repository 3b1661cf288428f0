"""Finding, counting and redriving what a subscriber is still owed."""
