"""How a permutation test shuffles y."""
