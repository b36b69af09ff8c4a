"""The facts and tables of a run: making them, scoring them again, and saving them."""
