"""How far the folds agree on which features to keep (Nogueira, Sechidis and Brown 2018)."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from dnest.data.rows import Rows
from dnest.stats.intervals import LEVEL


def stability(kept: Sequence[Rows], offered: Sequence[Rows], n: int) -> dict[str, float] | None:
    """1 if every fold keeps the same of the offered features, and about 0 for random choices.

    None where there is nothing to agree on: a single fold, or all or none kept throughout.
    """
    eligible, counts, m = np.zeros(n, bool), np.zeros(n), len(kept)
    for one, choice in zip(kept, offered, strict=True):
        eligible |= choice.mask(n)
        counts += one.mask(n)
    shares, d = counts[eligible] / m, eligible.sum()
    if m < 2 or not shares.any() or (shares == 1).all():
        return None
    mean = shares.mean()
    chance = mean * (1 - mean)
    index = float(1 - m / (m - 1) * (shares * (1 - shares)).mean() / chance)
    masks = (one.mask(n)[eligible] for one in kept)
    size, overlap = np.array([(mask.sum(), shares[mask].sum()) for mask in masks]).T / d
    # Each fold's influence on the index; terms that are the same for all folds drop out.
    influence = (overlap - size * mean + index / 2 * (2 * mean - 1) * size) / chance
    half = float(ndtri((1 + LEVEL) / 2)) * 2 * math.sqrt(influence.var() / m)
    return {"index": index, "low": max(index - half, -1 / (m - 1)), "high": min(index + half, 1.0)}
