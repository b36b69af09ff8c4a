"""Which reader a single file goes to, by the end of its name."""

from pathlib import Path

from dnest.data.files.cells import Cells
from dnest.data.files.formats.arrow import read_feather, read_parquet
from dnest.data.files.formats.delimited import read_delimited
from dnest.data.files.formats.excel import read_excel
from dnest.data.files.formats.stat_files import STAT_FILES, read_stat_file
from dnest.data.files.formats.text import COMPRESSED
from dnest.data.files.table import ReadOptions
from dnest.errors import InputError

PARQUET = {".parquet", ".pq", ".parq"}
FEATHER = {".feather", ".arrow", ".arrows", ".ipc"}
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
NOT_READ = {
    *(".json", ".jsonl", ".xml", ".html", ".pdf", ".docx", ".tar", ".tgz", ".arff"),
    *(".rds", ".rda", ".rdata", ".mat"),
    *(".pkl", ".pickle", ".npy", ".npz", ".h5", ".h5ad"),
}
BINARY = PARQUET | FEATHER | WORKBOOKS | STAT_FILES.keys()


def is_text(path: Path) -> bool:
    return path.suffix.lower() not in BINARY


def read_cells(path: Path, options: ReadOptions, all_text: bool = False) -> Cells:
    """`all_text` keeps the spelling of every cell, where the format has no types."""
    path.stat()  # one message for an absent file, whatever its format
    if path.is_dir():
        raise InputError("it is a folder. Name one file.")
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower() if suffix in COMPRESSED else suffix
    if inner in NOT_READ:
        raise InputError(
            f"{inner} files are not read. Save the table as CSV, Parquet, Feather or Excel, "
            "or genotypes as PLINK .bed, .bim and .fam."
        )
    if inner in BINARY and inner != suffix:
        raise InputError("only text is read while compressed. Unpack it first.")
    if suffix in PARQUET:
        return read_parquet(path, options)
    if suffix in FEATHER:
        return read_feather(path, options)
    if suffix in STAT_FILES:
        return read_stat_file(path, options)
    if suffix in WORKBOOKS:
        return read_excel(path, options, all_text)
    return read_delimited(path, options, all_text)
