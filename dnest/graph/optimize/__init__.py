"""The graph that runs by default."""
