"""From a path to a table."""

import os
from pathlib import Path

from dnest.data.files.cells import naming_file
from dnest.data.files.formats.plink import PARTS, read_plink
from dnest.data.files.readers import read_cells
from dnest.data.files.table import ReadOptions, Table, flags
from dnest.data.files.values.columns import infer_types
from dnest.errors import InputError

NO_OPTIONS = ReadOptions()


def read_table(path: str | os.PathLike[str], options: ReadOptions = NO_OPTIONS) -> Table:
    """Read delimited text, Parquet, Feather, a workbook or a PLINK set.

    A PLINK set goes by any of its three files, or by the name that they share. Raises
    `InputError` with the line and the value where a file is broken or can be read in two ways.
    """
    path = Path(path)
    if not os.path.exists(path) and os.path.exists(f"{path}.bed"):
        path = Path(f"{path}.bed")
    if path.suffix.lower() in PARTS:
        return read_plink(path, options)
    with naming_file(path):
        if options.phenotypes is not None:
            raise InputError(flags("{phenotypes} goes with a PLINK .bed file, which this is not."))
        return infer_types(read_cells(path, options), options)
