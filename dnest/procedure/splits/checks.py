"""Making splits of (train, test) pairs: checking them, finding repeats, aligning them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.rows import Array, Rows
from dnest.errors import Arg, InputError, LeakageError, Message
from dnest.procedure.splits.design import Separation, Split

Pairs = Iterable[tuple[Any, Any]]

_CHANCE = 1e-4


def checked(pairs: Pairs, rows: Array, what: str, separation: Separation) -> list[Split]:
    splits = []
    for number, pair in enumerate(pairs):
        where = Message(f"Split {number} of ", what)
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise InputError(f"{where} must be a (train, test) pair; received {pair!r:.60}.")
        sides = [_positions(side, len(rows), where) for side in pair]
        if np.bincount(sides[1]).max() > 1:
            raise InputError(f"{where} tests a row more than once. List each test row once.")
        train, test = (Rows(rows[side]) for side in sides)
        if breach := separation.breach(train.mask(separation.n_rows), test):
            instead = (
                Message("Leave ", Arg("fold_ids"), " out")
                if what == "fold_ids"
                else "Give a number of folds"
            )
            raise LeakageError(
                Message(
                    where,
                    f" trains on {breach}. ",
                    instead,
                    ", and dnest draws folds that respect groups and time; or give splits that "
                    "keep the two sides apart.",
                )
            )
        splits.append(Split(train, test))
    if not splits:
        raise InputError(what, " gives no splits; it must give at least one.")
    return splits


def unused_end(splits: list[Split], rows: Array) -> int:
    """How many of the last rows are in no split, if those are more than chance would leave out."""
    used = np.zeros(rows.max() + 1, dtype=bool)
    for split in splits:
        used[split.train.positions] = used[split.test.positions] = True
        if used[rows[-1]]:
            return 0
    reached = int(np.flatnonzero(used[rows])[-1]) + 1
    left_out = 1 - used.sum() / reached
    return len(rows) - reached if left_out ** (len(rows) - reached) < _CHANCE else 0


def with_copies(split: Split, rows: Array, n_rows: int) -> Split:
    """A split of distinct rows, with each row as often as it is in `rows`."""
    copies = np.bincount(rows, minlength=n_rows)
    train, test = (
        np.repeat(at, copies[at]) for at in (split.train.positions, split.test.positions)
    )
    return replace(split, train=Rows(train), test=Rows(test))


def predefined(fold_ids: Array) -> Pairs:
    codes, labels = pd.factorize(fold_ids, sort=True)
    for code, label in enumerate(labels):
        if label != -1:  # as in PredefinedSplit, these rows are only ever trained on
            yield np.flatnonzero(codes != code), np.flatnonzero(codes == code)


def _positions(side: Any, n_rows: int, where: str) -> Array:
    positions = np.asarray(side)
    if positions.dtype == bool and positions.shape == (n_rows,):
        positions = np.flatnonzero(positions)
    if positions.size == 0:
        raise InputError(f"{where} has no training rows or no test rows; it needs both.")
    whole = positions.ndim == 1 and positions.dtype.kind in "iu"
    if not whole or positions.min() < 0 or positions.max() >= n_rows:
        raise InputError(
            f"{where} must hold row positions from 0 to {n_rows - 1:,}, or a mask of {n_rows:,} "
            f"booleans; received {side!r:.60}."
        )
    return positions.astype(np.intp, copy=False)


def as_partitions(splits: list[Split], n_rows: int) -> list[list[Split]] | None:
    """The splits cut into runs that each hold out every row once, if they can be."""
    runs: list[list[Split]] = [[]]
    held = 0
    for split in splits:
        runs[-1].append(split)
        held += len(split.test)
        if held == n_rows:
            if np.bincount(np.concatenate([s.test.positions for s in runs[-1]])).max() > 1:
                return None
            runs.append([])
            held = 0
    return None if held else runs[:-1]


def numbered(repeats: list[list[Split]]) -> tuple[Split, ...]:
    return tuple(
        replace(split, repeat=repeat, fold=fold)
        for repeat, splits in enumerate(repeats)
        for fold, split in enumerate(splits)
    )


def check_alignable(
    outer: tuple[Split, ...], n_rows: int, partitions: bool, time_ordered: bool
) -> None:
    n_folds = outer[-1].fold + 1
    if time_ordered:
        fault = "the folds are time-ordered"
    elif not partitions:
        fault = "the outer folds do not hold out every row exactly once"
    elif any(len(split.train) + len(split.test) != n_rows for split in outer):
        fault = "the outer training sets are not simply the other folds"
    elif n_folds < 3:
        fault = f"there are {n_folds} outer folds"
    else:
        return
    raise InputError(
        Arg("inner", 'inner="aligned"', "aligned"),
        f" needs at least 3 outer folds that partition the rows, and no time; here {fault}. Give "
        "inner a number of folds instead.",
    )


def aligned_with(split: Split, repeat: tuple[Split, ...], n_rows: int) -> tuple[Split, ...]:
    """The other folds of its repeat. Ascending rows make the set without {k, j} equal for both."""
    train = split.train.mask(n_rows)
    others = [other for other in repeat if other is not split]
    return tuple(
        Split(Rows(np.flatnonzero(train & ~other.test.mask(n_rows))), other.test, 0, fold)
        for fold, other in enumerate(others)
    )
