"""What a format's reader returns: names and columns, whose types are still to be inferred."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import pyarrow as pa

from dnest.data.files.table import ReadOptions
from dnest.data.names import unique_names


@dataclass
class Cells:
    names: list[str]
    columns: list[pa.ChunkedArray]
    place: Callable[[int], str]  # a row's position as the user would find it: "line 12"
    notes: list[str]
    row_names: list[str] = field(default_factory=list)
    # The decimal mark of a column of values like 1.234 or 1,234, by the sign that they hold.
    decimals: dict[str, str] = field(default_factory=dict)
    typed: bool = False  # the format stores each column's type
    copies: dict[str, str] = field(default_factory=dict)  # as in `Table`

    def select(self, positions: list[int]) -> "Cells":
        names = [self.names[at] for at in positions]
        return replace(
            self,
            names=names,
            columns=[self.columns[at] for at in positions],
            row_names=[name for name in self.row_names if name in names],
        )


def typed_cells(written: list[str], columns: list[pa.ChunkedArray], options: ReadOptions) -> Cells:
    notes: list[str] = []
    names, copies = unique_names(written, notes)
    decimals = dict.fromkeys(".,", options.decimal) if options.decimal else {".": "."}
    return Cells(
        names, columns, lambda row: f"row {row + 1}", notes, [], decimals, True, copies=copies
    )
