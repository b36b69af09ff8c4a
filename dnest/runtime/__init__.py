"""Where a graph runs, and how its progress is shown."""
