"""What kind of estimator it is, and which methods it will have once it is fitted."""

from collections.abc import Iterator
from typing import Any

from sklearn import base
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from dnest.data.rows import Array
from dnest.procedure.estimators.libraries import name_of

_MIXINS = {
    base.ClassifierMixin: "classifier",
    base.RegressorMixin: "regressor",
    base.ClusterMixin: "clusterer",
    base.OutlierMixin: "outlier_detector",
    base.DensityMixin: "density_estimator",
}
# These hand on the outputs of their `estimator` as they are, or averaged.
_WRAPPERS = frozenset(
    f"sklearn.{name}"
    for name in """GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV RFE
    RFECV FrozenEstimator SelfTrainingClassifier BaggingClassifier""".split()  # noqa: SIM905
) | {"dnest.AdjustedClassifier"}
# An unfitted stack hides the methods of its default final estimator.
_DEFAULT_STACKS = {
    "sklearn.StackingRegressor": ("predict",),
    "sklearn.StackingClassifier": ("predict", "predict_proba", "decision_function"),
}


def tags_of(estimator: Any) -> Tags | None:
    """None for a class from before tags, or one with a mixin but no `BaseEstimator`."""
    try:
        return get_tags(estimator)
    except AttributeError:
        return None


def delegates(estimator: Any) -> Iterator[Any]:
    """The estimator, then the one inside it that makes its predictions, and so on."""
    while estimator is not None:
        yield estimator
        names = _names(estimator)
        if isinstance(estimator, Pipeline):
            estimator = estimator.steps[-1][1] if estimator.steps else None
        elif names & _WRAPPERS:
            estimator = vars(estimator).get(
                "best_estimator_", getattr(estimator, "estimator", None)
            )
        elif "dnest.Wrapper" in names:
            estimator = estimator.wrapped
        elif names & _DEFAULT_STACKS.keys():
            estimator = estimator.final_estimator
        else:
            return


def _names(estimator: Any) -> set[str]:
    return {name_of(cls) for cls in type(estimator).__mro__}


def kind(estimator: Any) -> str | None:
    """ "classifier", "regressor" or another of scikit-learn's types; None if it declares none."""
    for part in delegates(estimator):
        if (tags := tags_of(part)) and tags.estimator_type:
            return tags.estimator_type
        # A mixin sets no tags if it is listed after BaseEstimator.
        mixed_in = [name for mixin, name in _MIXINS.items() if isinstance(part, mixin)]
        if len(mixed_in) == 1:
            return mixed_in[0]
        if isinstance(declared := getattr(part, "_estimator_type", None), str):
            return declared
    return None


def offers(estimator: Any, method: str) -> bool:
    if hasattr(estimator, method):
        return True
    *_, last = delegates(estimator)
    return any(method in _DEFAULT_STACKS.get(name, ()) for name in _names(last))


def decides_by_pairs(estimator: Any, classes: Array | None) -> bool:
    """Whether `decision_function` has a column for each pair of classes.

    Three classes make three pairs, so the shape cannot tell.
    """
    if classes is None or len(classes) < 3:
        return False
    *_, last = delegates(estimator)
    return getattr(last, "decision_function_shape", None) == "ovo"
