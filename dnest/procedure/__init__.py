"""What is fixed before any fit: candidates, folds, metrics and the selection rule."""
