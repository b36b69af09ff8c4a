"""Sweeps: one computation that serves many candidates. Each family has a module of its own."""
