"""The checked data set and selections of its rows."""
