"""From the `scoring` argument to metrics that suit the target."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names

from dnest.errors import Arg, InputError, some, suggest
from dnest.procedure.metrics import counts, liability, per_row
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.costs import Costs
from dnest.procedure.metrics.per_row import Loss, PerRow
from dnest.procedure.metrics.positive_metrics import (
    LIKELIHOOD_RATIOS,
    TAKE_A_LABEL,
    class_for,
    likelihood_ratio_scorer,
    scorer_of_positive,
)
from dnest.procedure.metrics.r2 import R2
from dnest.procedure.metrics.ranking import Auc, AveragePrecision, Pearson
from dnest.procedure.metrics.scorers import from_name, from_scorer
from dnest.procedure.metrics.sklearn_metrics import is_metric_function, unpack_scorer
from dnest.procedure.tasks.target import Truth, is_numeric

_PROBA = ("predict_proba",)
_RANKS = ("decision_function", "predict_proba")


def _loss(losses: Any, **more: Any) -> PerRow:
    loss = PerRow(losses=losses, greater_is_better=False, bounds=(0, math.inf), interval="log")
    return replace(loss, **more)


def _negated(loss: PerRow) -> PerRow:
    return replace(loss, sign=-1, greater_is_better=True, bounds=(-loss.bounds[1], 0))


def _counts(formula: counts.Formula, average: str | int | None, low: int = 0) -> Metric:
    return counts.Counts(formula=formula, average=average, bounds=(low, 1), interval="symmetric")


_RATES = {f.__name__: f for f in (counts.f1, counts.precision, counts.recall, counts.jaccard)}
_OF_NUMBERS: dict[str, Metric] = {
    "mse": (_mse := _loss(per_row.squared_error)),
    "rmse": (_rmse := _loss(per_row.squared_error, root=True)),
    "mae": (_mae := _loss(per_row.absolute_error)),
    "poisson_deviance": (_poisson := _loss(per_row.poisson_deviance)),
    "gamma_deviance": (_gamma := _loss(per_row.gamma_deviance)),
    "tweedie_deviance": _loss(per_row.tweedie_deviance),
    "pearson_r": Pearson(bounds=(-1, 1)),
    "r2": R2(bounds=(-math.inf, 1), interval="symmetric"),
    "neg_mean_squared_error": _negated(_mse),
    "neg_root_mean_squared_error": _negated(_rmse),
    "neg_mean_absolute_error": _negated(_mae),
    "neg_mean_poisson_deviance": _negated(_poisson),
    "neg_mean_gamma_deviance": _negated(_gamma),
    "neg_mean_absolute_percentage_error": _negated(_loss(per_row.percentage_error)),
    "neg_mean_squared_log_error": _negated(_loss(per_row.squared_log_error)),
    "neg_root_mean_squared_log_error": _negated(_loss(per_row.squared_log_error, root=True)),
}
_OF_LABELS: dict[str, Metric] = {
    "accuracy": PerRow(losses=per_row.right, bounds=(0, 1), interval="wilson"),
    "error": _loss(per_row.wrong, bounds=(0, 1), interval="wilson"),
    **{
        f"{name}_{average}": _counts(formula, average)
        for name, formula in _RATES.items()
        for average in ("macro", "micro", "weighted")
    },
}
# These need a single column of labels.
_OF_CLASSES: dict[str, Metric] = {
    "log_loss": (_log_loss := _loss(per_row.log_loss, methods=_PROBA)),
    "brier": (_brier := _loss(per_row.brier, methods=_PROBA)),
    "neg_log_loss": _negated(_log_loss),
    "neg_brier_score": _negated(_brier),
    "balanced_accuracy": _counts(counts.balanced_accuracy, None),
    "matthews_corrcoef": _counts(counts.matthews, None, low=-1),
    "roc_auc": Auc(methods=_RANKS, bounds=(0, 1), interval="symmetric"),
    "roc_auc_ovr": (_ovr := Auc(methods=_PROBA, bounds=(0, 1), interval="symmetric")),
    "roc_auc_ovr_weighted": replace(_ovr, by_prevalence=True),
}
# The lowest target that a metric allows, and whether that value itself is allowed.
_FLOORS = {
    "tweedie_deviance": (0, True),
    "poisson_deviance": (0, True),
    "gamma_deviance": (0, False),
    "log_error": (-1, False),
}


def listed(scoring: Any) -> list[tuple[str, Any]]:
    """The entries of `scoring`, each with the name that it is reported under."""
    if isinstance(scoring, Mapping):
        entries = [(str(name), entry) for name, entry in scoring.items()]
    else:
        given = scoring if isinstance(scoring, list | tuple) else [scoring]
        entries = [(_name(entry), entry) for entry in given]
    names = [name for name, _ in entries]
    if not names or len(set(names)) < len(names):
        raise InputError(
            f"scoring must list at least one metric, each under its own name; it lists {names}. "
            "A dict gives names: {'first': scorer, 'second': other}."
        )
    return entries


def _name(entry: Any) -> str:
    if isinstance(entry, str):
        return entry
    if isinstance(entry, Costs):
        return "cost"
    if isinstance(entry, Loss):
        return entry.name or getattr(entry.function, "__name__", "loss").replace("<lambda>", "loss")
    function = parts.function if (parts := unpack_scorer(entry)) else entry
    return getattr(function, "__name__", "score").replace("<lambda>", "score")


def is_for_classes(entry: Any) -> bool:
    if not isinstance(entry, str):
        return isinstance(entry, Costs)
    return entry.partition(":")[0] in (*_OF_LABELS, *_OF_CLASSES, *TAKE_A_LABEL, liability.NAME)


def resolve(name: str, entry: Any, truth: Truth) -> Metric:
    if isinstance(entry, str):
        return replace(_named(entry, truth), name=name)
    if isinstance(entry, Costs):
        return entry.metric(name, truth)
    if isinstance(entry, Loss):
        if not callable(entry.function) or entry.response not in ("predict", *_RANKS):
            raise InputError(
                "A Loss needs a function of (y_true, y_pred), and as its response 'predict', "
                f"'predict_proba' or 'decision_function'; received {entry.function!r:.40} and "
                f"{entry.response!r}."
            )
        return PerRow(
            name=name,
            losses=entry.losses,
            methods=(entry.response,),
            greater_is_better=entry.greater_is_better,
            bounds=(0 if entry.nonnegative else -math.inf, math.inf),
            interval="log" if entry.nonnegative else "symmetric",
        )
    if not callable(entry):
        raise InputError(
            "scoring must be a metric's name, a scorer, a dnest.Loss, or a list or dict of "
            f"those (the first selects); received {entry!r:.60}."
        )
    if is_metric_function(entry):
        raise InputError(
            f"scoring received the function {name}, which compares predictions and is no scorer. "
            f"Give the metric's name, or make_scorer({name})."
        )
    return from_scorer(scorer_of_positive(entry, name, truth.task), name, truth)


def _named(name: str, truth: Truth) -> Metric:
    base, _, label = name.partition(":")
    if base == "tweedie_deviance" and label:
        _check_numbers(base, truth)
        return _loss(partial(per_row.tweedie_deviance, power=_tweedie_power(label)))
    if base == liability.NAME:
        return _liability(label, truth)
    known = {*_OF_NUMBERS, *_OF_LABELS, *_OF_CLASSES, *get_scorer_names()}
    if name not in known and base not in TAKE_A_LABEL:
        aliases = {"auc": "roc_auc", "mcc": "matthews_corrcoef"}
        nearest = suggest(aliases.get(name.lower(), name.lower()), known)
        raise InputError(Arg("scoring"), f" names {name!r}, which is not a known metric. {nearest}")
    y = truth.values
    if name in _OF_NUMBERS:
        _check_numbers(name, truth)
        return _OF_NUMBERS[name]
    if truth.classes is None:
        if name in ("accuracy", "error") or (name in _OF_LABELS and np.isin(y, (0, 1)).all()):
            return _OF_LABELS[name]
        if name in (*_RATES, *_OF_LABELS, "top_k_accuracy") or name not in get_scorer_names():
            raise InputError(
                Arg("scoring"),
                f" {name!r} needs one column of class labels, but ",
                Arg("y"),
                f" has shape {y.shape}. Use 'accuracy', or with 0/1 columns an average such as "
                "'f1_macro'.",
            )
    elif base in TAKE_A_LABEL:
        return _of_positive_class(base, label, truth)
    elif name in LIKELIHOOD_RATIOS and len(truth.classes) == 2:
        changes: dict[str, Any] = {"scorer": likelihood_ratio_scorer(name, truth.task)}
        return replace(from_name(name, truth), **changes)
    elif name == "roc_auc" and len(truth.classes) > 2:
        raise _not_binary(name, "'roc_auc_ovr'", truth)
    elif name in ("brier", "neg_brier_score"):
        loss = replace(_brier, bounds=(0, 1 if len(truth.classes) == 2 else 2))
        return loss if name == "brier" else _negated(loss)
    elif metric := _OF_LABELS.get(name) or _OF_CLASSES.get(name):
        return metric
    return from_name(name, truth)


def _liability(prevalence: str, truth: Truth) -> Metric:
    if truth.classes is None or len(truth.classes) != 2:
        raise InputError("The liability scale is for a target of two classes: cases and controls.")
    case = class_for(liability.NAME, "", truth.task)
    with suppress(ValueError):
        if 0 < (share := float(prevalence)) < 1:
            how: dict[str, Any] = {"bounds": (-math.inf, math.inf), "interval": "symmetric"}
            return liability.LiabilityR2(prevalence=share, case=case, methods=_PROBA, **how)
    raise InputError(
        Arg("scoring"),
        f" {liability.NAME!r} needs the share of cases in the population, as in "
        f"'{liability.NAME}:0.01'; received {prevalence!r}.",
    )


def _tweedie_power(text: str) -> float:
    with suppress(ValueError):
        if 1 < (power := float(text)) < 2:
            return power
    raise InputError(
        Arg("scoring"),
        f" 'tweedie_deviance' takes a power between 1 and 2; received {text!r}. For those two, "
        "use 'poisson_deviance' and 'gamma_deviance'.",
    )


def _check_numbers(name: str, truth: Truth) -> None:
    if not is_numeric(truth.y):
        raise InputError(
            Arg("scoring"),
            f" {name!r} needs numbers as ",
            Arg("y"),
            ", but ",
            Arg("y"),
            f" holds {some(truth.values[:3].tolist())}, ... For classes use a classifier and a "
            "metric such as 'accuracy'.",
        )
    for ending, (floor, allowed) in _FLOORS.items():
        if name.endswith(ending):
            lowest = truth.numbers.min()
            if lowest < floor or (lowest == floor and not allowed):
                raise InputError(
                    Arg("scoring"),
                    f" {name!r} needs ",
                    Arg("y"),
                    f" {'≥' if allowed else '>'} {floor}, but ",
                    Arg("y"),
                    f" goes down to {lowest:g}. Choose another metric.",
                )


def _of_positive_class(name: str, label: str, truth: Truth) -> Metric:
    classes = truth.labels.tolist()
    if name == "average_precision" and len(classes) > 2 and not label:
        return from_name(name, truth)
    if not label and len(classes) > 2:
        raise _not_binary(name, f"'{name}_macro', or '{name}:{classes[-1]}' for one class", truth)
    position = class_for(f"{name}:{label}" if label else name, label, truth.task)
    if name in _RATES:
        return _counts(_RATES[name], position)
    return AveragePrecision(positive=position, methods=_RANKS, bounds=(0, 1))


def _not_binary(name: str, instead: str, truth: Truth) -> InputError:
    return InputError(
        Arg("scoring"),
        f" {name!r} is for two classes, but ",
        Arg("y"),
        f" has {len(truth.labels)}. Use {instead}.",
    )
