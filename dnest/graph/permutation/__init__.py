"""The graphs of a permutation test."""
