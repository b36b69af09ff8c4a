"""What is known of scikit-learn's metric functions. They are matched by identity, not name."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sklearn import metrics as sk

_SCORER = type(sk.get_scorer("accuracy"))


@dataclass(frozen=True)
class ScorerParts:
    """What `make_scorer` was given."""

    function: Callable[..., Any]
    keywords: Mapping[str, Any]
    negated: bool


def unpack_scorer(scorer: Any) -> ScorerParts | None:
    """None for any other callable, which is then taken for the user's own."""
    if type(scorer) is not _SCORER:
        return None
    # scikit-learn has no public way to these. Should they move, nothing is known of the scorer.
    try:
        function, keywords, sign = scorer._score_func, scorer._kwargs, scorer._sign
    except AttributeError:
        return None
    while type(function) is partial and not function.args:
        keywords = function.keywords | keywords
        function = function.func
    return ScorerParts(function, keywords, sign < 0)


@dataclass(frozen=True)
class MetricProperties:
    """The defaults hold for any function."""

    bounds: tuple[float, float] = (-math.inf, math.inf)
    classes_needed: float = 0  # in a fold; infinite for all of them
    classes_needed_with_labels: int = 0  # where `labels=` names the absent ones
    rows_needed: int = 1
    # The best constant prediction: "mean", or "quantile" at the function's `alpha` or else 0.5.
    constant: str | None = None


_SHARE, _LOSS = MetricProperties((0, 1)), MetricProperties((0, math.inf))
_EXPLAINED = MetricProperties((-math.inf, 1), rows_needed=2)
_LIKELIHOOD_RATIOS = (
    parts.function
    for name in ("positive_likelihood_ratio", "neg_negative_likelihood_ratio")
    if (parts := unpack_scorer(sk.get_scorer(name)))
)
_FUNCTIONS: dict[tuple[Any, ...], MetricProperties] = {
    (sk.accuracy_score, sk.balanced_accuracy_score, sk.zero_one_loss, sk.hamming_loss): _SHARE,
    (sk.f1_score, sk.fbeta_score, sk.precision_score, sk.recall_score, sk.jaccard_score): _SHARE,
    (sk.rand_score, sk.fowlkes_mallows_score, sk.normalized_mutual_info_score): _SHARE,
    (sk.homogeneity_score, sk.completeness_score, sk.v_measure_score): _SHARE,
    (sk.roc_auc_score,): replace(_SHARE, classes_needed=math.inf, classes_needed_with_labels=2),
    (sk.average_precision_score, sk.top_k_accuracy_score): replace(_SHARE, classes_needed=math.inf),
    (sk.matthews_corrcoef, sk.cohen_kappa_score): MetricProperties((-1, 1)),
    (sk.adjusted_rand_score, sk.adjusted_mutual_info_score): MetricProperties((-math.inf, 1)),
    (sk.log_loss,): replace(_LOSS, classes_needed=math.inf),
    (sk.d2_log_loss_score, sk.d2_brier_score): replace(_EXPLAINED, classes_needed=math.inf),
    tuple(_LIKELIHOOD_RATIOS): replace(_LOSS, classes_needed=2, classes_needed_with_labels=2),
    (sk.brier_score_loss, sk.mutual_info_score, sk.max_error): _LOSS,
    (sk.mean_squared_log_error, sk.root_mean_squared_log_error): _LOSS,
    (sk.mean_absolute_percentage_error,): _LOSS,
    (
        sk.mean_squared_error,
        sk.root_mean_squared_error,
        sk.mean_poisson_deviance,
        sk.mean_gamma_deviance,
        sk.mean_tweedie_deviance,
    ): replace(_LOSS, constant="mean"),
    (sk.mean_absolute_error, sk.median_absolute_error, sk.mean_pinball_loss): replace(
        _LOSS, constant="quantile"
    ),
    (sk.r2_score, sk.explained_variance_score, sk.d2_tweedie_score): replace(
        _EXPLAINED, constant="mean"
    ),
    (sk.d2_absolute_error_score, sk.d2_pinball_score): replace(_EXPLAINED, constant="quantile"),
}
_KEEP_THE_RANGE = frozenset(
    """
    labels pos_label average average_method beta zero_division multi_class max_fpr k weights
    alpha power multioutput force_finite scale_by_half
    """.split()  # noqa: SIM905
)
_KEEP_THE_RANGE_AT = {"normalize": True, "adjusted": False}


def properties_of(scorer: Any) -> MetricProperties:
    if (parts := unpack_scorer(scorer)) is None:
        return MetricProperties()
    found = (
        properties
        for them, properties in _FUNCTIONS.items()
        if any(f is parts.function for f in them)
    )
    properties = next(found, MetricProperties())
    keeps_range = all(
        name in _KEEP_THE_RANGE or _KEEP_THE_RANGE_AT.get(name, ...) is value
        for name, value in parts.keywords.items()
    )
    low, high = properties.bounds if keeps_range else MetricProperties().bounds
    if parts.keywords.get("labels") is not None:
        properties = replace(properties, classes_needed=properties.classes_needed_with_labels)
    return replace(properties, bounds=(-high, -low) if parts.negated else (low, high))


def is_metric_function(thing: Any) -> bool:
    return getattr(sk, getattr(thing, "__name__", ""), None) is thing
