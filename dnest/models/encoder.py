"""From a table of mixed columns to a complete matrix of numbers."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from dnest.data.rows import Array
from dnest.errors import InputError, some
from dnest.models.encoding import terms
from dnest.models.encoding.codes import find_codes
from dnest.models.encoding.expansions import WAVES, common_levels, indicators, time_features
from dnest.models.encoding.numeric import Taming, column_means, columns_to_flag
from dnest.models.encoding.tables import as_table, dtype_kinds, find_covariates, numbers_of
from dnest.procedure.tasks.registry import task_named
from dnest.sweeps.settings import is_count


class TableEncoder(TransformerMixin, BaseEstimator):
    """Imputes and encodes every column by its dtype, learning from the training rows alone.

    Numbers and flags are kept, and their gaps get the mean. A date becomes its place in time, and
    in the day, the week and the year. Anything else is a category, with a column for each of its
    commonest levels, of which "missing" may be one; other levels get zeros. Columns that do not
    vary are left out. A frame's columns are matched by name.

    Numeric columns are handled as one block, so that ten thousand cost no more than their cells.

    Parameters
    ----------
    max_levels : int
        The most columns that one category may take.
    task : str, optional
        As for `preset`, which sets it. Gaps in numbers then get an indicator, skewed numbers a
        logarithm, and small whole numbers whose effect is no line a column for each value. Under a
        log link, new values are kept near the training range. `NestedCV` takes its default metric
        from the task.
    covariates : list of names or positions
        These columns come first, each category with all its levels but the commonest.
    n_covariate_terms : int
        The covariates are padded with zeros to this many columns, so that the model after the
        encoder finds them in the same place whatever levels a training set has.
    covariates_only : bool
        Leave out the other columns.
    """

    # For encoders that were saved before these existed.
    task: str | None = None
    covariates: Sequence[Any] = ()
    n_covariate_terms, covariates_only = 0, False
    _covariates: "TableEncoder | None" = None
    _taming: Taming | None = None
    _flagged: Array = np.empty(0, int)

    def __init__(
        self,
        max_levels: int = 50,
        *,
        task: str | None = None,
        covariates: Sequence[Any] = (),
        n_covariate_terms: int = 0,
        covariates_only: bool = False,
    ) -> None:
        self.max_levels = max_levels
        self.task = task
        self.covariates = covariates
        self.n_covariate_terms = n_covariate_terms
        self.covariates_only = covariates_only

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        if not is_count(self.max_levels):
            raise InputError(f"max_levels must be at least 1; received {self.max_levels!r}.")
        table = as_table(X, markers=not self.covariates_only)
        self._columns, self.n_features_in_ = table.columns, table.shape[1]
        if table.columns.inferred_type == "string":
            self.feature_names_in_ = table.columns.to_numpy(object)
        self._covariate_positions = at = find_covariates(table.columns, self.covariates)
        self._covariates = _CovariateEncoder(task=self.task) if at.size else None
        first = self._covariates and self._covariates.fit_transform(table.iloc[:, at], y)
        self._sort_columns(table)
        numbers = self._numbers(table)
        return self._joined(first, self._learn_numbers(numbers, y), numbers, table)

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        table = as_table(X, markers=not self.covariates_only)
        if not table.columns.equals(self._columns) and hasattr(X, "columns"):
            if len(absent := self._columns.difference(table.columns, sort=False)):
                raise InputError(f"X lacks columns that the model was fitted on: {some(absent)}.")
            table = table.loc[:, self._columns]
        if table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        first = None
        if self._covariates:
            given = table.iloc[:, self._covariate_positions]
            first = self._covariates.transform(given.set_axis(self._covariates._columns, axis=1))
        numbers = self._numbers(table)
        varying = self._varying(numbers)
        if self._taming:
            varying = self._taming.with_logs(self._taming.limited(varying))
        return self._joined(first, varying, numbers, table)

    def _sort_columns(self, table: pd.DataFrame) -> None:
        kinds = dtype_kinds(table)
        kinds[slice(None) if self.covariates_only else self._covariate_positions] = ""
        self._numeric = np.flatnonzero(np.isin(kinds, list("fiub")))
        self._times = {at: kinds[at] for at in np.flatnonzero(np.isin(kinds, list("Mm"))).tolist()}
        self._levels = {
            at: self._choose_levels(at, table.iloc[:, at])
            for at in np.flatnonzero(~np.isin(kinds, [*"fiubMm", ""])).tolist()
        }

    def _choose_levels(self, position: int, column: pd.Series) -> pd.Index:
        return common_levels(column)[: self.max_levels]

    def _learn_numbers(self, numbers: Array, y: Any) -> Array:
        """Returns those that vary, transformed and with their gaps still open."""
        low, high = np.fmin.reduce(numbers).astype(float), np.fmax.reduce(numbers).astype(float)
        self._kept = kept = np.flatnonzero(low < high)
        varying = self._varying(numbers)
        self._means, self._taming, self._flagged = column_means(varying), None, kept[:0]
        if self.task is None:
            return varying
        self._flagged = columns_to_flag(numbers)
        if self._times:  # one indicator for a date, not one for each of its waves
            self._flagged = self._flagged[~np.isin(self._sources()[1][self._flagged], WAVES)]
        link = task_named(self.task).link
        for at in self._coded_columns(numbers, low, high, link, y):
            levels = common_levels(pd.Series(numbers[:, at])).dropna()
            self._levels[int(self._numeric[at])] = pd.Index(list(map(int, levels)), dtype=object)
        self._taming = taming = Taming.learn(varying, low[kept], self._means, high[kept], link, y)
        is_within = ((taming.lower <= low[kept]) & (high[kept] <= taming.upper)).all()
        tamed = taming.with_logs(varying if is_within else taming.limited(varying))
        if tamed is not varying:
            self._means = column_means(tamed)
        return tamed

    def _coded_columns(
        self, numbers: Array, low: Array, high: Array, link: str, y: Any
    ) -> list[int]:
        """Positions among the numbers of those that get a column for each value as well."""
        own = slice(len(self._numeric))
        return find_codes(numbers[:, own], low[own], high[own], link, y)

    def _numbers(self, table: pd.DataFrame) -> Array:
        numbers = numbers_of(table, self._numeric)
        times = [time_features(table.iloc[:, at], kind) for at, kind in self._times.items()]
        return np.hstack([numbers, *times]) if times else numbers

    def _varying(self, numbers: Array) -> Array:
        return numbers if len(self._kept) == numbers.shape[1] else numbers[:, self._kept]

    def _joined(self, first: Any, varying: Array, numbers: Array, table: pd.DataFrame) -> Array:
        """The covariates, the numbers with their gaps filled, the indicators, then the levels."""
        if varying.dtype.kind == "f" and (gaps := np.isnan(varying)).any():
            varying = np.where(gaps, self._means, varying)
        blocks = [varying, np.isnan(numbers[:, self._flagged]).view(np.int8)]
        blocks += [indicators(table.iloc[:, at], levels) for at, levels in self._levels.items()]
        if first is not None:
            blocks.insert(0, self._padded(first))
        blocks = [block for block in blocks if block.shape[1]] or [np.zeros((len(table), 1))]
        return np.hstack(blocks) if len(blocks) > 1 else blocks[0]

    def _padded(self, covariates: Array) -> Array:
        if (spare := self.n_covariate_terms - covariates.shape[1]) < 0:
            raise InputError(
                f"The covariates take {covariates.shape[1]} columns here, and the preset has room "
                f"for {self.n_covariate_terms}. Call preset with the table that it is to run on."
            )
        # Beside a wider type, genotypes would take eight times the memory.
        if covariates.dtype.kind != "i" or abs(covariates).max() > np.iinfo(np.int8).max:
            return np.pad(covariates, [(0, 0), (0, spare)])
        return np.pad(covariates.astype(np.int8), [(0, 0), (0, spare)])

    def _sources(self) -> tuple[Array, Array]:
        """For each column of `_numbers`, its position in the table and its transform."""
        positions, transforms = self._numeric.tolist(), [""] * len(self._numeric)
        for at, kind in self._times.items():
            parts = ["seconds", *(WAVES if kind == "M" else ())]
            positions, transforms = positions + [at] * len(parts), transforms + parts
        return np.array(positions, int), np.array(transforms, object)

    def terms(self) -> pd.DataFrame:
        """How each column of the output is made. `encoding.terms` describes the table."""
        check_is_fitted(self)
        positions, transforms = self._sources()
        facts = {"transform": transforms[self._kept], "if_missing": self._means.copy()}
        if taming := self._taming:
            at, shifts = taming.logged, np.full(len(self._kept), np.nan)
            facts["transform"][at], shifts[at] = terms.LOG, taming.shifts
            facts["if_missing"][at] = np.exp(self._means[at]) - taming.shifts
            limits = {"lower": taming.lower, "upper": taming.upper}
            facts |= {end: np.where(np.isinf(x), np.nan, x) for end, x in limits.items()}
            facts["shift"] = shifts
        parts = [
            terms.terms_of(positions[self._kept], **facts),
            terms.terms_of(positions[self._flagged], transform=terms.MISSING),
            *(terms.levels_of(at, levels) for at, levels in self._levels.items()),
        ]
        if self._covariates:
            first = self._covariates.terms()
            first["position"] = np.append(self._covariate_positions, terms.PADDING)[first.position]
            padding = terms.terms_of([terms.PADDING] * (self.n_covariate_terms - len(first)))
            parts = [first, padding, *parts]
        parts = [part for part in parts if len(part)] or [terms.terms_of([terms.PADDING])]
        return pd.concat(parts, ignore_index=True)

    def reference_levels(self) -> dict[int, Any]:
        """The level of each categorical covariate that has no column, by position."""
        left_out = self._covariates.reference_levels() if self._covariates else {}
        return {int(self._covariate_positions[at]): level for at, level in left_out.items()}

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        made = self.terms()
        given = self._columns if input_features is None else input_features
        names = np.array([*map(str, given), "constant"], object)[made.position]
        names += terms.suffixes(made)
        logged = (made["transform"] == terms.LOG).to_numpy()
        names[logged] = "log(" + names[logged] + ")"
        return names

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class _CovariateEncoder(TableEncoder):
    """Without a penalty, a column for every level would repeat the intercept."""

    def _sort_columns(self, table: pd.DataFrame) -> None:
        self._references: dict[int, Any] = {}
        super()._sort_columns(table)

    def _choose_levels(self, position: int, column: pd.Series) -> pd.Index:
        if len(levels := common_levels(column)):
            self._references[position] = levels[0]
        return levels[1:]

    def _coded_columns(
        self, numbers: Array, low: Array, high: Array, link: str, y: Any
    ) -> list[int]:
        return []  # no room is kept for their levels

    def reference_levels(self) -> dict[int, Any]:
        return self._references
