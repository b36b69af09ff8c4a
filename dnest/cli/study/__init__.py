"""The study: its schema, its file, and the procedure that it describes."""
