"""What a refitted model shows of the features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.features import as_array, features_of
from dnest.data.genotypes import Genotypes
from dnest.data.rows import Array, Rows
from dnest.inspection.equation import polygenic_score
from dnest.inspection.lineage import MIXED, Lineage, follow
from dnest.models.polygenic.score import PolygenicScore
from dnest.procedure.estimators.traits import steps, takes_pairwise
from dnest.procedure.estimators.wrappers.row_params import RowParamsEstimator, unwrapped

_SPARSE = ("Lasso", "Lars", "ElasticNet", "OrthogonalMatchingPursuit", "ARDRegression")


@dataclass(frozen=True, eq=False)
class FeatureUse:
    """One model's use of the original features, which are known by position.

    `kept` reach the predictions, and `offered` passed through a selection. `derived` names the
    kept columns that stand for part of a feature, such as one level, by (position, label).
    `coefficients` has a row for each of `targets`, and a column for each of `plain` and then each
    of `derived`. Other kept features have no coefficient of their own.
    """

    n_features: int
    kept: Rows
    offered: Rows
    plain: Rows
    derived: list[tuple[int, str]]
    coefficients: Array | None
    targets: tuple[Any, ...]


def read_features(model: Any, X: Any) -> FeatureUse | None:
    """None if X has no columns."""
    if isinstance(model, RowParamsEstimator):
        model = unwrapped(model)
    if len(shape := features_of(X).shape) != 2 or takes_pairwise(model):
        return None
    if (score := polygenic_score(model)) is not None:
        return _of_score(score, model, X)
    return _read(*_last_step(model, Lineage.of(shape[1])))


def _of_score(score: PolygenicScore, model: Any, X: Genotypes) -> FeatureUse:
    """Weights are per allele. The table's columns are kept, and have no coefficients here."""
    first, n = X.table.shape[1], X.shape[1]
    at = first + score.markers["marker"].to_numpy()
    return FeatureUse(
        n,
        kept=Rows(np.concatenate([np.arange(first), at])),
        offered=Rows(np.arange(first, n)),
        plain=Rows(at),
        derived=[],
        coefficients=score.markers["weight"].to_numpy(float)[None],
        targets=tuple(np.asarray(getattr(model, "classes_", [0]))[-1:].tolist()),
    )


def _last_step(model: Any, columns: Lineage) -> tuple[Any, Lineage]:
    *before, last = (step for _, step in steps(model))
    for step in before:
        columns = follow(step, columns)
    if hasattr(last, "get_support") and hasattr(last, "estimator_"):  # as RFE, which predicts too
        return _last_step(last.estimator_, follow(last, columns))
    for inside in ("best_estimator_", "regressor_"):
        if hasattr(last, inside):
            return _last_step(getattr(last, inside), columns)
    return last, columns.of_width(getattr(last, "n_features_in_", None))


def _read(model: Any, columns: Lineage) -> FeatureUse:
    coefficients, targets = _coefficients(model, len(columns.source))
    if coefficients is not None and _is_sparse(model):
        used = np.flatnonzero(coefficients.any(axis=0))
        columns, coefficients = columns.select(used), coefficients[:, used]
    source, n = columns.source, len(columns.blended)
    traced, labelled = source != MIXED, columns.labels.astype(bool)
    # A feature that enters twice, or also inside a component, has no one coefficient.
    plain = np.flatnonzero(traced & ~labelled)
    once = np.bincount(source[plain], minlength=n) == 1
    plain = plain[(once & ~columns.blended)[source[plain]]]
    plain = plain[np.argsort(source[plain], kind="stable")]
    derived = np.flatnonzero(traced & labelled)
    derived = derived[~columns.blended[source[derived]]]
    shown = np.concatenate([plain, derived])
    lost = columns.blended.any() and not shown.size
    return FeatureUse(
        n,
        kept=Rows(np.flatnonzero(columns.traced | columns.blended)),
        offered=Rows(np.flatnonzero(columns.offered)),
        plain=Rows(source[plain]),
        derived=list(zip(source[derived].tolist(), columns.labels[derived], strict=True)),
        coefficients=None if coefficients is None or lost else coefficients[:, shown],
        targets=targets,
    )


def _coefficients(model: Any, width: int) -> tuple[Array | None, tuple[Any, ...]]:
    """Shape (targets, columns), and the class or position of each target."""
    found = getattr(model, "coef_", None)
    if found is None:
        return None, ()
    values = np.atleast_2d(np.asarray(as_array(found), float))
    classes = np.asarray(getattr(model, "classes_", ())).tolist()
    by_pairs = len(classes) > 2 and hasattr(model, "support_")  # as libsvm has them
    if values.shape[1:] != (width,) or by_pairs:
        return None, ()
    if len(classes) == 2 and len(values) == 1:
        return values, (classes[1],)
    return values, tuple(classes if len(classes) == len(values) else range(len(values)))


def _is_sparse(model: Any) -> bool:
    penalty = getattr(model, "penalty", "")
    if isinstance(penalty, str) and penalty in ("l1", "l2"):
        return penalty == "l1"
    ratio = getattr(model, "l1_ratio_", getattr(model, "l1_ratio", None))
    if penalty is not None and ratio is not None:
        return bool(np.any(ratio))
    return any(name in cls.__name__ for cls in type(model).__mro__ for name in _SPARSE)
