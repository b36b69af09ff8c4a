"""Drawing the outer and inner splits, and holding them to the invariants."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, TimeSeriesSplit

from dnest.data.checks import CheckedData
from dnest.data.dataset import take
from dnest.data.rows import Array, Rows
from dnest.errors import DnestError, InputError, LeakageError
from dnest.procedure.assignment import chain_forward, deal_groups, deal_rows, strata_of
from dnest.procedure.design import Branch, Design, Separation, Split
from dnest.procedure.seeds import derive_seed, is_splitter, seeded_splitter

Pairs = Iterable[tuple[Any, Any]]


@dataclass(frozen=True)
class Folds:
    """The user's fold arguments, checked against the data."""

    outer: Any
    inner: Any
    repeats: int
    final: bool
    seed: int
    data: CheckedData

    def __post_init__(self) -> None:
        _check_count("repeats", self.repeats, 1)
        if not (is_splitter(self.outer) or isinstance(self.outer, list | tuple)):
            _check_count("outer", self.outer, 2, ", a splitter or a list of (train, test) pairs")
        if not (is_splitter(self.inner) or self.aligned):
            _check_count("inner", self.inner, 2, ', a splitter or "aligned"')
        if self.data.fold_ids is not None and not isinstance(self.outer, Integral):
            raise InputError(
                f"Both fold_ids and outer={self.outer!r:.60} define the outer folds. Give one."
            )

    @property
    def aligned(self) -> bool:
        return isinstance(self.inner, str) and self.inner == "aligned"

    def count(self) -> tuple[int, int]:
        """The numbers of outer splits and of inner splits in each, without drawing them."""
        fold_ids = self.data.fold_ids
        outer = self._count("outer") if fold_ids is None else len(pd.unique(fold_ids))
        aligned = outer // getattr(self.outer, "n_repeats", 1) - 1
        return outer * self.repeats, aligned if self.aligned else self._count("inner")

    def _count(self, loop: str) -> int:
        folds, data = getattr(self, loop), self.data
        if isinstance(folds, Integral):
            # Too many folds is a plainer fault than too many fits, so it is named first.
            self.check_enough(int(folds), np.arange(data.n_rows), loop)
            return int(folds)
        if not is_splitter(folds):
            return len(folds)
        if not hasattr(folds, "get_n_splits"):
            return 1
        try:
            return int(folds.get_n_splits(data.dataset.X, data.dataset.y, data.group_codes))
        except (ValueError, TypeError) as error:
            raise _unsplittable(loop, folds, error) from error

    def draw(self, classifies: bool) -> Design:
        data = self.data
        drawer = _Drawer(
            self, classifies, Separation(data.n_rows, data.group_codes, data.time_ranks)
        )
        return drawer.design()

    def check_enough(self, n_folds: int, rows: Array, what: str) -> None:
        groups = self.data.group_codes
        unit, n = (
            ("rows", len(rows)) if groups is None else ("groups", len(pd.unique(groups[rows])))
        )
        if n_folds > n:
            raise InputError(
                f"{what} asks for {n_folds:,} folds, but there are only {n:,} {unit} to split. "
                f"Use at most {n:,} folds."
            )


