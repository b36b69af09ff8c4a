"""Drawing the outer and inner splits that the fold arguments ask for."""

from collections.abc import Iterator
from itertools import groupby
from numbers import Integral
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from dnest.data.dataset import take
from dnest.data.rows import Array, Rows
from dnest.errors import Arg, DnestError, InputError, Message, warn
from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.seeds import derive_seed, is_splitter, seeded_splitter, uses_groups
from dnest.procedure.splits.arguments import FoldArguments, unsplittable
from dnest.procedure.splits.assignment import chain_forward, deal_groups, deal_rows, strata_of
from dnest.procedure.splits.checks import (
    Pairs,
    aligned_with,
    as_partitions,
    check_alignable,
    checked,
    numbered,
    predefined,
    unused_end,
    with_copies,
)
from dnest.procedure.splits.design import Branch, Design, Separation, Split
from dnest.procedure.tasks.base import Task


class Drawer:
    def __init__(self, folds: FoldArguments, task: Task) -> None:
        self.folds, self.task, self.data = folds, task, folds.data
        self.separation = Separation(self.data.n_rows, self.data.group_codes, self.data.time_ranks)

    def design(self) -> Design:
        folds, n = self.folds, self.separation.n_rows
        outer, partitions = self._outer()
        repeats = [tuple(splits) for _, splits in groupby(outer, attrgetter("repeat"))]
        time_ordered = self._times() is not None
        if folds.aligned:
            check_alignable(outer, n, partitions, time_ordered)
        if isinstance(folds.inner, Integral):
            folds.check_inner([split.train for split in outer])

        def branch(split: Split) -> Branch:
            name = f"outer fold {split.fold}"
            if outer[-1].repeat > 0:
                name += f" of repeat {split.repeat}"
            if folds.aligned:
                inner = aligned_with(split, repeats[split.repeat], n)
            else:
                inner = self._inner(split.train, f"in {name}", split.repeat, split.fold)
            return Branch(split.train, split.test, inner, name)

        branches, final = tuple(map(branch, outer)), None
        if folds.final:
            rows = Rows(np.arange(n))
            if folds.aligned:
                inner = repeats[0]
            else:
                inner = self._inner(rows, "for the final model", "final")
            final = Branch(rows, None, inner, "the final model's tuning")
        return Design(
            outer,
            branches,
            final,
            self.separation,
            partitions,
            time_ordered,
            "predefined" if folds.data.fold_ids is not None else self._kind(folds.outer),
            "aligned" if folds.aligned else self._kind(folds.inner),
        )

    def _outer(self) -> tuple[tuple[Split, ...], bool]:
        folds, n = self.folds, self.separation.n_rows
        rows, drawn = np.arange(n), []
        for repeat in range(folds.repeats):
            if folds.data.fold_ids is not None:
                pairs = predefined(folds.data.fold_ids)
                drawn.append(checked(pairs, rows, Arg("fold_ids"), self.separation))
            else:
                seed = derive_seed(folds.seed, "outer", repeat)
                drawn.append(self._splits(folds.outer, rows, Arg("outer"), seed))
        partitions = as_partitions([split for splits in drawn for split in splits], n)
        repeats = partitions or drawn
        held_out = {frozenset(Rows(np.sort(s.test.positions)) for s in r) for r in repeats}
        if len(held_out) < len(repeats):
            raise InputError(
                f"The {len(repeats)} repeats of the outer folds give only {len(held_out)} "
                "different partition(s) of the rows; repeating one would narrow the interval for "
                "nothing. Use fewer repeats, or folds that are shuffled without a fixed seed."
            )
        return numbered(repeats), partitions is not None

    def _inner(self, train: Rows, where: str, *path: object) -> tuple[Split, ...]:
        # A bootstrap sample repeats rows. Its distinct rows are split, so copies stay together.
        given, n = train.positions, self.separation.n_rows
        distinct = np.flatnonzero(train.mask(n))
        rows = given if len(distinct) == len(given) else distinct
        seed = derive_seed(self.folds.seed, "inner", *path)
        splits = self._splits(self.folds.inner, rows, Message(Arg("inner"), f" ({where})"), seed)
        inner = numbered(as_partitions(splits, len(rows)) or [splits])
        return inner if rows is given else tuple(with_copies(split, given, n) for split in inner)

    def _splits(self, folds: Any, rows: Array, what: str, seed: int) -> list[Split]:
        splits = checked(self._pairs(folds, rows, what, seed), rows, what, self.separation)
        if isinstance(folds, Integral) or not (unused := unused_end(splits, rows)):
            return splits
        fault = Message(what, f" never uses the last {unused:,} of its {len(rows):,} rows")
        if is_splitter(folds):
            half = rows[: (len(rows) - unused) // 2]
            if self._ignores_length(seeded_splitter(folds, seed), half):
                raise InputError(
                    fault,
                    f": {type(folds).__name__} gives fixed positions, which were made for other "
                    "data. Give a number of folds, or a splitter of any rows.",
                )
            if unused > len(splits):  # more than the remainder of a division into equal folds
                warn(f"{type(folds).__name__} leaves the last rows out of every split.")
        elif not all(np.asarray(side).dtype == bool for pair in folds for side in pair):
            raise InputError(
                fault,
                ", so its splits seem to be made for other data. Make them for this X. To leave "
                "those rows out on purpose, give each side as a mask of booleans.",
            )
        return splits

    def _ignores_length(self, splitter: Any, rows: Array) -> bool:
        """Whether it names positions beyond these few rows."""
        try:
            sides = (np.asarray(side) for pair in self._ask(splitter, rows, "") for side in pair)
            return any(side.size > len(rows) or (side >= len(rows)).any() for side in sides)
        except InputError:  # too few for it, so it does count them
            return False

    def _times(self) -> Array | None:
        if self.separation.times is None and self.folds.time_ordered:
            return np.arange(self.separation.n_rows)  # that splitter takes row order for time
        return self.separation.times

    def _strata(self, rows: Array, n_folds: int) -> Array | None:
        if self.data.stratify is not None:
            return strata_of(self.data.stratify[rows], n_folds, categorical=False)
        if not self._stratifies:
            return None
        return strata_of(
            self.task.strata(take(self.data.dataset.y, rows)), n_folds, categorical=True
        )

    @property
    def _stratifies(self) -> bool:
        return self.data.stratify is not None or self.task.stratified

    def _pairs(self, folds: Any, rows: Array, what: str, seed: int) -> Pairs:
        """Train and test positions within `rows`, drawn from those rows alone."""
        if isinstance(folds, list | tuple):
            return folds
        if isinstance(folds, PredefinedSplit):
            ids, n = folds.test_fold, self.separation.n_rows
            if len(ids) == n and class_name(folds) == "sklearn.PredefinedSplit":
                return PredefinedSplit(ids[rows]).split()
            if len(ids) != len(rows):
                raise InputError(
                    what,
                    f": {type(folds).__name__} has {len(ids):,} fold numbers, but there are "
                    f"{len(rows):,} rows to split. Give PredefinedSplit one for each of the "
                    f"{n:,} rows of X; an inner loop takes those of its own rows.",
                )
        if is_splitter(folds):
            return self._ask(seeded_splitter(folds, seed), rows, what)
        groups = take(self.separation.groups, rows)
        if (times := self._times()) is not None:
            # The first outer training set is cut into the inner folds in its turn.
            nests = what == "outer" and isinstance(self.folds.inner, Integral)
            return chain_forward(
                times[rows], folds, groups, what, 1 + self.folds.inner if nests else 1
            )
        strata, rng = self._strata(rows, folds), np.random.default_rng(seed)
        if groups is None:
            return predefined(deal_rows(len(rows), folds, strata, rng))
        return predefined(deal_groups(groups, folds, strata, rng))

    def _ask(self, splitter: Any, rows: Array, what: str) -> Iterator[tuple[Any, Any]]:
        data = self.data.dataset
        # scikit-learn's splitters only count the rows of X, which can be too large to copy.
        counts_only = class_name(splitter).startswith("sklearn.")
        X = np.empty((len(rows), 0)) if counts_only else take(data.X, rows)
        y = take(data.y, rows)
        if self.data.stratify is not None:
            y = self._strata(rows, getattr(splitter, "n_splits", 5))
        # Those that ignore groups would warn of it; `checked` holds them to the groups anyway.
        ignores_groups = counts_only and not uses_groups(splitter)
        groups = None if ignores_groups else take(data.per_row.get("groups"), rows)
        try:
            yield from splitter.split(X, y, groups)
        except (DnestError, MemoryError):
            raise
        except Exception as error:
            raise unsplittable(what, splitter, error) from error

    def _kind(self, folds: Any) -> str:
        if isinstance(folds, list | tuple):
            return "given"
        if is_splitter(folds):
            return type(folds).__name__
        if self._times() is not None:
            return "time-ordered"
        return "stratified" if self._stratifies else "shuffled"
