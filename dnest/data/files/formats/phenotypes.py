"""The phenotypes of a PLINK set: a table joined by sample id, or the .fam file's own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dnest.data.files.cells import Cells, naming_file
from dnest.data.files.formats.text import read_utf8
from dnest.data.files.joins.columns import sheet_rows
from dnest.data.files.joins.ids import id_text
from dnest.data.files.names import name_key
from dnest.data.files.readers import is_text, read_cells
from dnest.data.files.table import ReadOptions, Table, flags
from dnest.errors import InputError, some

NO_PHENOTYPE = "-9"


def fam_phenotype(recorded: np.ndarray, notes: list[str]) -> pd.DataFrame:
    values = pd.to_numeric(pd.Series(recorded), errors="coerce")
    values = values.mask(values == int(NO_PHENOTYPE))
    if values.dropna().isin([0, 1, 2]).all():  # 1 is a control, 2 a case and 0 unknown
        values = values.mask(values == 0)
    if values.isna().all():
        notes.append(flags("The .fam file has no phenotype; {phenotypes} names a table of them."))
        return pd.DataFrame(index=values.index)
    notes.append("The .fam file's phenotype is the column 'phenotype'.")
    return values.to_frame("phenotype")


def join_phenotypes(samples: pd.DataFrame, path: Path, options: ReadOptions) -> Table:
    """The table's other columns, with a row for each of `samples` in their order."""
    with naming_file(path):
        cells = _read(path, samples, options)
        ids = _id_columns(cells, samples)
        rows = _matching_rows(cells, ids, samples)
        options = replace(options, missing=(*(options.missing or ()), NO_PHENOTYPE))
        table = sheet_rows(cells, ids.values(), rows, samples["IID"], path, options)
    table.notes.insert(0, f"{path.name} is joined by sample id. As in PLINK, -9 in it is missing.")
    return table


def _read(path: Path, samples: pd.DataFrame, options: ReadOptions) -> Cells:
    if options.header_line is None and is_text(path):
        start = read_utf8(path, options.encoding, [])[:1000].to_pybytes()
        first = start.decode(errors="ignore").split()[:2]
        if tuple(first) in set(samples.itertuples(index=False, name=None)):
            options = replace(options, header_line=0)  # PLINK's own layout needs no header
    return read_cells(path, options, all_text=True)


def _id_columns(cells: Cells, samples: pd.DataFrame) -> dict[str, int]:
    """The positions of IID, and of FID if it is there."""
    keys = [name_key(name).lstrip("#") for name in cells.names]
    if keys[:2] == ["column_1", "column_2"]:
        return {"FID": 0, "IID": 1}
    ids = {name: keys.index(name.lower()) for name in samples if name.lower() in keys}
    if "IID" not in ids:
        ids["IID"] = cells.names.index(cells.row_names[0]) if cells.row_names else len(ids)
    if ids["IID"] >= len(keys) or ids["IID"] == ids.get("FID"):
        raise InputError("it has no column of sample ids. Name that column IID.")
    return ids


def _matching_rows(cells: Cells, ids: dict[str, int], samples: pd.DataFrame) -> np.ndarray:
    """For each sample, its row of the table or -1. Families matter only if ids recur in them."""
    by = ["IID"] if samples["IID"].is_unique else list(ids)
    if (twice := samples.duplicated(by)).any():
        raise InputError(
            f"it is joined by {' and '.join(by)}, but the .fam file has "
            f"{some(samples['IID'][twice], 1)} more than once. Give each sample its own FID and "
            "IID, in both files."
        )
    listed = pd.DataFrame({name: id_text(cells.columns[ids[name]]) for name in by}).dropna()
    if (twice := listed.duplicated()).any():
        row = int(twice.idxmax())
        raise InputError(
            f"{cells.place(row)} lists the sample {listed['IID'][row]!r} again. "
            "Keep one row for each sample."
        )
    rows = samples[by].merge(listed.reset_index(), on=by, how="left")["index"]
    if rows.isna().all():
        raise InputError(
            f"its column {cells.names[ids['IID']]!r} has {some(listed['IID'], 3)}, and none is "
            f"among the .fam file's ids, {some(samples['IID'], 3)}. Name the column of ids IID."
        )
    return rows.fillna(-1).to_numpy(int)
