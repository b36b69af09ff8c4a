"""Where a table and a sample sheet hold the same ids."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dnest.data.files.cells import Cells
from dnest.data.files.joins.ids import ABSENT, AMBIGUOUS, find_ids, id_columns, same_name
from dnest.data.names import name_key
from dnest.data.rows import Array
from dnest.errors import InputError, some


@dataclass(frozen=True, eq=False)
class Link:
    """The table's ids, from its `column` or, if that is None, its header; and the sheet's."""

    column: int | None
    ids: pd.Series
    sheet_column: int
    sheet_ids: pd.Series

    @cached_property
    def rows(self) -> Array:
        """The sheet's row for each of `ids`; negative if there is none."""
        return find_ids(self.ids, self.sheet_ids)

    @property
    def is_listed(self) -> Array:
        return self.rows != ABSENT

    @cached_property
    def n_matched(self) -> int:
        return int(self.ids[self.is_listed].nunique())

    def contradicts(self, other: "Link") -> bool:
        if (self.column is None) != (other.column is None):
            return True
        return bool(((self.rows >= 0) & (other.rows >= 0) & (self.rows != other.rows)).any())


def find_link(data: Cells, sheet: Cells, file: str) -> Link:
    """`file` names `data`. A refusal speaks of the sheet as "it"."""
    header = pd.Series([data.copies.get(name, name) for name in data.names])
    places: list[tuple[int | None, pd.Series]] = [*id_columns(data).items(), (None, header)]
    listed = id_columns(sheet)
    links = [Link(*place, *column) for place in places for column in listed.items()]

    def where(at: int | None) -> str:
        return "header" if at is None else f"column {data.names[at]!r}"

    most = max((link.n_matched for link in links), default=0)
    if not most:
        sought = [f"{sheet.names[at]!r} has {some(ids.dropna(), 3)}" for at, ids in listed.items()]
        seen = [f"its {where(at)} has {some(ids.dropna(), 3)}" for at, ids in places]
        raise InputError(
            f"its samples are not in {file}. Here, {'; '.join(sought[:2]) or 'no column has ids'}. "
            f"There, {'; '.join(dict.fromkeys([seen[0], seen[-1]]))}. Give the samples the same "
            "ids in both files. Ids that are numbers must be in the first column or one named id."
        )
    preferences: list[Callable[[Link], bool]] = [
        lambda link: name_key(sheet.names[link.sheet_column]).lstrip("#") == "iid",
        lambda link: (
            link.column is not None
            and same_name(data.names[link.column], sheet.names[link.sheet_column])
        ),
        # Numbered samples are also found among thousands of numbered genes.
        lambda link: 2 * link.n_matched > link.ids.nunique(),
        lambda link: bool(link.sheet_ids.dropna().is_unique),
    ]
    links = [link for link in links if 2 * link.n_matched > most]
    for is_preferred in preferences:
        links = list(filter(is_preferred, links)) or links
    best = max(links, key=lambda link: link.n_matched)
    if rival := next(filter(best.contradicts, links), None):
        ways = (
            f"its {sheet.names[link.sheet_column]!r} to the {where(link.column)}"
            for link in (best, rival)
        )
        raise InputError(
            f"it can be joined to {file} in two ways: {', or '.join(ways)}. Name the column of "
            "ids IID, in the sheet and in a table that has samples in rows."
        )
    return best


def check_link(link: Link, sheet: Cells, file: str) -> None:
    """Each sample must have one row of the sheet."""
    if (link.rows == AMBIGUOUS).any():
        raise InputError(
            f"it is not clear which of its samples {some(link.ids[link.rows == AMBIGUOUS], 3)} in "
            f"{file} stands for: several ids differ only in punctuation, case or leading zeros. "
            "Spell the ids alike in both files."
        )
    in_use = link.sheet_ids.isin(link.sheet_ids.iloc[link.rows[link.rows >= 0]])
    if len(again := np.flatnonzero(link.sheet_ids.duplicated() & in_use)):
        raise InputError(
            f"{sheet.place(int(again[0]))} lists the sample {link.sheet_ids[again[0]]!r} again. "
            "Keep one row for each sample."
        )
    if link.column is None and (twice := link.ids.duplicated() & (link.rows >= 0)).any():
        raise InputError(
            f"its sample {some(link.ids[twice], 1)} names two columns of {file}. Keep one "
            "column for each sample."
        )
