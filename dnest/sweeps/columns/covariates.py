"""Unpenalized columns, replaced by uncorrelated ones so that they may be constant or collinear."""

import numpy as np

from dnest.data.rows import Array

# Of a column's variance. If other columns explain all but this share, the rest is rounding.
NEGLIGIBLE = 1e-11


def whitening(gram: Array) -> Array:
    """T such that TᵀGT = I, with a column for each independent direction of the Gram matrix G.

    A constant column gets a row of zeros. Collinear columns share their coefficient.
    """
    spread = np.sqrt(gram.diagonal())
    inverse = 1 / np.where(spread > 0, spread, np.inf)
    values, vectors = np.linalg.eigh(gram * np.outer(inverse, inverse))
    real = values > NEGLIGIBLE
    return inverse[:, None] * vectors[:, real] / np.sqrt(values[real])


def orthonormal(centred: Array, shares: Array) -> Array:
    """`whitening` of these columns under weights. A second round removes the first's rounding."""
    transform = np.eye(centred.shape[1])
    for _ in range(2):
        basis = centred @ transform
        transform = transform @ whitening((basis.T * shares) @ basis)
    return transform
