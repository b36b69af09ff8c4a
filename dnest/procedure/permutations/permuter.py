"""How a permutation test breaks the link between X and y, and what it keeps intact."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from dnest.data.checks import CheckedData
from dnest.data.dataset import Dataset, take
from dnest.data.features import features_of
from dnest.data.rows import Array
from dnest.errors import Arg, InputError
from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.permutations.schemes import PermutationScheme, find_scheme
from dnest.procedure.searches.halving_rounds import HalvingRows
from dnest.procedure.seeds import derive_seed
from dnest.procedure.splits.design import Design
from dnest.procedure.study import Procedure, Study
from dnest.procedure.tasks.target import as_target

_SPLITTERS_THAT_IGNORE_Y = frozenset(
    f"sklearn.{name}"
    for name in """KFold RepeatedKFold ShuffleSplit GroupKFold GroupShuffleSplit LeaveOneOut
    LeavePOut LeaveOneGroupOut LeavePGroupsOut PredefinedSplit""".split()  # noqa: SIM905
)


@dataclass(frozen=True, eq=False)
class Permuter:
    """Permutation p depends on the seed and on p alone.

    Weights move with y where they can, since they say how precise it is: a rate from a day's
    exposure must not be given the weight of a year's. Offsets always do. If they stayed behind,
    the real y would beat every permutation by its offset alone, whatever X holds.
    """

    scheme: PermutationScheme
    moves_strata: bool
    seed: int
    offsets: tuple[str, ...] = ()

    @classmethod
    def of(cls, procedure: Procedure, study: Study, data: CheckedData) -> "Permuter":
        if study.design.time_ordered:
            raise InputError(
                Arg("permutation_test"),
                " needs rows that are exchangeable under the null hypothesis, and time-ordered "
                "rows are not. Compare with the baseline instead: result.baseline.",
            )
        if (y := as_target(data.dataset.y)) is None:
            raise InputError("y is None, so permutation_test has nothing to permute. Give y.")
        moves_strata = data.stratify is not None and _follows(data.stratify, y)
        given = (
            data.fold_ids is not None
            or isinstance(procedure.outer, list | tuple | PredefinedSplit)
            or (data.stratify is not None and not moves_strata)
        )
        folds = _first_folds(study.design) if given else None
        scheme = find_scheme(_numbered(y), data.group_codes, data.dataset.weights, folds)
        wirings = (template.wiring for template in study.candidates.templates)
        offsets = tuple(dict.fromkeys(name for wiring in wirings for name in wiring.offsets))
        for name in offsets:
            _check_moves_with_y(name, data.dataset.per_row[name], scheme)
        return cls(scheme, moves_strata, derive_seed(study.seed, "permutations"), offsets)

    @property
    def moves_weights(self) -> bool:
        return self.scheme.moves_weights

    @property
    def description(self) -> str:
        moved = " and ".join(("weights", *self.offsets) if self.moves_weights else self.offsets)
        return self.scheme.description + (f", together with its {moved}" if moved else "")

    def order(self, p: int) -> Array:
        """For each row, the row whose y it gets."""
        return self.scheme.draw(np.random.default_rng([self.seed, p]))

    def targets(self, data: Dataset, p: int) -> Dataset:
        """What moves, without X."""
        order = self.order(p)
        names = ("sample_weight", *self.offsets) if self.moves_weights else self.offsets
        moved = {name: _reordered(data.per_row[name], order) for name in names}
        return Dataset(None, _reordered(data.y, order), moved)

    def permuted(self, data: CheckedData, p: int) -> CheckedData:
        given, moved = data.dataset, self.targets(data.dataset, p)
        dataset = Dataset(given.X, moved.y, {**given.per_row, **moved.per_row})
        strata = take(data.stratify, self.order(p)) if self.moves_strata else data.stratify
        return replace(data, dataset=dataset, stratify=strata)

    def changes_folds(self, procedure: Procedure, study: Study, data: CheckedData) -> bool:
        if study.task.stratified and isinstance(study.candidates.rounds, HalvingRows):
            return True  # its early rounds keep the shares of the classes
        by_y = self.moves_strata or (study.task.stratified and data.stratify is None)
        outer = None if data.fold_ids is not None else procedure.outer
        return any(
            by_y
            if isinstance(folds, Integral)
            else not isinstance(folds, list | tuple | str | None)
            and class_name(folds) not in _SPLITTERS_THAT_IGNORE_Y
            for folds in (outer, procedure.inner)
        )


def _reordered(values: Any, order: Array) -> Any:
    """Each row keeps its label."""
    moved, index = take(values, order), features_of(values).index
    return moved if index is None else moved.set_axis(index)


def _check_moves_with_y(name: str, values: Any, scheme: PermutationScheme) -> None:
    if len(scheme.cells) == len(scheme.units):
        return
    codes = _numbered(np.asarray(values))
    if (codes != codes[scheme.firsts][scheme.units]).any():
        raise InputError(
            Arg("permutation_test"),
            f" must move {name} with y, but ",
            Arg("y"),
            f" is exchanged between whole groups and {name} varies within them. Use one row for "
            "each group, or compare this run with one without the features, by dnest.compare.",
        )


def _numbered(y: Array) -> Array:
    """Equal targets get equal numbers."""
    table = pd.DataFrame(y if y.dtype.names else y.reshape(len(y), -1))
    return table.groupby(list(table), dropna=False, sort=False).ngroup().to_numpy()


def _first_folds(design: Design) -> Array:
    """A number for each row, by the first outer fold that holds it out."""
    folds = np.zeros(design.separation.n_rows, dtype=int)
    for k, split in reversed(list(enumerate(design.outer, 1))):
        folds[split.test.positions] = k
    return folds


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
