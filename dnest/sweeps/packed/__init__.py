"""Computing on genotypes at two bits each, in PLINK 1 coding. Its modules load Numba."""
