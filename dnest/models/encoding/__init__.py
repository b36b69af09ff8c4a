"""The parts of `TableEncoder`."""
