"""What is predicted: the target, and the predictions that suit it."""
