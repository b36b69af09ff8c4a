"""The graph as a still figure."""
