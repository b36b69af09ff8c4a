"""A column of text as its distinct values, each of which is then read only once."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dnest.data.files.formats.records import excerpt
from dnest.data.files.table import flags
from dnest.data.files.values.missing import MARKERS_AMONG_NUMBERS, blank
from dnest.errors import InputError

SPACES = r"[\s\p{Z}\x00]+"


def squeeze(values: pa.Array) -> pa.Array:
    """Single spaces between words, and none around them."""
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(values, SPACES, " "))


class Spellings:
    """The values of a column that may be numbers or dates, without those that mean missing."""

    def __init__(
        self,
        name: str,
        column: pa.ChunkedArray,
        markers: list[str],
        place: Callable[[int], str],
        note: Callable[[str], None],
    ) -> None:
        self.name, self.place, self.note = name, place, note
        encoded = column.dictionary_encode().combine_chunks()
        values = squeeze(encoded.dictionary)
        absent = pc.or_(
            pc.is_in(values, pa.array(markers)),
            pc.is_in(pc.utf8_lower(values), pa.array(MARKERS_AMONG_NUMBERS)),
        )
        self.values = values.filter(pc.invert(absent))
        positions = np.cumsum(~_mask(absent)) - 1
        self.codes = blank(pa.array(positions), absent).take(encoded.indices)
        self.counts = np.bincount(self.codes.drop_null().to_numpy(), minlength=len(self.values))

    @property
    def has_gaps(self) -> bool:
        return self.codes.null_count > 0

    def count(self, chosen: pa.Array) -> int:
        """The number of rows that hold the chosen values."""
        return int(self.counts[_mask(chosen)].sum())

    def mostly(self, chosen: pa.Array) -> bool:
        """By rows or by distinct values: measurements are numbers though most read "<LOD"."""
        by_rows = 2 * self.count(chosen) > self.counts.sum()
        return bool(by_rows or 2 * _mask(chosen).sum() > len(self.values))

    def require(self, valid: pa.Array, kind: str) -> None:
        stray = pa.array(~_mask(valid))
        if n_stray := self.count(stray):
            others = f" ({n_stray:,} such rows in all)" if n_stray > 1 else ""
            raise self.refusal(
                stray,
                f"among {kind}{others}. Correct it, give it to ",
                flags("{missing} if it marks a missing value, or give {text}"),
                f" {self.name!r} if the column holds labels.",
            )

    def refusal(self, chosen: pa.Array, *cause: str) -> InputError:
        """Points at the first row that holds one of the chosen values."""
        row = pc.index(chosen.take(self.codes), True).as_py()
        value = excerpt(self.values[self.codes[row].as_py()].as_py())
        return InputError(f"{self.place(row)} has {value} in column {self.name!r}, ", *cause)

    def spread(self, meanings: pa.Array) -> pa.ChunkedArray:
        """The whole column, given what each value means."""
        return pa.chunked_array([meanings.take(self.codes)])


def _mask(chosen: pa.Array) -> np.ndarray:
    return chosen.to_numpy(zero_copy_only=False)
