"""Checks of what a model returns. Output of another shape is refused, never cut or broadcast."""

from typing import Any

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.errors import some

OWN_SCORER = "To score such output, give a scorer of (estimator, X, y)."
BY_PAIRS = (
    'With decision_function_shape="ovo", decision_function has a column for each pair of classes, '
    'and one for each class is needed. Set it to "ovr".'
)
_ROUNDING = 1e-6
_NUMBERS = ("integer", "floating", "mixed-integer-float", "boolean", "decimal")


def check_rows(shape: tuple[int, ...], n_rows: int) -> None:
    if shape[:1] != (n_rows,):
        raise ValueError(
            f"The model's output has shape {shape}, but it was given {n_rows:,} rows. It must "
            f"answer for each row, so no step may drop any. {OWN_SCORER}"
        )


def check_columns(response: Array, method: str, learned: Any, n_classes: int) -> None:
    """Probabilities have a column for each learned class; so have decisions, beyond two classes."""
    n = n_classes if learned is None else len(learned)
    flat = method == "decision_function" and n == 2
    if response.ndim == 0 or response.shape[1:] != (() if flat else (n,)):
        wanted = "one score for each row" if flat else "a column for each class"
        raise ValueError(
            f"{method} gave shape {response.shape}, but for {n} class{'' if n == 1 else 'es'} it "
            f"must give {wanted}. {OWN_SCORER}"
        )
    if response.dtype.kind not in "fiub":
        raise ValueError(f"{method} must give numbers; it gave values of type {response.dtype}.")
    if learned is None and not flat:
        raise ValueError(
            f"{method} gave shape {response.shape}, but the model has no classes_ to say which "
            "column is which class. Set classes_ in its fit."
        )


def check_probabilities(predicted: Array) -> None:
    if predicted.min() < -_ROUNDING or predicted.max() > 1 + _ROUNDING:
        raise ValueError(
            f"predict_proba gave values from {predicted.min():g} to {predicted.max():g}, which "
            "are no probabilities."
        )


def check_labels(predicted: Array, y: Array) -> None:
    """Codes for text labels, or scores for classes, would otherwise all count as mistakes."""
    if predicted.dtype.kind == y.dtype.kind and y.dtype.kind in "iubU":
        return
    kind = value_type(predicted)
    wrong = predicted.ravel()
    if kind == value_type(y):
        if kind != "number" or predicted.dtype.kind in "iub":
            return
        numbers = wrong.astype(float, copy=False)
        if not (wrong := wrong[numbers != np.round(numbers)]).size:
            return
    raise ValueError(
        f"predict gave {some(wrong[:3])}, ..., which are no labels like those of y "
        f"({some(pd.unique(y.ravel()))})."
    )


def value_type(values: Array) -> str:
    """As pandas infers it, but "number" for every kind of number."""
    inferred = pd.api.types.infer_dtype(values.ravel(), skipna=False)
    return "number" if inferred in _NUMBERS else inferred
