"""A matrix with features in rows, such as genes, turned so that each sample has a row."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dnest.data.files import limits
from dnest.data.files.cells import Cells
from dnest.data.files.joins.ids import id_text, named_columns
from dnest.data.files.table import ReadOptions, Table
from dnest.data.files.values.columns import infer_types
from dnest.data.names import name_key, unique_names
from dnest.errors import InputError, some

# Columns that describe a gene by numbers, and so could pass for samples.
_ANNOTATION = re.compile(
    r"(gene|tx|transcript|effective|eff|exon)?_?(chr|chrom|chromosome|seqnames|start|end|stop"
    r"|strand|pos|position|length|width|gc|gc_content|entrez(_?gene)?(_?id)?|id)(_position)?"
)


def turn(cells: Cells, genes: int, samples: list[int], options: ReadOptions, id_name: str) -> Table:
    """The columns `samples` become rows, and the column `genes` names the features."""
    values = infer_types(cells.select(samples), replace(options, text=None), keep_empty_rows=True)
    for name, dtype in values.frame.dtypes.items():
        if dtype.kind not in "biuf":
            held = some(values.frame[name].dropna().astype(str).unique(), 3)
            raise InputError(
                f"the sample {name!r} holds {held}. With features in rows, all values must be "
                "numbers. Otherwise save the table with a row for each sample."
            )
    written = id_text(cells.columns[genes])
    notes = [
        f"Features are in rows, named by the column {cells.names[genes]!r}; "
        f"{len(samples):,} columns are samples.",
        *values.notes,
    ]
    if others := [cells.names[at] for at in sorted({*named_columns(cells)} - {genes, *samples})]:
        notes.append(f"Columns that are not taken for samples are left out: {some(others, 8)}.")
    if n_nameless := written.isna().sum():
        notes.append(f"Rows with no name are left out: {n_nameless:,}.")
    limits.check_shape(len(samples), len(written))
    (_, *names), copies = unique_names([id_name, *written.dropna()], notes)
    matrix = values.frame.to_numpy(np.result_type(*set(values.frame.dtypes)))
    frame = pd.DataFrame(matrix[written.notna()].T, columns=names, copy=False)
    frame.insert(0, id_name, values.frame.columns)
    return Table(frame, notes, (id_name,), copies=copies)


def gene_column(cells: Cells, samples: list[int]) -> int:
    """The first column, unless its names recur or have gaps and those of a later text do not."""
    others = sorted({*named_columns(cells)} - {*samples})
    others = others or sorted({*range(len(cells.names))} - {*samples})
    if not others:
        raise InputError("its columns are all samples. Add a first column that names the rows.")
    for at in others:
        if at == others[0] or not _holds_numbers(cells.columns[at]):
            names = id_text(cells.columns[at])
            if names.nunique() == len(names):
                return at
    return others[0]


def column_of_features(cells: Cells, features: Sequence[str]) -> int | None:
    """The column that names most of a model's features, if it names more than the header."""
    wanted = set(map(name_key, features))
    in_header = len(wanted.intersection(map(name_key, cells.names)))
    if 2 * in_header >= len(wanted):
        return None
    leading = named_columns(cells)[:1]
    counts = {
        at: len(wanted.intersection(map(name_key, id_text(column).dropna().unique())))
        for at, column in enumerate(cells.columns)
        if not pa.types.is_nested(column.type)
        and (at in (0, *leading) or not _holds_numbers(column))
    }
    best = max(counts, key=lambda at: counts[at], default=None)
    return best if best is not None and counts[best] > in_header else None


def sample_columns(cells: Cells, genes: int, options: ReadOptions) -> list[int]:
    """Without a sheet: the columns of numbers, except those named as annotations or as text."""
    text = set(map(name_key, options.text or ()))
    candidates = [
        at
        for at in named_columns(cells)
        if at != genes
        and (key := name_key(cells.names[at])) not in text
        and not _ANNOTATION.fullmatch(re.sub(r"\W+", "_", key))
    ]
    if candidates:
        read = infer_types(cells.select(candidates), options, keep_empty_rows=True).frame
        candidates = [
            at for at, dtype in zip(candidates, read.dtypes, strict=True) if dtype.kind in "biuf"
        ]
    if not candidates:
        raise InputError("it has the model's features in rows, but no column of numbers.")
    return candidates


def check_repeated_genes(table: Table, features: Sequence[str]) -> None:
    """Rows of one name are told apart by their order, which must be that of training."""
    wanted = set(features)
    repeated = {name for copy, name in table.copies.items() if wanted & {copy, name}}
    found = [name for name in table.frame.columns.tolist() if name in wanted]
    if repeated and len(found) == len(wanted) and found != list(features):
        raise InputError(
            f"several rows are named {some(sorted(repeated))}, and the rows are in another order "
            "than in training, so these cannot be told apart. Put them in the order of training."
        )


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))
