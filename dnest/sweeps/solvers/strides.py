"""The penalties that a path visits on its way to those that are asked for."""

from collections.abc import Iterator

import numpy as np

from dnest.data.rows import Array


def steps(penalties: Array, largest: float, stride: float) -> Iterator[tuple[float, bool]]:
    """The distinct penalties in descending order, marked True, and others in the gaps.

    A gap is a ratio below `stride`, from `largest` down. Long strides make for poor starts.
    """
    last = largest
    for penalty in np.unique(penalties)[::-1].tolist():
        count = max(1, round(np.log(penalty / last) / np.log(stride)))
        yield from ((last * (penalty / last) ** (i / count), False) for i in range(1, count))
        yield penalty, True
        last = min(penalty, largest)
