"""Coefficients and selection over the outer folds, under the features' original names."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.features import feature_names
from dnest.data.rows import Array
from dnest.errors import warn
from dnest.inspection.coefficients import FeatureUse
from dnest.inspection.lineage import NAME
from dnest.results.data_summary import DataSummary
from dnest.results.tables import empty
from dnest.stats.stability import stability

COLUMNS = {"feature": str, "selected": float, "coefficient": float, "coefficient_sd": float}


def summarize_features(
    folds: Sequence[FeatureUse | None], data: DataSummary
) -> tuple[pd.DataFrame, dict[str, float] | None]:
    """The table of features, and the stability of their selection."""
    readings = [one for one in folds if one is not None]
    shows = any(one.coefficients is not None or len(one.offered) for one in readings)
    if shows and len(readings) == len(folds):
        try:
            return _summarize(readings, data)
        except Exception as error:  # the rest of the result is still valid
            warn(f"result.features is empty, since the models could not be compared: {error!r}")
    return empty(COLUMNS), None


def _summarize(
    readings: Sequence[FeatureUse], data: DataSummary
) -> tuple[pd.DataFrame, dict[str, float] | None]:
    n, names = readings[0].n_features, data.feature_names
    originals = feature_names(names, n)
    derived = sorted({key for one in readings for key in one.derived})
    places = {key: n + i for i, key in enumerate(derived)}
    kept = np.zeros(n + len(derived))
    for one in readings:
        kept[:n] += one.kept.mask(n)
        kept[[places[key] for key in one.derived]] += 1
    table = pd.DataFrame(
        {
            "feature": originals + [label.replace(NAME, originals[at]) for at, label in derived],
            "selected": kept / len(readings),
            **_coefficient_columns(readings, places, data.target_names),
        }
    )
    if derived:
        source = np.concatenate([np.arange(n), [at for at, _ in derived]])
        table["source"] = [originals[at] for at in source]
        table = table.take(np.argsort(source, kind="stable")).reset_index(drop=True)
    return table, stability([r.kept for r in readings], [r.offered for r in readings], n)


def _coefficient_columns(
    readings: Sequence[FeatureUse], places: dict[tuple[int, str], int], names: Sequence[Any] | None
) -> dict[str, Any]:
    linear = [one for one in readings if one.coefficients is not None]
    if not linear:
        return {"coefficient": np.nan, "coefficient_sd": np.nan}
    # A training set that lacked a class has coefficients of another meaning.
    targets = Counter(one.targets for one in linear).most_common(1)[0][0]
    mean, sd = _moments([one for one in linear if one.targets == targets], places)
    if len(targets) == 1:
        return {"coefficient": mean[0], "coefficient_sd": sd[0]}
    named = names is not None and len(set(map(str, names))) == len(targets)
    labels = list(map(str, names if names is not None and named else targets))
    largest = np.abs(mean).argmax(axis=0), np.arange(mean.shape[1])
    return {
        "coefficient": mean[largest],
        "coefficient_sd": sd[largest],
        "target": pd.Series(np.array(labels)[largest[0]]).where(np.abs(mean[largest]) > 0),
        **{f"coefficient_for_{label}": row for label, row in zip(labels, mean, strict=True)},
    }


def _moments(
    readings: Sequence[FeatureUse], places: dict[tuple[int, str], int]
) -> tuple[Array, Array]:
    """Mean and sd by (target, feature), a fold at a time. What a fold left out counts as 0."""
    n = readings[0].n_features
    shape = len(readings[0].targets), n + len(places)
    mean, squares = np.zeros(shape), np.zeros(shape)
    for count, one in enumerate(readings, 1):
        values = np.zeros(shape)
        values[:, one.kept.positions] = np.nan
        values[:, [at for at, _ in one.derived]] = 0
        derived = np.array([places[key] for key in one.derived], dtype=int)
        values[:, np.concatenate([one.plain.positions, derived])] = one.coefficients
        step = values - mean
        mean += step / count
        squares += step * (values - mean)
    # A category has coefficients only for its levels.
    levels_only = np.zeros(n, bool)
    levels_only[[at for at, _ in places]] = True
    for one in readings:
        levels_only &= ~one.plain.mask(n)
    at = np.flatnonzero(levels_only)
    mean[:, at] = squares[:, at] = np.nan
    return mean, np.sqrt(squares / (len(readings) - 1 or np.nan))
