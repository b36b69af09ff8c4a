"""Wrappers round a user's estimator. Saved final models name these classes, so do not move them."""
