"""The compiled solver for paths of lasso and elastic-net penalties. Importing it loads Numba."""
