"""The command `dnest`: a thin layer over the public interface."""

from dnest.cli.entry import main

__all__ = ["main"]
