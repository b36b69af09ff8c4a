"""The levels of a stored category, and columns of labels as pandas' categories."""

from collections.abc import Mapping
from typing import TypedDict

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dnest.data.names import name_key, tidy


class Category(TypedDict):
    """Plain values, since a run saves them as JSON. A level's label in a table is its `str`."""

    levels: list[str] | list[int]
    ordered: bool


def stored_category(
    stored: pa.ChunkedArray, labels: pa.ChunkedArray, markers: list[str]
) -> Category:
    """The stored levels in their order, spelt as `labels` has them after reading."""
    dictionary = pc.unique(pa.chunked_array([chunk.dictionary for chunk in stored.chunks]))
    in_use = pc.unique(labels).drop_null().to_pylist()
    spelling = {name_key(label): label for label in in_use} | {label: label for label in in_use}
    written = map(tidy, dictionary.drop_null().cast(pa.string()).to_pylist())
    declared = [spelling.get(one) or spelling.get(name_key(one), one) for one in written]
    levels = [level for level in dict.fromkeys(declared + in_use) if level not in markers]
    is_number = pa.types.is_integer(dictionary.type) or pa.types.is_floating(dictionary.type)
    if is_number and all(map(_is_whole, levels)):
        return Category(levels=list(map(int, levels)), ordered=stored.type.ordered)
    return Category(levels=levels, ordered=stored.type.ordered)


def as_categories(frame: pd.DataFrame, categories: Mapping[str, Category]) -> pd.DataFrame:
    """Labels that are no level come last, so that the levels keep their codes."""
    frame = frame.copy(deep=False)
    for name, category in categories.items():
        levels = {str(level): level for level in category["levels"]}
        numbered = any(isinstance(level, int) for level in levels.values())
        for label in sorted(set(frame[name].dropna().unique()) - levels.keys()):
            levels[label] = int(label) if numbered and _is_whole(label) else label
        codes = pd.Index(list(levels), dtype=object).get_indexer(frame[name].astype(object))
        frame[name] = pd.Categorical.from_codes(codes, list(levels.values()), category["ordered"])
    return frame


def _is_whole(label: str) -> bool:
    return label.removeprefix("-").isdecimal() and str(int(label)) == label
