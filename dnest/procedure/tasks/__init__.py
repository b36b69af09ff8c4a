"""What is predicted: the kinds of task, their targets, and checks of a model's output."""
