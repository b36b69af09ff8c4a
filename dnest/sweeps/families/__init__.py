"""A module for each model family. Each lists what it offers in `SWEEPS`."""
