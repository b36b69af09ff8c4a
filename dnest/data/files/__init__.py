"""Reading people's files into a table of numbers, dates and labels."""

from dnest.data.files.names import name_key
from dnest.data.files.read import read_table
from dnest.data.files.table import ReadOptions, Table
from dnest.data.files.values.categories import Category, as_categories

__all__ = ["Category", "ReadOptions", "Table", "as_categories", "name_key", "read_table"]
