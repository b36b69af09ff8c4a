"""The fold arguments: checking them, and counting their splits without drawing any."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from dnest.data.checks import CheckedData
from dnest.data.rows import Array, Rows
from dnest.errors import Arg, InputError, Message
from dnest.procedure.seeds import is_splitter

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class FoldArguments:
    """The user's fold arguments, checked against the data. None leaves a number of folds open."""

    outer: Any
    inner: Any
    repeats: int
    final: bool
    seed: int
    data: CheckedData

    def __post_init__(self) -> None:
        check_count("repeats", self.repeats, 1)
        if not (is_splitter(self.outer) or isinstance(self.outer, list | tuple | None)):
            others = ", a splitter or a list of (train, test) pairs"
            check_count("outer", self.outer, self.fewest, others)
        if not (is_splitter(self.inner) or self.aligned or self.inner is None):
            check_count("inner", self.inner, self.fewest, ', a splitter or "aligned"')
        if self.data.fold_ids is not None and self.outer is not None:
            self._check_beside_fold_ids()
        if self.data.subjects is not None and not self.time_ordered:
            raise InputError(
                Arg("subjects"),
                " lets a subject's past train a model that is tested on its future, so it needs ",
                Arg("time"),
                ". To assess the model on new subjects, give that column as ",
                Arg("groups"),
                " instead.",
            )

    def _check_beside_fold_ids(self) -> None:
        if not isinstance(self.outer, Integral):
            raise InputError(
                "Both ",
                Arg("fold_ids"),
                f" and outer={self.outer!r:.60} define the outer folds. Give one.",
            )
        if self.outer not in (DEFAULT_FOLDS, self._predefined()):
            raise InputError(
                Arg("fold_ids"),
                f" holds {self._predefined():,} folds, but outer={self.outer}. Leave outer out, "
                "since ",
                Arg("fold_ids"),
                " defines the outer folds.",
            )

    def _predefined(self) -> int:
        return sum(label != -1 for label in pd.unique(self.data.fold_ids))

    @property
    def aligned(self) -> bool:
        return isinstance(self.inner, str) and self.inner == "aligned"

    @property
    def time_ordered(self) -> bool:
        return self.data.time_ranks is not None or isinstance(self.outer, TimeSeriesSplit)

    @property
    def fewest(self) -> int:
        """One time-ordered fold is a split into past and future; other folds need two."""
        return 1 if self.time_ordered else 2

    @property
    def unit(self) -> str:
        """What limits the number of folds."""
        return self._row_unit if self.data.time_ranks is None else "distinct times"

    @cached_property
    def n_units(self) -> int:
        if self.data.time_ranks is not None:
            return int(self.data.time_ranks.max()) + 1
        return self._units_in(np.ones(self.data.n_rows, dtype=bool))

    @property
    def most_by_default(self) -> int:
        if self.data.time_ranks is not None:  # two periods go to the first inner split
            return int(np.clip(self.n_units - 2, 1, DEFAULT_FOLDS))
        return int(np.clip(self.n_units, 3, DEFAULT_FOLDS))

    def count(self) -> tuple[int, int]:
        """The numbers of outer splits and of inner splits in each, without drawing them.

        A number that is left open counts as the most that it can become.
        """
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
        if folds is None:
            folds = self.most_by_default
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
    def _row_unit(self) -> str:
        return "rows" if self.data.group_codes is None else "groups"

    def _units_in(self, mask: Array) -> int:
        groups = self.data.group_codes
        return int(np.count_nonzero(mask)) if groups is None else len(pd.unique(groups[mask]))

    def _check_enough(self, n_folds: int, loop: str) -> None:
        if n_folds <= (n := self._units_in(np.ones(self.data.n_rows, dtype=bool))):
            return
        if n < 3:
            advice = f"Nested folds need at least 3 {self._row_unit}."
        elif loop == "outer":
            advice = f"Use at most {n:,} folds."
        else:
            advice = f"Use no more folds than an outer training set has {self._row_unit}."
        raise InputError(
            Arg(loop),
            f" asks for {n_folds:,} folds, but there are only {n:,} {self._row_unit} to split. ",
            advice,
        )

    def check_inner(self, training_sets: Sequence[Rows]) -> None:
        """By the smallest outer training set, so that the advice holds for all of them."""
        n = min(self._units_in(rows.mask(self.data.n_rows)) for rows in training_sets)
        if self.inner > n:
            advice = f"at most {n:,} inner folds, or " if n > 1 else ""
            raise InputError(
                Arg("inner"),
                f" asks for {self.inner:,} folds, but there are only {n:,} {self._row_unit} to "
                f"split in the smallest outer training set. Use {advice}outer folds that train on "
                f"more {self._row_unit}.",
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
