"""The functions that the nodes run, and what they hand on."""
