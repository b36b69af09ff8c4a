"""Clumping and thresholding from packed genotypes."""
