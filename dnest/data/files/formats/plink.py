"""PLINK sets and .raw files: the samples' phenotypes, and counts of each marker's first allele."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dnest.data.files import limits
from dnest.data.files.cells import Cells
from dnest.data.files.formats.phenotypes import join_phenotypes, own_phenotypes
from dnest.data.files.joins.columns import add_columns
from dnest.data.files.joins.ids import id_text
from dnest.data.files.table import ReadOptions, Table
from dnest.data.files.values.columns import infer_types
from dnest.data.genotypes import Genotypes
from dnest.data.genotypes.listings import FAM_COLUMNS
from dnest.data.genotypes.matching import ALLELES
from dnest.data.genotypes.paths import Paths
from dnest.data.names import unique_names
from dnest.errors import InputError, naming_file

_IDS = ["FID", "IID"]
# A .raw file's rs12_A counts A, and rs12_A(/G) names the other allele too.
_RAW_MARKER = re.compile(r"(.+)_(?!HET$)([^_(]+)(?:\(/(.+)\))?")


def read_plink(paths: Paths, options: ReadOptions) -> Table:
    """The markers stay on disk, until `with_markers` is called."""
    genotypes = Genotypes(paths)
    is_pgen = genotypes.cohort.sets[0].suffixes[0] == ".pgen"
    counted = "the allele ALT" if is_pgen else "allele 1, the .bim file's fifth column"
    note = f"The {genotypes.n_markers:,} markers are counts of {counted}."
    return replace(_of_samples(genotypes.cohort.samples, _IDS, note, options), on_disk=genotypes)


def with_markers(table: Table) -> Table:
    """The table with a column for each marker, if those are still on disk and fit in memory."""
    if (genotypes := table.on_disk) is None:
        return table
    counts = pd.DataFrame(genotypes.counts(), copy=False)
    with naming_file(genotypes.cohort.sets[0].paths[0]):
        limits.check_shape(*counts.shape)
    return _joined(replace(table, on_disk=None), genotypes.markers, counts)


def is_raw(cells: Cells) -> bool:
    return cells.names[: len(FAM_COLUMNS)] == FAM_COLUMNS and len(cells.names) > len(FAM_COLUMNS)


def from_raw(cells: Cells, options: ReadOptions) -> Table:
    """What plink --recode A and plink2 --export A write. The ids must have been read as text."""
    n = len(FAM_COLUMNS)
    samples = pd.DataFrame(dict(zip(FAM_COLUMNS, map(id_text, cells.columns), strict=False)))
    plain = replace(options, text=None, codes=None)
    counts = infer_types(cells.select([*range(n, len(cells.names))]), plain, keep_empty_rows=True)
    for name, dtype in counts.frame.dtypes.items():
        if dtype.kind not in "iuf":
            raise InputError(f"the marker {name!r} holds text, and not counts of an allele.")
    found = ((name, _RAW_MARKER.fullmatch(name)) for name in cells.names[n:])
    parts = [match.groups("0") if match else (name, "0", "0") for name, match in found]
    markers = pd.DataFrame(parts, columns=["id", *ALLELES])
    note = f"The {len(markers):,} markers are counts of the allele that ends each one's heading."
    front = _of_samples(samples, FAM_COLUMNS[:-1], note, options)
    return _joined(front, markers, pd.DataFrame(counts.frame.to_numpy("float32")))


def _of_samples(samples: pd.DataFrame, kept: list[str], note: str, options: ReadOptions) -> Table:
    table = Table(samples[kept], [note], tuple(_IDS))
    for file in options.phenotypes:
        table = add_columns(table, join_phenotypes(samples[_IDS], Path(file), options))
    if options.phenotypes:
        return table
    return replace(table, frame=table.frame.join(own_phenotypes(samples, table.notes)))


def _joined(front: Table, markers: pd.DataFrame, counts: pd.DataFrame) -> Table:
    notes = [*front.notes]
    names, copies = unique_names([*front.frame.columns, *markers["id"].tolist()], notes)
    frame = pd.concat([front.frame, counts], axis=1)
    frame.columns = pd.Index(names)
    return replace(
        front,
        frame=frame,
        notes=notes,
        genotypes=tuple(names[front.frame.shape[1] :]),
        alleles=tuple((markers[ALLELES[0]] + " " + markers[ALLELES[1]]).str.upper()),
        copies={**front.copies, **copies},
    )
