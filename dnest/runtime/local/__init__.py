"""Running a graph on this machine."""
