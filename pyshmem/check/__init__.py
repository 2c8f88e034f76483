"""The event log, and the race checker that reads it."""
