"""The value labels of Stata, SPSS and SAS: a column is a category if all its codes have one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dnest.data.files.cells import Cells
from dnest.data.files.table import ReadOptions, flags
from dnest.data.files.values import missing
from dnest.data.names import name_key
from dnest.errors import Message, some


def apply_value_labels(
    cells: Cells, label_sets: list[Mapping[Any, str]], options: ReadOptions
) -> Cells:
    """`label_sets` has each column's labels by code."""
    as_text, as_codes = (set(map(name_key, names or ())) for names in (options.text, options.codes))
    columns, labelled, partly = list(cells.columns), [], {}
    for at, (name, given) in enumerate(zip(cells.names, label_sets, strict=True)):
        if not given or pa.types.is_temporal(columns[at].type):
            continue
        codes = _codes_in_use(columns[at], given, options)
        positions = pc.index_in(columns[at], codes)
        columns[at] = codes.take(positions)
        used, labels = codes.to_pylist(), _told_apart(given)
        known = [code for code in used if code in labels]
        if not known or name_key(name) in as_codes:
            continue
        if len(known) == len(used) or name_key(name) in as_text or isinstance(used[0], str):
            levels = pa.array([labels.get(code, str(code)) for code in used])
            columns[at] = pa.chunked_array(
                [pa.DictionaryArray.from_arrays(positions.combine_chunks(), levels)]
            )
            labelled.append(name)
        else:
            partly[name] = f"{known[-1]} for {labels[known[-1]]!r} in {name!r}"
    if labelled:
        advice = flags(". {codes} keeps a column's codes.")
        cells.notes.append(Message(f"Read by their value labels: {some(labelled)}", advice))
    if partly:
        cells.notes.append(
            Message(
                f"Read as numbers, since only some values have labels: {some(partly)}. Those "
                f"values count as numbers too, such as {next(iter(partly.values()))}, unless ",
                flags("{missing} names them or their labels."),
            )
        )
    return replace(cells, columns=columns)


def _codes_in_use(
    column: pa.ChunkedArray, labels: Mapping[Any, str], options: ReadOptions
) -> pa.Array:
    """In order, without those that the user calls missing, by code or by label."""
    absent = {"", *(options.missing or ()), *missing.numeric_markers(options)}
    codes = pc.unique(column).drop_null().sort()
    present = [
        code not in absent and (labels.get(code) or None) not in absent
        for code in codes.to_pylist()
    ]
    return codes.filter(pa.array(present, pa.bool_()))


def _told_apart(labels: Mapping[Any, str]) -> dict[Any, str]:
    """A label that several codes share gets the code, as in "Other (8)"."""
    counts = Counter(map(name_key, labels.values()))
    return {
        code: label if counts[name_key(label)] == 1 else f"{label} ({str(code).removesuffix('.0')})"
        for code, label in labels.items()
        if label.strip()
    }
