"""Metrics: how a fold is scored, how folds are combined, and how each row sways the result."""
