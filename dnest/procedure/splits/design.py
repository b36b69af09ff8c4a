"""The fold design of a study, and which rows may not train beside a held-out set."""

from dataclasses import dataclass

import numpy as np

from dnest.data.rows import Array, Rows


@dataclass(frozen=True, slots=True)
class Split:
    train: Rows
    test: Rows
    repeat: int = 0
    fold: int = 0


@dataclass(frozen=True, eq=False)
class Branch:
    """One run of the tuning procedure: in an outer fold, or on all rows for the final model."""

    train: Rows
    test: Rows | None
    inner: tuple[Split, ...]
    name: str


@dataclass(frozen=True, eq=False)
class Separation:
    """The groups and times that splits must respect."""

    n_rows: int
    groups: Array | None = None
    times: Array | None = None

    def breach(self, seen: Array, held_out: Rows) -> str | None:
        """In words, how training on the mask `seen` would leak the held-out rows; or None."""
        held = held_out.mask(self.n_rows)
        if (shared := seen & held).any():
            return f"{shared.sum():,} of the held-out rows (the first at {shared.argmax()})"
        if self.groups is not None:
            barred = np.zeros(self.n_rows, dtype=bool)
            barred[self.groups[held]] = True
            if (shared := seen & barred[self.groups]).any():
                return f"{shared.sum():,} rows of held-out groups (the first at {shared.argmax()})"
        if (
            self.times is not None
            and (shared := seen & (self.times >= self.times[held].min())).any()
        ):
            return (
                f"{shared.sum():,} rows whose time is not before the held-out rows "
                f"(the first at {shared.argmax()})"
            )
        return None


@dataclass(frozen=True, eq=False)
class Design:
    outer: tuple[Split, ...]
    branches: tuple[Branch, ...]  # one for each outer split
    final: Branch | None
    separation: Separation
    # Whether each repeat holds out every row exactly once.
    partitions: bool
    time_ordered: bool
    # "shuffled", "stratified", "time-ordered", "predefined", "given", "aligned", or the name of
    # a splitter's class.
    outer_kind: str
    inner_kind: str

    @property
    def repeats(self) -> int:
        return self.outer[-1].repeat + 1

    @property
    def all_branches(self) -> tuple[Branch, ...]:
        return self.branches if self.final is None else (*self.branches, self.final)
