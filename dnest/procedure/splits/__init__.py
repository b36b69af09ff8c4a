"""The outer and inner folds: drawing them, checking them, and what they keep apart."""
