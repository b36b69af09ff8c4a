"""Following a table's columns through fitted steps that keep a model linear."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.inspection.lineage import branch_columns
from dnest.models.encoding.terms import LOG, MISSING, PADDING, levels_of, terms_of
from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.estimators.traits import is_skipped


@dataclass(frozen=True, eq=False)
class Affine:
    """The columns at some point of a pipeline, as ``values of the terms @ matrix + constants``.

    `references` has, by position, the level of a category that has no column of its own.
    """

    terms: pd.DataFrame
    matrix: Any
    constants: Array
    references: dict[int, Any]

    @classmethod
    def of(cls, terms: pd.DataFrame, references: dict[int, Any] | None = None) -> "Affine":
        identity = sparse.eye_array(len(terms), format="csc")
        return cls(terms, identity, np.zeros(len(terms)), references or {})

    def times(self, matrix: Any, plus: Any = 0) -> "Affine":
        product = sparse.csc_array(self.matrix @ matrix)
        return replace(self, matrix=product, constants=self.constants @ matrix + plus)

    def take(self, at: Array) -> "Affine":
        return replace(self, matrix=self.matrix[:, at], constants=self.constants[at])

    def own_terms(self, step: Any) -> pd.DataFrame:
        """The term of each column, for a step that can follow only the terms as they are."""
        matrix = sparse.csc_array(self.matrix)
        one_each = (np.diff(matrix.indptr) == 1).all() and (matrix.data == 1).all()
        if not one_each or self.constants.any():
            raise _unknown(step, "follows a step that rescales or mixes the columns")
        return self.terms.iloc[matrix.indices].reset_index(drop=True)


def through(step: Any, columns: Affine) -> Affine:
    """Raises `InputError` at a step that is not known to keep the model linear."""
    if is_skipped(step) or hasattr(step, "fit_resample"):
        return columns
    if follow := _STEPS.get(class_name(step)):
        return follow(step, columns)
    if hasattr(step, "get_support"):
        return columns.take(np.flatnonzero(step.get_support()))
    raise _unknown(step, "is not known to keep the model linear")


def _unknown(step: Any, why: str) -> InputError:
    return InputError(
        f"The final model has no coefficients in the data's units: its {type(step).__name__} {why}."
    )


def _pipeline(step: Any, columns: Affine) -> Affine:
    for _, inner in step.steps:
        columns = through(inner, columns)
    return columns


def _column_transformer(step: Any, columns: Affine) -> Affine:
    if step.transformer_weights:
        raise _unknown(step, "weighs its branches")
    parts = [through(part, columns.take(at)) for part, at, _ in branch_columns(step)]
    return Affine(
        pd.concat([part.terms for part in parts], ignore_index=True),
        sparse.csc_array(sparse.block_diag([part.matrix for part in parts])),
        np.concatenate([part.constants for part in parts]),
        {at: level for part in parts for at, level in part.references.items()},
    )


def _scaled(columns: Affine, centre: Any, scale: Any) -> Affine:
    factors = np.ones(len(columns.constants)) / (1 if scale is None else scale)
    return columns.times(sparse.diags_array(factors), 0 if centre is None else -centre * factors)


def _min_max(step: Any, columns: Affine) -> Affine:
    if step.clip:
        raise _unknown(step, "clips new values")
    return columns.times(sparse.diags_array(step.scale_), step.min_)


def _pca(step: Any, columns: Affine) -> Affine:
    axes = step.components_.T / (np.sqrt(step.explained_variance_) if step.whiten else 1)
    return columns.times(axes, -step.mean_ @ axes)


def _function(step: Any, columns: Affine) -> Affine:
    if step.func is None:
        return columns
    if step.func not in (np.log, np.log1p):
        raise _unknown(step, "applies a function other than numpy's log or log1p")
    terms = _plain(step, columns)
    return Affine.of(terms.assign(transform=LOG, shift=float(step.func is np.log1p)))


def _plain(step: Any, columns: Affine) -> pd.DataFrame:
    terms = columns.own_terms(step)
    if terms.is_level.any() or (terms["transform"] != "").any():
        raise _unknown(step, "follows another step that encodes the columns")
    return terms


def _imputer(step: Any, columns: Affine) -> Affine:
    terms = _plain(step, columns)
    if not pd.isna(step.missing_values):
        raise _unknown(step, "takes a value for missing")
    filled = terms.assign(if_missing=step.statistics_)[~pd.isna(step.statistics_)]
    flagged = terms.position.iloc[step.indicator_.features_ if step.add_indicator else []]
    parts = filled, terms_of(flagged, transform=MISSING)
    return Affine.of(pd.concat([part for part in parts if len(part)], ignore_index=True))


def _one_hot(step: Any, columns: Affine) -> Affine:
    if step.min_frequency or step.max_categories:
        raise _unknown(step, "merges rare levels")
    terms, parts, references = _plain(step, columns), [], {}
    dropped = [None] * len(terms) if step.drop_idx_ is None else step.drop_idx_
    for term, levels, drop in zip(terms.itertuples(), step.categories_, dropped, strict=True):
        if drop is not None:
            references[term.position], levels = levels[drop], np.delete(levels, drop)
        parts.append(levels_of(term.position, levels).assign(if_missing=term.if_missing))
    return Affine.of(pd.concat(parts, ignore_index=True), references)


def _table_encoder(step: Any, columns: Affine) -> Affine:
    given = _plain(step, columns)
    if given.if_missing.notna().any():
        raise _unknown(step, "follows an imputer")
    positions, terms = np.append(given.position, PADDING), step.terms()
    references = {int(positions[at]): level for at, level in step.reference_levels().items()}
    return Affine.of(terms.assign(position=positions[terms.position]), references)


_STEPS: dict[str, Callable[[Any, Affine], Affine]] = {
    "dnest.TableEncoder": _table_encoder,
    "imblearn.Pipeline": _pipeline,
    "sklearn.Pipeline": _pipeline,
    "sklearn.ColumnTransformer": _column_transformer,
    "sklearn.FunctionTransformer": _function,
    "sklearn.SimpleImputer": _imputer,
    "sklearn.OneHotEncoder": _one_hot,
    "sklearn.PCA": _pca,
    "sklearn.MinMaxScaler": _min_max,
    "sklearn.MaxAbsScaler": lambda step, columns: _scaled(columns, None, step.scale_),
    "sklearn.RobustScaler": lambda step, columns: _scaled(columns, step.center_, step.scale_),
    "sklearn.StandardScaler": lambda step, columns: _scaled(
        columns, step.mean_ if step.with_mean else None, step.scale_
    ),
}
