"""Settings, start-up and exit, the heap, the team pool and failure reports."""
