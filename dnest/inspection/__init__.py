"""Which features a fitted model uses."""
