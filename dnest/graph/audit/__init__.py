"""The proof that no held-out row reaches what is scored on it."""
