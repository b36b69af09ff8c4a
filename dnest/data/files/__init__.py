"""Reading people's files into a table of numbers, dates and labels."""

from dnest.data.files.formats.plink import with_markers
from dnest.data.files.read import read_table
from dnest.data.files.table import ReadOptions, Table
from dnest.data.files.values.categories import Category, as_categories
from dnest.data.names import name_key

__all__ = [
    "Category",
    "ReadOptions",
    "Table",
    "as_categories",
    "name_key",
    "read_table",
    "with_markers",
]
