"""How far from the elastic net's solutions scikit-learn's coordinate descent is likely to stop.

It starts from zero, and stops at a duality gap of `tol` or after `max_iter` passes. On wide or
collinear data it can need far more than those, and no cheap property of the data tells when. So it
is tried at a few penalties.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sklearn
from sklearn.linear_model import enet_path

from dnest.data.rows import Array
from dnest.process_state import collected_warnings

_TRIAL_STRIDE = 3  # the factor between the penalties at which a cold start is tried


class StoppedFit(NamedTuple):
    coefs: Array  # of the features
    n_passes: int
    gap: float
    converged: bool


def gap_errors(coefs: Array, l1s: Array, largest: float, gap: float) -> Array:
    """A share of what a duality gap leaves open: the solutions of the penalties round each one.

    Mostly the descent goes on well past that, since it also waits for its steps to be small.

    `coefs` has a row for each of the falling `l1s`, and `largest` leaves no feature.
    """
    errors, before, older = np.zeros(coefs.shape), largest, 0.0
    for i in np.flatnonzero(coefs.any(axis=1) & (l1s < largest)):
        slope = (coefs[i] - older) / (before - l1s[i])
        reach = min(gap / np.abs(coefs[i]).sum(), l1s[i])
        # Over a long stretch the path turns, and its latest slope understates the change.
        reach *= min(0.1 + 20 * reach / l1s[i], 5)
        errors[i] = slope * min(reach, largest - l1s[i])  # at worst, it stays at zero
        before, older = l1s[i], coefs[i]
    return errors


def trials(l1s: Array, reach: float) -> Iterator[tuple[int, slice]]:
    """Where to try a cold start, and the penalties that each trial stands for, weakest first.

    Those are up to `reach` times weaker, where the error is taken to grow with the square.
    """
    stop = len(l1s)
    while stop:
        trial, start = np.searchsorted(-l1s, -l1s[stop - 1] * np.array([reach, _TRIAL_STRIDE]))
        yield int(trial), slice(start, stop)
        stop = start


def descend_on_gram(
    gram: Array, Xy: Array, yy: float, l1: float, l2: float, tol: float, passes: int
) -> StoppedFit:
    """scikit-learn's coordinate descent from zero, in the precision of `gram`."""
    # With the Gram matrix given, X is read only for its shape and y only for its norm.
    with collected_warnings(), sklearn.config_context(skip_parameter_validation=True):
        _, coefs, gaps, n_passes = enet_path(
            np.empty((1, len(Xy)), gram.dtype),
            np.array([yy**0.5], gram.dtype),
            l1_ratio=l1 / (l1 + l2),
            alphas=[l1 + l2],
            precompute=gram,
            Xy=Xy.astype(gram.dtype),
            check_input=False,
            max_iter=passes,
            tol=tol,
            return_n_iter=True,
        )
    return StoppedFit(coefs[:, 0], n_passes[0], float(gaps[0]), gaps[0] <= tol * yy)
