"""The ways to choose candidates: a grid, random draws, and searches that go in rounds."""