@dataclass(frozen=True)
class _Drawer:
    folds: Folds
    classifies: bool
    separation: Separation

    def design(self) -> Design:
        folds, n = self.folds, self.separation.n_rows
        outer, partitions = self._outer()
        time_ordered = self._times() is not None
        if folds.aligned:
            _check_alignable(outer, n, partitions, time_ordered)
        branches = []
        for split in outer:
            name = f"outer fold {split.fold}" + f" of repeat {split.repeat}" * (
                outer[-1].repeat > 0
            )
            if folds.aligned:
                inner = _aligned(split, outer, n)
            else:
                inner = self._inner(split.train, f"inner (in {name})", split.repeat, split.fold)
            branches.append(Branch(split.train, split.test, inner, name))
        final = None
        if folds.final:
            everything = Rows(np.arange(n))
            if folds.aligned:
                inner = tuple(split for split in outer if split.repeat == 0)
            else:
                inner = self._inner(everything, "inner (for the final model)", "final")
            final = Branch(everything, None, inner, "the final model's tuning")
        return Design(
            outer,
            tuple(branches),
            final,
            self.separation,
            partitions,
            time_ordered,
            "predefined folds" if folds.data.fold_ids is not None else self._describe(folds.outer),
            "folds aligned with the outer ones" if folds.aligned else self._describe(folds.inner),
        )

    def _outer(self) -> tuple[tuple[Split, ...], bool]:
        folds, n = self.folds, self.separation.n_rows
        rows, drawn = np.arange(n), []
        for repeat in range(folds.repeats):
            if folds.data.fold_ids is not None:
                pairs, what = _predefined(folds.data.fold_ids), "fold_ids"
            else:
                seed = derive_seed(folds.seed, "outer", repeat)
                pairs, what = self._pairs(folds.outer, rows, "outer", seed), "outer"
            drawn.append(self._checked(pairs, rows, what))
        partitions = _as_partitions([split for splits in drawn for split in splits], n)
        repeats = partitions or drawn
        held_out = {frozenset(Rows(np.sort(s.test.positions)) for s in r) for r in repeats}
        if len(held_out) < len(repeats):
            raise InputError(
                f"The {len(repeats)} repeats of the outer folds give only {len(held_out)} "
                "different partition(s) of the rows; repeating one would narrow the interval for "
                "nothing. Use fewer repeats, or folds that are shuffled without a fixed seed."
            )
        return _numbered(repeats), partitions is not None

    def _inner(self, train: Rows, what: str, *path: object) -> tuple[Split, ...]:
        rows = train.positions
        seed = derive_seed(self.folds.seed, "inner", *path)
        splits = self._checked(self._pairs(self.folds.inner, rows, what, seed), rows, what)
        return _numbered(_as_partitions(splits, len(rows)) or [splits])

    def _times(self) -> Array | None:
        if self.separation.times is None and isinstance(self.folds.outer, TimeSeriesSplit):
            return np.arange(self.separation.n_rows)  # that splitter takes row order for time
        return self.separation.times

    def _strata(self, rows: Array, n_folds: int) -> Array | None:
        data = self.folds.data
        if data.stratify is not None:
            return strata_of(data.stratify[rows], n_folds, categorical=False)
        if not self._stratifies:
            return None
        return strata_of(np.ravel(take(data.dataset.y, rows)), n_folds, categorical=True)

    @property
    def _stratifies(self) -> bool:
        data = self.folds.data
        one_target = np.shape(data.dataset.y)[1:] in ((), (1,)) and data.dataset.y is not None
        return data.stratify is not None or (self.classifies and one_target)

    def _pairs(self, folds: Any, rows: Array, what: str, seed: int) -> Pairs:
        """Train and test positions within `rows`, drawn from those rows alone."""
        if isinstance(folds, list | tuple):
            return folds
        if isinstance(folds, PredefinedSplit) and len(folds.test_fold) == self.separation.n_rows:
            return PredefinedSplit(folds.test_fold[rows]).split()
        if is_splitter(folds):
            return self._ask(seeded_splitter(folds, seed), rows, what)
        self.folds.check_enough(folds, rows, what)
        groups = take(self.separation.groups, rows)
        if (times := self._times()) is not None:
            return chain_forward(times[rows], folds, groups, what)
        strata, rng = self._strata(rows, folds), np.random.default_rng(seed)
        if groups is None:
            return _predefined(deal_rows(len(rows), folds, strata, rng))
        return _predefined(deal_groups(groups, folds, strata, rng))

    def _ask(self, splitter: Any, rows: Array, what: str) -> Iterator[tuple[Any, Any]]:
        data = self.folds.data.dataset
        # scikit-learn's splitters only count the rows of X, which can be too large to copy.
        counts_only = type(splitter).__module__.startswith("sklearn.")
        X = np.empty((len(rows), 0)) if counts_only else take(data.X, rows)
        y = take(data.y, rows)
        if self.folds.data.stratify is not None:
            y = self._strata(rows, getattr(splitter, "n_splits", 5))
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The groups parameter is ignored")
                pairs = iter(splitter.split(X, y, take(data.per_row.get("groups"), rows)))
            yield from pairs
        except DnestError:
            raise
        except (ValueError, TypeError) as error:
            raise _unsplittable(what, splitter, error) from error

    def _checked(self, pairs: Pairs, rows: Array, what: str) -> list[Split]:
        splits = []
        for number, pair in enumerate(pairs):
            where = f"Split {number} of {what}"
            if not isinstance(pair, list | tuple) or len(pair) != 2:
                raise InputError(f"{where} must be a (train, test) pair; received {pair!r:.60}.")
            train, test = (Rows(rows[_positions(side, len(rows), where)]) for side in pair)
            if breach := self.separation.breach(train.mask(self.separation.n_rows), test):
                raise LeakageError(
                    f"{where} trains on {breach}. Give a number of folds, which respects groups "
                    "and time, or splits that keep the two sides apart."
                )
            splits.append(Split(train, test))
        if not splits:
            raise InputError(f"{what} gives no splits; it must give at least one.")
        return splits

    def _describe(self, folds: Any) -> str:
        if isinstance(folds, list | tuple):
            return "given splits"
        if is_splitter(folds):
            return f"splits from {type(folds).__name__}"
        grouped = " of whole groups" * (self.separation.groups is not None)
        if self._times() is not None:
            return f"time-ordered folds{grouped}"
        return f"{'stratified' if self._stratifies else 'shuffled'} folds{grouped}"


def _check_count(name: str, value: Any, least: int, others: str = "") -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(
            f"{name} must be a whole number of at least {least}{others}; received {value!r:.60}."
        )


def _unsplittable(what: str, splitter: Any, error: Exception) -> InputError:
    hint = " Pass groups=." if "'groups'" in str(error) else ""
    return InputError(f"{what}: {type(splitter).__name__} cannot split these rows. {error}{hint}")


def _predefined(fold_ids: Array) -> Pairs:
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
            f"{where} must hold row positions from 0 to {n_rows - 1:,}; received {side!r:.60}."
        )
    return positions


def _as_partitions(splits: list[Split], n_rows: int) -> list[list[Split]] | None:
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


def _numbered(repeats: list[list[Split]]) -> tuple[Split, ...]:
    return tuple(
        replace(split, repeat=repeat, fold=fold)
        for repeat, splits in enumerate(repeats)
        for fold, split in enumerate(splits)
    )


def _check_alignable(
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
        f'inner="aligned" needs at least 3 outer folds that partition the rows, and no time; '
        f"here {fault}. Give inner a number of folds instead."
    )


def _aligned(split: Split, outer: tuple[Split, ...], n_rows: int) -> tuple[Split, ...]:
    """The other outer folds. Ascending rows make the set without {k, j} equal for k and for j."""
    train = split.train.mask(n_rows)
    others = [other for other in outer if other.repeat == split.repeat and other is not split]
    return tuple(
        Split(Rows(np.flatnonzero(train & ~other.test.mask(n_rows))), other.test, 0, fold)
        for fold, other in enumerate(others)
    )
