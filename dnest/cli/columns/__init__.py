"""What the command makes of a table's columns: their roles, and warnings about them."""
