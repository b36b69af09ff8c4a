"""A GWAS with covariates: on all training rows, and again without each of their parts.

One pass gives each part's sums, and every GWAS adds up those of its own parts. A missing call
counts as the mean.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types
from scipy.special import stdtr, stdtrit

from dnest.data.rows import Array
from dnest.sweeps.clumping.logistic import Regressions
from dnest.sweeps.clumping.null_model import CovariateFit
from dnest.sweeps.clumping.quads import centred, quads_of
from dnest.sweeps.columns.covariates import whitening
from dnest.sweeps.compiling import VECTOR, kernel, read_only
from dnest.sweeps.packed.counts import BYTES

_TILE = 1024  # people whose columns stay in the cache, and are summed in single precision
_LANES = 32  # a part is padded to a multiple of this, for vector instructions
_LEAST_LEFT = 1e-4  # of a marker's variance after the covariates; less is rounding
_TOLERANCE = 2e-4  # of a last Newton step, which leaves about its square


@dataclass(frozen=True, eq=False)
class Gwas:
    """Effects per allele, and their squared t statistics. Both are 0 where there is no test."""

    effects: Array
    statistics: Array
    degrees: float  # of freedom; infinite for a logistic model

    @property
    def p_values(self) -> Array:
        return 2 * stdtr(self.degrees, -np.sqrt(self.statistics))

    def needed_for(self, p_values: Array) -> Array:
        """The least statistics that reach these p-values."""
        return np.maximum(stdtrit(self.degrees, p_values / 2) ** 2, np.finfo(float).tiny)


def associate(X: Any, markers: Array, means: Array, null: CovariateFit) -> tuple[list[Gwas], Array]:
    """The GWAS of all rows and then one without each part; and each marker regressed on the basis.

    For a logistic model the first has maximum likelihood effects and Wald tests. The others, and
    a marker that separates the classes, have score tests and the effects of one Newton step.
    """
    sums = _sums_by_part(X, markers, means, null).transpose(1, 2, 0)
    sizes = np.array([len(part) for part in null.parts])
    members = np.vstack([np.ones(len(sizes)), 1 - np.eye(len(sizes))])
    totals = (np.tensordot(members, of_parts, 1) for of_parts in (sums, null.grams, sizes))
    found = [_test(own, gram, n, null.logistic) for own, gram, n in zip(*totals, strict=True)]
    explained = sums[:, :-2].sum(axis=0).T @ null.inverse_information
    if null.logistic:
        _maximize_likelihoods(X, markers, means, null, found[0], explained)
    return found, explained


def _test(sums: Array, gram: Array, n: float, logistic: bool) -> Gwas:
    """By least squares, which for a logistic model is weighted by the null model's variances."""
    white = whitening(gram[:-1, :-1]).T
    of_markers, of_trait = white @ sums[:-2], white @ gram[:-1, -1]
    xx = sums[-1] - np.einsum("ij,ij->j", of_markers, of_markers)
    xy = sums[-2] - of_trait @ of_markers
    degrees = np.inf if logistic else n - len(white) - 1
    testable = (xx > _LEAST_LEFT * sums[-1]) & (degrees > 0)
    effects = xy / np.where(testable, xx, np.inf)
    statistics = effects * xy
    if not logistic:
        left = gram[-1, -1] - of_trait @ of_trait - statistics
        statistics *= max(degrees, 0) / np.maximum(left, 1e-15 * gram[-1, -1] + 1e-300)
    return Gwas(effects, statistics, max(degrees, 1))


def _maximize_likelihoods(
    X: Any, markers: Array, means: Array, null: CovariateFit, gwas: Gwas, explained: Array
) -> None:
    """Update `gwas`. `explained` has each marker's coefficients on the null model's basis."""
    regressions = Regressions.on(null.basis, null.y, np.float32)
    slopes = gwas.effects.clip(-1, 1)[:, None]
    start = np.hstack([null.coefficients - slopes * explained, slopes])
    testable = gwas.statistics > 0
    for at, quads in quads_of(X, markers, X.rows):
        counts = np.empty((len(at), len(X)), np.float32)
        _decode(quads, means[at], counts)
        found, variances = regressions.fit(counts, start[at], _TOLERANCE)
        finite = np.isfinite(variances) & testable[at]
        gwas.effects[at[finite]] = found[finite, -1]
        gwas.statistics[at[finite]] = found[finite, -1] ** 2 / variances[finite]


def _sums_by_part(X: Any, markers: Array, means: Array, null: CovariateFit) -> Array:
    """Shape (markers, parts, sums): products with the basis and the residuals, and squares."""
    padded = [np.append(part, np.full(-len(part) % _LANES, -1)) for part in null.parts]
    people, ends = np.concatenate(padded), np.cumsum([0, *map(len, padded)])
    tiles = [
        (part, start, min(start + _TILE, ends[part + 1]))
        for part in range(len(padded))
        for start in range(ends[part], ends[part + 1], _TILE)
    ]
    k = null.basis.shape[1] + 1
    weights = (null.variances[people] * (people >= 0)).astype(np.float32)
    columns = np.zeros((k + k % 2, len(people)), np.float32)
    columns[: k - 1] = null.basis[people].T * weights
    columns[k - 1] = null.residuals[people] * (people >= 0)
    sums, spans = np.empty((len(markers), len(padded), k + 1)), np.array(tiles, np.uint64)
    for at, quads in quads_of(X, markers, X.rows[people]):
        found = np.zeros((len(at), len(padded), k + 1))
        _add_products(quads, means[at], spans, columns, weights, found)
        sums[at] = found
    return sums


@kernel(BYTES, VECTOR, types.float32[:, ::1])
def _decode(quads: Array, means: Array, out: Array) -> None:
    for j in range(len(out)):
        quad, m, mean = quads[j // 4], j % 4, np.float32(means[j])
        for i in range(len(quad)):
            out[j, i] = centred(quad[i], m, mean)


@kernel(
    BYTES,
    VECTOR,
    read_only(types.uint64, 2),
    read_only(types.float32, 2),
    read_only(types.float32),
    types.float64[:, :, ::1],
)
def _add_products(
    quads: Array, means: Array, tiles: Array, columns: Array, weights: Array, out: Array
) -> None:
    """Four markers meet two columns at a time, so that the eight sums stay in registers."""
    x = np.empty((4, _TILE), np.float32)
    for part, start, stop in tiles:
        n, last = stop - start, out.shape[2] - 1
        for q in range(len(quads)):
            j = 4 * q
            for m in range(4):
                mean, squares = np.float32(means[j + m]), np.float32(0)
                for i in range(n):
                    x[m, i] = value = centred(quads[q, start + i], m, mean)
                    squares += value * value * weights[start + i]
                out[j + m, part, last] += squares
            for c in range(0, len(columns), 2):
                a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = np.float32(0)
                for i in range(n):
                    a, b = columns[c, start + i], columns[c + 1, start + i]
                    a0, b0 = a0 + a * x[0, i], b0 + b * x[0, i]
                    a1, b1 = a1 + a * x[1, i], b1 + b * x[1, i]
                    a2, b2 = a2 + a * x[2, i], b2 + b * x[2, i]
                    a3, b3 = a3 + a * x[3, i], b3 + b * x[3, i]
                for m, (a, b) in enumerate(((a0, b0), (a1, b1), (a2, b2), (a3, b3))):
                    out[j + m, part, c] += a
                    out[j + m, part, c + 1] += b  # 0 for a padding column
