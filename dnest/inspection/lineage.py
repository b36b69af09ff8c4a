"""Following the original features through fitted transformers, by position where possible."""

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import _safe_indexing

from dnest.data.rows import Array
from dnest.models.encoding.terms import PADDING, suffixes
from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.estimators.traits import is_skipped

NAME = "\0"  # stands for the original feature's name in a label
MIXED = -1
_TOKEN = re.compile("\0(\\d+)\0")
_MOST_NAMES = 100_000


@dataclass(frozen=True, eq=False)
class Lineage:
    """Where each column of a matrix came from.

    `source` has each column's original feature, or MIXED. `labels` has "" for a column that is
    that feature itself, and else a name such as NAME + "=red". The masks are over the original
    features: those inside mixed columns, and those that a selection could have left out.
    """

    source: Array
    labels: Array
    blended: Array
    offered: Array

    @classmethod
    def of(cls, n: int) -> "Lineage":
        return cls(np.arange(n), np.full(n, "", object), np.zeros(n, bool), np.zeros(n, bool))

    @property
    def traced(self) -> Array:
        """The original features that have a column of their own."""
        return np.bincount(self.source - MIXED, minlength=len(self.blended) + 1)[1:] > 0

    def take(self, at: Array) -> "Lineage":
        source = self.source[at]
        return Lineage(
            source, self.labels[at], self.blended & (source == MIXED).any(), self.offered
        )

    def select(self, at: Array) -> "Lineage":
        return replace(self.take(at), offered=self.offered | self.traced)

    def blend(self, width: int = 1) -> "Lineage":
        source, labels = np.full(width, MIXED), np.full(width, "", object)
        return Lineage(source, labels, self.blended | self.traced, self.offered)

    def of_width(self, width: int | None) -> "Lineage":
        """If the next step saw another number of columns, their origins are unknown."""
        return self if width in (None, len(self.source)) else self.blend(width or 0)


def follow(step: Any, columns: Lineage) -> Lineage:
    """The columns that come out of a fitted step, given those that go in."""
    if is_skipped(step) or hasattr(step, "fit_resample"):
        return columns.take(np.arange(0)) if step == "drop" else columns
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            columns = follow(inner, columns)
        return columns
    columns = columns.of_width(getattr(step, "n_features_in_", None))
    if isinstance(step, FeatureUnion):
        return _join([follow(part, columns) for _, part in step.transformer_list], columns)
    if isinstance(step, ColumnTransformer):
        branches = branch_columns(step)
        return _join([follow(p, columns.take(at)).of_width(n) for p, at, n in branches], columns)
    if class_name(step) == "dnest.TableEncoder":
        return _encoded(step, columns)
    if hasattr(step, "get_support"):
        return columns.select(np.flatnonzero(step.get_support()))
    if (kept := _kept(step, len(columns.source))) is not None:
        return columns.take(kept)
    return _by_names(step, columns)


def _kept(step: Any, width: int) -> Array | None:
    """The columns that a step hands on one for one, where that is known without naming them."""
    name, everything = class_name(step), np.arange(width)
    if (
        getattr(type(step), "get_feature_names_out", 0)
        is OneToOneFeatureMixin.get_feature_names_out
    ):
        return everything
    if name == "sklearn.FunctionTransformer":
        elementwise = step.func is None or isinstance(step.func, np.ufunc)
        return everything if elementwise or step.feature_names_out == "one-to-one" else None
    if name == "sklearn.SimpleImputer" and not step.add_indicator:
        return np.flatnonzero(~pd.isna(step.statistics_))
    return None


def _encoded(step: Any, columns: Lineage) -> Lineage:
    terms = step.terms()
    is_padding, endings = terms.position == PADDING, suffixes(terms)
    source, labels = columns.source[terms.position], columns.labels[terms.position]
    for i in np.flatnonzero(endings):
        labels[i] = (labels[i] or NAME) + endings[i]
    return replace(columns, source=np.where(is_padding, MIXED, source), labels=labels)


def branch_columns(step: ColumnTransformer) -> Iterator[tuple[Any, Array, int]]:
    """Each branch that gives any columns, with the positions that it takes and its width."""
    positions: Any = np.arange(step.n_features_in_)[None]
    if hasattr(step, "feature_names_in_"):
        positions = pd.DataFrame(positions, columns=step.feature_names_in_)
    for name, part, wanted in step.transformers_:
        out = step.output_indices_[name]
        if width := out.stop - out.start:
            yield part, np.ravel(_safe_indexing(positions, wanted, axis=1)), width


def _join(parts: Sequence[Lineage], before: Lineage) -> Lineage:
    parts = [before.take(np.arange(0)), *parts]
    return Lineage(
        np.concatenate([part.source for part in parts]),
        np.concatenate([part.labels for part in parts]),
        np.any([part.blended for part in parts], axis=0),
        np.any([part.offered for part in parts], axis=0),
    )


def _by_names(step: Any, columns: Lineage) -> Lineage:
    """Give the step numbered names, and see which of them turn up in the names that it makes."""
    width = len(columns.source)
    projects = hasattr(step, "components_") or hasattr(step, "x_rotations_")
    if projects or getattr(step, "n_output_features_", 0) > _MOST_NAMES:
        return columns.blend()
    try:
        nameless = copy.copy(step)
        vars(nameless).pop("feature_names_in_", None)
        names = nameless.get_feature_names_out([f"\0{i}\0" for i in range(width)])
    except Exception:
        return columns.blend()
    parent, labels = np.full(len(names), MIXED), np.full(len(names), "", object)
    inside = np.zeros(width, bool)
    for i, name in enumerate(names):
        found = _TOKEN.findall(name)
        if len(found) == 1:
            parent[i] = at = int(found[0])
            before, _, after = name.partition(f"\0{at}\0")
            own = columns.labels[at]
            labels[i] = before + (own or NAME) + after if before or after else own
        elif found:
            inside[list(map(int, found))] = True
        elif name != "1":  # a polynomial's constant
            inside[:] = True
    source = np.where(parent == MIXED, MIXED, columns.source[parent])
    blended = columns.blended | columns.take(np.flatnonzero(inside)).traced
    return Lineage(source, labels, blended, columns.offered)
