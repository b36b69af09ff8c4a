"""How a node calls the user's code."""
