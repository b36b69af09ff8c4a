"""Drawing the outer and inner splits that the fold arguments ask for."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.metadata_routing import get_routing_for_object

from dnest.data.dataset import take
from dnest.data.rows import Array, Rows
from dnest.errors import DnestError, InputError
from dnest.procedure.assignment import chain_forward, deal_groups, deal_rows, strata_of
from dnest.procedure.design import Branch, Design, Separation, Split
from dnest.procedure.folds import Folds, unsplittable
from dnest.procedure.seeds import derive_seed, is_splitter, seeded_splitter
from dnest.procedure.splits import (
    Pairs,
    aligned_with,
    as_partitions,
    check_alignable,
    checked,
    numbered,
    predefined,
)


def draw(folds: Folds, *, classifies: bool) -> Design:
    data = folds.data
    separation = Separation(data.n_rows, data.group_codes, data.time_ranks)
    return _Drawer(folds, classifies, separation).design()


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
            check_alignable(outer, n, partitions, time_ordered)
        branches = []
        for split in outer:
            name = f"outer fold {split.fold}" + f" of repeat {split.repeat}" * (
                outer[-1].repeat > 0
            )
            if folds.aligned:
                inner = aligned_with(split, outer, n)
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
                pairs, what = predefined(folds.data.fold_ids), "fold_ids"
            else:
                seed = derive_seed(folds.seed, "outer", repeat)
                pairs, what = self._pairs(folds.outer, rows, "outer", seed), "outer"
            drawn.append(checked(pairs, rows, what, self.separation))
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

    def _inner(self, train: Rows, what: str, *path: object) -> tuple[Split, ...]:
        rows = train.positions
        seed = derive_seed(self.folds.seed, "inner", *path)
        pairs = self._pairs(self.folds.inner, rows, what, seed)
        splits = checked(pairs, rows, what, self.separation)
        return numbered(as_partitions(splits, len(rows)) or [splits])

    def _times(self) -> Array | None:
        if self.separation.times is None and self.folds.time_ordered:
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
        data = self.folds.data.dataset
        # scikit-learn's splitters only count the rows of X, which can be too large to copy.
        counts_only = type(splitter).__module__.startswith("sklearn.")
        X = np.empty((len(rows), 0)) if counts_only else take(data.X, rows)
        y = take(data.y, rows)
        if self.folds.data.stratify is not None:
            y = self._strata(rows, getattr(splitter, "n_splits", 5))
        # Those that ignore groups would warn of it; `checked` holds them to the groups anyway.
        ignores_groups = counts_only and not _wants_groups(splitter)
        groups = None if ignores_groups else take(data.per_row.get("groups"), rows)
        try:
            yield from splitter.split(X, y, groups)
        except DnestError:
            raise
        except (ValueError, TypeError) as error:
            raise unsplittable(what, splitter, error) from error

    def _describe(self, folds: Any) -> str:
        if isinstance(folds, list | tuple):
            return "given splits"
        if is_splitter(folds):
            return f"splits from {type(folds).__name__}"
        grouped = " of whole groups" * (self.separation.groups is not None)
        if self._times() is not None:
            return f"time-ordered folds{grouped}"
        return f"{'stratified' if self._stratifies else 'shuffled'} folds{grouped}"


def _wants_groups(splitter: Any) -> bool:
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))
