"""Where the markers lie, and the blocks that can be clumped apart."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from dnest.data.genotypes.cohort import Cohort
from dnest.data.rows import Array

LONGEST_WINDOW = 2**32  # base pairs; longer than any chromosome
_LEAST_CALLS = 2**24  # in a block, so that it is worth a task


@dataclass(frozen=True, eq=False)
class MarkerLayout:
    """`positions` lie on one line, with chromosomes further apart than any window.

    A block lists markers by position. It holds whole chromosomes, since one clump can decide the
    next all along a chromosome. Markers without a chromosome or position are in none.
    """

    positions: Array
    blocks: list[Array]


@lru_cache(maxsize=2)
def layout_of(cohort: Cohort) -> MarkerLayout:
    markers = cohort.markers
    within = markers["position"].to_numpy(float, na_value=0)
    chromosomes, names = pd.factorize(markers["chromosome"])
    positions = chromosomes * 4.0 * LONGEST_WINDOW + within
    placed = np.flatnonzero((within > 0) & (names.astype(str) != "0")[chromosomes])
    order = placed[np.argsort(positions[placed], kind="stable")]
    least, cuts = _LEAST_CALLS / cohort.sets[0].n_people, [0]
    for start in np.flatnonzero(np.diff(chromosomes[order])) + 1:
        if start - cuts[-1] >= least:
            cuts.append(int(start))
    return MarkerLayout(positions, np.split(order, cuts[1:]) if len(order) else [])
