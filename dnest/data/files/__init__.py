"""Reading people's files into a table of numbers, dates and labels."""

from dnest.data.files.names import name_key
from dnest.data.files.read import read_table
from dnest.data.files.table import ReadOptions, Table

__all__ = ["ReadOptions", "Table", "name_key", "read_table"]
