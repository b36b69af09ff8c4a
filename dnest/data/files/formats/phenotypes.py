"""The phenotypes of a PLINK set: a table joined by sample id, or the .fam file's own."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dnest.data.files.cells import Cells
from dnest.data.files.formats.text import read_utf8
from dnest.data.files.joins.columns import sheet_rows
from dnest.data.files.joins.ids import id_text
from dnest.data.files.readers import is_text, read_cells
from dnest.data.files.table import ReadOptions, Table, flags
from dnest.data.files.values.missing import MARKERS
from dnest.data.files.values.numbers import is_number
from dnest.data.names import name_key
from dnest.errors import InputError, naming_file, some

NO_PHENOTYPE = "-9"
_STATUS = (0, 1, 2)  # unknown, a control and a case
_PEDIGREE = ["FID", "IID", "SID", "PAT", "MAT", "SEX"]


def own_phenotypes(samples: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Those of a .fam, .psam or .raw file, whose text is `samples`."""
    found = {}
    for name in samples.columns.difference(_PEDIGREE, sort=False):
        text = samples[name].mask(samples[name].isin([NO_PHENOTYPE, "NA", "nan", "NONE"]))
        values = pd.to_numeric(text, errors="coerce").astype(float)
        is_category = name != "PHENOTYPE" and values.isna().all()
        values = values.mask(values == int(NO_PHENOTYPE))
        if values.dropna().isin(_STATUS).all():
            values = values.mask(values == 0)
        if (values := text if is_category else values).notna().any():
            found["phenotype" if name == "PHENOTYPE" else name] = values
    if found:
        notes.append(f"The genotypes come with the phenotypes {some(found)}.")
    else:
        notes.append(flags("The genotypes come with no phenotype; {phenotypes} names a table."))
    return pd.DataFrame(found, index=samples.index)


def with_unknown_status(table: Table, status: Iterable[str]) -> Table:
    """Only in the columns that `status` names, since a covariate may well be 0, 1 or 2."""
    frame, named = table.frame, set(map(name_key, status))
    for name in table.joined:
        if name_key(name) in named and set(frame[name].dropna().unique()) == set(_STATUS):
            unknown = frame[name] == 0
            frame = frame.assign(**{name: frame[name].mask(unknown)})
            table.notes.append(
                f"As in PLINK, {name!r} is 1 for a control and 2 for a case. Its 0, in "
                f"{unknown.sum():,} rows, is missing."
            )
    return replace(table, frame=frame)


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
        text = read_utf8(path, options.encoding, []).to_pybytes().decode(errors="ignore")
        if _lacks_header(text, samples):
            options = replace(options, header_line=0)
    return read_cells(path, options, all_text=True)


def _lacks_header(text: str, samples: pd.DataFrame) -> bool:
    """PLINK's own layout needs none: FID, IID and then the values."""
    known = set(zip(samples["FID"].tolist(), samples["IID"].tolist(), strict=True))
    rows = (line.split(maxsplit=12) for line in text.splitlines() if line.strip())
    if (first := next(rows, None)) is None or name_key(first[0]).lstrip("#") in ("fid", "iid"):
        return False
    has_values = any(is_number(cell) or cell in MARKERS for cell in first[2:])
    return tuple(first[:2]) in known or (has_values and any(tuple(r[:2]) in known for r in rows))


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
    """For each sample, its row of the table or -1. FID must agree too, if both have one."""
    by = list(ids)
    if "FID" in ids:
        families = set(samples["FID"].tolist()), set(id_text(cells.columns[ids["FID"]]).dropna())
        # PLINK writes 0 where there are no families.
        if not families[0] & families[1] and any(one <= {"0"} for one in families):
            by = ["IID"]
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
    if rows.isna().all() and listed["IID"].isin(samples["IID"]).any():
        raise InputError(
            f"it has the samples under other families, such as {some(listed['FID'].unique(), 3)} "
            f"for {some(samples['FID'].unique(), 3)}. Correct its FID, or remove that column."
        )
    if rows.isna().all():
        raise InputError(
            f"its column {cells.names[ids['IID']]!r} has {some(listed['IID'], 3)}, and none is "
            f"among the .fam file's ids, {some(samples['IID'], 3)}. Name the column of ids IID."
        )
    return rows.fillna(-1).to_numpy(int)
