"""Getting weights, groups, offsets and `fit_params` to the methods that need them."""
