"""Joining sample sheets to a table, or to a matrix with its features in rows, by sample id."""
