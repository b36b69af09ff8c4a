"""Winners at an end of the values tried, where going further might score better."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from dnest.results.finished import FinishedRun
from dnest.views.inner_scores import Subgrid, is_number, subgrids

# By a parameter's own name: the values that it cannot go beyond. Nothing goes below 0.
_LOWEST = {
    r"min_samples_split|max_leaf_nodes|num_leaves|n_bins|max_bins?|n_knots": 2,
    r"n_\w+|num_\w+|\w*depth|\w+_size|min_\w*samples\w*|max_(iter|features)|k|p|degree": 1,
}
_HIGHEST = {
    r"\w*(ratio|fraction)|subsample|colsample\w+|max_(features|samples|df)|n_components": 1,
    r"shrinkage|reg_param|nu|penalty|quantile|momentum": 1,
    r"percentile": 100,
    r"max_bins": 255,
}
_OF_FEATURES = r"k|n_components|max_features|n_features_to_select"
_UNORDERED = r"random_state|\w*seed|n_jobs|verbose"
_UNLIMITED = {"None", "'all'", "inf"}


class Edge(NamedTuple):
    name: str
    end: str  # "lowest" or "highest"
    value: float


def edges(result: FinishedRun, gain: pd.Series, noise: float) -> dict[Edge, int]:
    """The edges that won at least half of the outer folds, and how many each won.

    `gain` is each candidate's mean inner score, higher being better. `noise` is the best one's
    standard error.
    """
    wins = result.folds.candidate.value_counts()
    n_features = result.features.get("source", result.features.index).nunique()
    found: Counter[Edge] = Counter()
    for subgrid in subgrids(result):
        for winner in wins.index.intersection(subgrid.levels.index):
            for edge in _edges_of(
                winner, subgrid, gain, noise, result.record.search_kind == "grid"
            ):
                if not _is_bound(edge, n_features):
                    found[edge] += int(wins[winner])
    return {edge: n for edge, n in found.items() if 2 * n >= len(result.folds)}


def _edges_of(
    winner: int, subgrid: Subgrid, gain: pd.Series, noise: float, on_grid: bool
) -> Iterator[Edge]:
    levels = subgrid.levels[subgrid.varied]
    agrees = levels == levels.loc[winner]
    for name in subgrid.varied:
        if not is_number(own := levels.at[winner, name]):
            continue
        others = [n for n in subgrid.varied if n != name and (on_grid or not subgrid.is_numeric(n))]
        line = levels.loc[agrees[others].all(axis=1), name]
        unlimited = line.isin(_UNLIMITED).any()
        line = line[line.map(is_number).astype(bool)].astype(float)
        # The best at each value; NaN where every candidate there failed.
        profile = gain.reindex(line.index).groupby(line).max()
        if len(profile) + unlimited < 3:
            continue
        for end, inwards in {"lowest": profile, "highest": profile[::-1]}.items():
            reach = 1 if on_grid else max(1, len(profile) // 10)
            if own not in inwards.index[:reach] or (end == "highest" and unlimited):
                continue
            gains = inwards.dropna().to_numpy()
            edge = Edge(name, end, float(inwards.index[0]))
            if on_grid and _still_rising(gains, noise):
                yield edge
            if not on_grid and _trends(gains) and not _nears_bound(edge, profile.index):
                yield edge


def _still_rising(gains: np.ndarray, noise: float) -> bool:
    """`gains` run from the edge inwards. False if the curve has levelled off at the edge."""
    if len(gains) < 2:
        return False
    step = max(1, len(gains) // 8)
    last = gains[0] - gains[step]
    if last <= 1e-6 * abs(gains[0]):
        return False
    # A step that is lost in the noise counts only as part of a rise that is getting steeper.
    steepens = len(gains) > 2 * step and 0 < gains[step] - gains[2 * step] <= last
    return bool(steepens or not last < 0.1 * noise)


def _trends(gains: np.ndarray) -> bool:
    """Whether scores fall steadily from the edge inwards, by rank correlation.

    With random draws, a parameter that does not matter has some winners at its ends by chance.
    """
    if len(gains) < 3 or np.ptp(gains) <= 1e-6 * abs(gains[0]):
        return False
    return bool(np.corrcoef(pd.Series(gains).rank(), np.arange(len(gains)))[0, 1] < -0.7)


def _nears_bound(edge: Edge, values: pd.Index) -> bool:
    """Draws from a range that ends at a natural bound come near it, and never reach it."""
    near = (values[-1] - values[0]) / 5
    if edge.end == "lowest":
        # On a log scale there is always room below.
        return bool(0 <= edge.value < near and np.median(values) > values[-1] / 4)
    bounds = (at for at in set(_HIGHEST.values()) if 0 <= at - edge.value < near)
    return any(_is_bound(Edge(edge.name, edge.end, at), 0) for at in bounds)


def _is_bound(edge: Edge, n_features: int) -> bool:
    name = edge.name.rpartition("__")[2]
    if edge.value == 0 or re.fullmatch(_UNORDERED, name):
        return True
    if edge.end == "highest" and edge.value == n_features and re.fullmatch(_OF_FEATURES, name):
        return True
    bounds = _LOWEST if edge.end == "lowest" else _HIGHEST
    return any(edge.value == at and re.fullmatch(names, name) for names, at in bounds.items())
