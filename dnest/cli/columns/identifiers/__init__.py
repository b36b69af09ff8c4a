"""Recognizing the columns that number subjects or batches. None of this looks at the target."""
