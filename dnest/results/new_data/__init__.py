"""The final model on new rows: checks of their columns, predictions and validation."""
