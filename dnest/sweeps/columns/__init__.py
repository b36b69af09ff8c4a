"""The columns of X as the solvers see them: standardized, without changing or copying X."""
