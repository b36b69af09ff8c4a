"""A module for each command. Its `execute` returns what goes to standard output."""
