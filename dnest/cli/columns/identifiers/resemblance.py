"""Whether the rows that share a label resemble each other in the other columns.

Rows of one age resemble each other too, but hardly more than rows a year apart do. Subject 17 has
nothing in common with subject 18. So pairs of rows with the same label are compared with pairs
whose labels are neighbours.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from dnest.cli.columns.blocks import evenly
from dnest.cli.columns.identifiers.labelling import Labelling
from dnest.data.rows import Array

_MOST_LABELS = 500
_ROWS_PER_LABEL = 4
_STANDARD_ERRORS = 4


@dataclass(frozen=True)
class Resemblance:
    constant: list[str]  # columns that hardly ever change within a label, such as sex
    alike: list[str]  # those and others that differ less within a label
    counters: list[str]  # columns that never repeat within a label, such as the visit


def resemblance(labels: Labelling, others: pd.DataFrame) -> Resemblance:
    rows = _some_rows_by_label(labels)
    is_within = np.diff(labels.codes[rows]) == 0
    if min(is_within.sum(), (~is_within).sum()) < 3 or others.shape[1] == 0:
        return Resemblance([], [], [])
    sample = others.iloc[rows]
    ranks = rankdata([pd.factorize(column, sort=True)[0] for _, column in sample.items()], axis=1)
    steps = np.diff(ranks, axis=1) ** 2
    within, between = steps[:, is_within], steps[:, ~is_within]
    # A column that follows the label's order, as a region follows a postcode, shows nothing.
    is_scattered = between.mean(axis=1) > 0.8 * ranks.var(axis=1)
    is_alike = is_scattered & _is_lower(within, between)
    is_constant = is_alike & ((within > 0).mean(axis=1) <= 0.05 * (between > 0).mean(axis=1))
    is_counter = (within > 0).all(axis=1) & _is_lower(within == 0, between == 0)
    return Resemblance(*(list(others.columns[at]) for at in (is_constant, is_alike, is_counter)))


def _some_rows_by_label(labels: Labelling) -> Array:
    """A few rows for each label, in the labels' order.

    Within a label they are shuffled, since rows that are near in the file are often alike.
    """
    rows = np.flatnonzero((labels.codes >= 0) & (labels.codes < _MOST_LABELS))
    rows = np.random.default_rng(0).permutation(rows[evenly(len(rows), 40 * _MOST_LABELS)])
    codes = pd.Series(labels.codes[rows], index=rows).sort_values(kind="stable")
    return codes.groupby(codes).head(_ROWS_PER_LABEL).index.to_numpy()


def _is_lower(within: Array, between: Array) -> Array:
    error = np.sqrt(sum(part.var(axis=1) / part.shape[1] for part in (within, between)))
    gap = between.mean(axis=1) - within.mean(axis=1)
    return np.asarray((gap > _STANDARD_ERRORS * error) & (gap > 0.3 * between.mean(axis=1)))
