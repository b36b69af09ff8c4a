"""The numerical methods that the families share."""
