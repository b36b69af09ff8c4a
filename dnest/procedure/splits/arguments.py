"""The fold arguments: checking them, and counting their splits without drawing any."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from dnest.data.checks import CheckedData
from dnest.data.rows import Array, Rows
from dnest.errors import Arg, InputError, Message, warn
from dnest.procedure.seeds import is_splitter

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class FoldArguments:
    """The user's fold arguments, checked against the data."""

    outer: Any
    inner: Any
    repeats: int
    final: bool
    seed: int
    data: CheckedData

    def __post_init__(self) -> None:
        check_count("repeats", self.repeats, 1)
        if not (is_splitter(self.outer) or isinstance(self.outer, list | tuple)):
            check_count("outer", self.outer, 2, ", a splitter or a list of (train, test) pairs")
        if not (is_splitter(self.inner) or self.aligned):
            check_count("inner", self.inner, 2, ', a splitter or "aligned"')
        if self.data.fold_ids is not None and not isinstance(self.outer, Integral):
            raise InputError(
                "Both ",
                Arg("fold_ids"),
                f" and outer={self.outer!r:.60} define the outer folds. Give one.",
            )
        if self.data.fold_ids is not None and self.outer not in (DEFAULT_FOLDS, self._predefined()):
            raise InputError(
                Arg("fold_ids"),
                f" holds {self._predefined():,} folds, but outer={self.outer}. Leave outer out, "
                "since ",
                Arg("fold_ids"),
                " defines the outer folds.",
            )
        if self.data.stratify is not None and self.data.time_ranks is not None:
            warn("Time-ordered folds cannot be stratified, so stratify has no effect beside time.")

    def _predefined(self) -> int:
        return sum(label != -1 for label in pd.unique(self.data.fold_ids))

    @property
    def aligned(self) -> bool:
        return isinstance(self.inner, str) and self.inner == "aligned"

    @property
    def time_ordered(self) -> bool:
        return self.data.time_ranks is not None or isinstance(self.outer, TimeSeriesSplit)

    def count(self) -> tuple[int, int]:
        """The numbers of outer splits and of inner splits in each, without drawing them."""
        fold_ids = self.data.fold_ids
        outer = self._count("outer") if fold_ids is None else self._predefined()
        aligned = outer // getattr(self.outer, "n_repeats", 1) - 1
        return outer * self.repeats, aligned if self.aligned else self._count("inner")

    def inner_training_size(self) -> int:
        """Roughly the rows of a small inner training set, from the numbers of folds alone."""
        outer, inner = self.count()
        outer = max(2, outer // self.repeats // getattr(self.outer, "n_repeats", 1))
        inner = max(2, inner // getattr(self.inner, "n_repeats", 1))
        if self.time_ordered:
            return max(1, self.data.n_rows // (outer + 1) // (inner + 1))
        return max(1, self.data.n_rows * (outer - 1) * (inner - 1) // (outer * inner))

    def _count(self, loop: str) -> int:
        folds, data = getattr(self, loop), self.data
        if isinstance(folds, Integral):
            # Too many folds is a plainer fault than too many fits, so it is named first.
            self._check_enough(int(folds), loop)
            return int(folds)
        if not is_splitter(folds):
            return len(folds)
        if not hasattr(folds, "get_n_splits"):
            return 1
        try:
            return int(folds.get_n_splits(data.dataset.X, data.dataset.y, data.group_codes))
        except Exception as error:
            raise unsplittable(loop, folds, error) from error

    @property
    def _unit(self) -> str:
        return "rows" if self.data.group_codes is None else "groups"

    def _units_in(self, mask: Array) -> int:
        groups = self.data.group_codes
        return int(np.count_nonzero(mask)) if groups is None else len(pd.unique(groups[mask]))

    def _check_enough(self, n_folds: int, loop: str) -> None:
        if n_folds <= (n := self._units_in(np.ones(self.data.n_rows, dtype=bool))):
            return
        if n < 3:
            advice = f"Nested folds need at least 3 {self._unit}."
        elif loop == "outer":
            advice = f"Use at most {n:,} folds."
        else:
            advice = f"Use no more folds than an outer training set has {self._unit}."
        raise InputError(
            Arg(loop),
            f" asks for {n_folds:,} folds, but there are only {n:,} {self._unit} to split. ",
            advice,
        )

    def check_inner(self, training_sets: Sequence[Rows]) -> None:
        """By the smallest outer training set, so that the advice holds for all of them."""
        n = min(self._units_in(rows.mask(self.data.n_rows)) for rows in training_sets)
        if self.inner > n:
            advice = f"at most {n:,} inner folds, or " if n > 1 else ""
            raise InputError(
                Arg("inner"),
                f" asks for {self.inner:,} folds, but there are only {n:,} {self._unit} to split "
                f"in the smallest outer training set. Use {advice}outer folds that train on more "
                f"{self._unit}.",
            )


def check_count(name: str, value: Any, least: int, others: str = "") -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(
            Arg(name),
            f" must be a whole number of at least {least}{others}; received {value!r:.60}.",
        )


def unsplittable(what: str, splitter: Any, error: Exception) -> InputError:
    hint = Message(" Pass ", Arg("groups", "groups="), ".") if "'groups'" in str(error) else ""
    return InputError(what, f": {type(splitter).__name__} cannot split these rows. {error}", hint)
