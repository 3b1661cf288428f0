"""The commands that call the API: sending events, and looking after subscribers, runs and reminders."""
