"""How a permutation test breaks the link between X and y, and what it keeps intact."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from dnest.data.checks import CheckedData
from dnest.data.dataset import Dataset, n_rows, take
from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.procedure.estimators import class_name
from dnest.procedure.searches.halving import HalvingRows
from dnest.procedure.seeds import derive_seed
from dnest.procedure.study import Procedure, Study
from dnest.procedure.target import as_target

_SCHEMES = {
    "rows": "among all rows",
    "within": "within each group",
    "between": "between whole groups",
}
_SPLITTERS_THAT_IGNORE_Y = frozenset(
    f"sklearn.{name}"
    for name in """KFold RepeatedKFold ShuffleSplit GroupKFold GroupShuffleSplit LeaveOneOut
    LeavePOut LeaveOneGroupOut LeavePGroupsOut PredefinedSplit""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Permuter:
    """Permutation p depends on the seed and on p alone.

    Weights move with y, since they say how precise it is: a rate from a day's exposure must not
    be given the weight of a year's.
    """

    scheme: Literal["rows", "within", "between"]
    moves_weights: bool
    moves_strata: bool
    seed: int

    @classmethod
    def of(cls, study: Study, data: CheckedData) -> "Permuter":
        if study.design.time_ordered:
            raise InputError(
                "permutation_test needs rows that are exchangeable under the null hypothesis, and "
                "time-ordered rows are not. Compare with the baseline instead: result.baseline."
            )
        y, groups = as_target(data.dataset.y), data.group_codes
        if y is None:
            raise InputError("y is None, so permutation_test has nothing to permute. Give y.")
        scheme: Any = "rows"
        if groups is not None and groups.max() + 1 < len(groups):
            firsts = np.unique(groups, return_index=True)[1]
            scheme = "between" if np.array_equal(y, y[firsts][groups]) else "within"
        weights = data.dataset.weights is not None and scheme != "between"
        strata = data.stratify is not None and _follows(data.stratify, y)
        return cls(scheme, weights, strata, derive_seed(study.seed, "permutations"))

    @property
    def description(self) -> str:
        return _SCHEMES[self.scheme] + ", together with its weights" * self.moves_weights

    def order(self, data: Dataset, p: int) -> Array:
        """For each row, the row whose y it gets."""
        rng = np.random.default_rng([self.seed, p])
        if self.scheme == "rows":
            return rng.permutation(n_rows(data.y))
        groups = pd.factorize(data.per_row["groups"])[0]
        if self.scheme == "between":
            return rng.permutation(np.unique(groups, return_index=True)[1])[groups]
        order = np.empty(len(groups), dtype=int)
        order[np.argsort(groups, kind="stable")] = np.lexsort((rng.random(len(groups)), groups))
        return order

    def targets(self, data: Dataset, p: int) -> Dataset:
        """What moves, without X."""
        order = self.order(data, p)
        y = take(data.y, order)
        if hasattr(y, "set_axis"):
            y = y.set_axis(data.y.index)
        moved = {"sample_weight": take(data.weights, order)} if self.moves_weights else {}
        return Dataset(None, y, moved)

    def permuted(self, data: CheckedData, p: int) -> CheckedData:
        given, moved = data.dataset, self.targets(data.dataset, p)
        dataset = Dataset(given.X, moved.y, {**given.per_row, **moved.per_row})
        strata = take(data.stratify, self.order(given, p)) if self.moves_strata else data.stratify
        return replace(data, dataset=dataset, stratify=strata)

    def changes_folds(self, procedure: Procedure, study: Study, data: CheckedData) -> bool:
        if study.classes is not None and isinstance(study.candidates.rounds, HalvingRows):
            return True  # its early rounds keep the shares of the classes
        by_y = self.moves_strata or (study.classes is not None and data.stratify is None)
        outer = None if data.fold_ids is not None else procedure.outer
        return any(
            by_y
            if isinstance(folds, Integral)
            else not isinstance(folds, list | tuple | str | None)
            and class_name(folds) not in _SPLITTERS_THAT_IGNORE_Y
            for folds in (outer, procedure.inner)
        )


def _follows(strata: Array, y: Array) -> bool:
    """Whether the strata are made from y: its values, or intervals of it."""
    if y.ndim > 1 or y.dtype.names:
        return False
    codes, ranks = pd.factorize(strata)[0], pd.factorize(y, sort=y.dtype != object)[0]
    order = np.argsort(ranks, kind="stable")
    changes = np.diff(codes[order]) != 0
    if (changes & (np.diff(ranks[order]) == 0)).any():
        return False  # equal targets in different strata
    return bool(changes.sum() == codes.max() or 2 * (ranks.max() + 1) <= len(y))
