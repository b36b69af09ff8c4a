"""The coefficients that the solver moves, and the watch on all the others."""

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.model_matrix import ModelMatrix
from dnest.sweeps.solvers.path.quadratics import Group

_LEAST_GROWTH = 48
_FEW = 1 / 16  # of the columns: more are not worth reading apart from the rest


class WorkingSet:
    """`members` are positions in the flattened coefficients, in the order in which they joined.

    The leading columns always belong. `norms` are the roots of the columns' weighted mean squares,
    and `inverse_roots` turn the rows' slopes into residuals of the same measure.
    """

    def __init__(self, X: ModelMatrix, n_outputs: int, norms: Array, inverse_roots: Array) -> None:
        self.X, self.norms, self.inverse_roots = X, norms, inverse_roots
        self.outside = np.tile(norms > 0, (n_outputs, 1))
        self._hold(np.flatnonzero(np.tile(np.arange(len(norms)) < X.n_leading, n_outputs)))

    def add(self, new: Array) -> None:
        self._hold(np.concatenate([self.members, new[self.outside.flat[new]]]))

    def keep(self, kept: Array) -> None:
        self.outside.flat[self.members[~kept]] = True
        self._hold(self.members[kept])

    def _hold(self, members: Array) -> None:
        self.members, self.outside.flat[members] = members, False
        outputs, self.columns = np.divmod(members, len(self.norms))
        places = (np.flatnonzero(outputs == k) for k in range(len(self.outside)))
        self.groups = [Group(at, self.columns[at]) for at in places]

    def spread(self, w: Array) -> Array:
        coefs = np.zeros(self.outside.shape)
        coefs.flat[self.members] = w
        return coefs

    def scores(self, w: Array) -> Array:
        scores = [self.X.scores(w[None, group.places], group.columns) for group in self.groups]
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def gradient(self, slopes: Array) -> Array:
        gradient = np.empty(len(self.members))
        for k, group in enumerate(self.groups):
            gradient[group.places] = self.X.products(slopes[k : k + 1], group.columns)[0]
        return gradient

    def measure(self, slopes: Array) -> None:
        """A pass over all columns."""
        self.reference_slopes, self.reference = slopes, self.X.products(slopes)

    def excess(self, slopes: Array, l1: Array, allowed: float) -> Array:
        """Positive for the outsiders whose gradient passes l1 by over `allowed` times their norm.

        By the Cauchy-Schwarz inequality, a gradient has changed since the last full pass by at
        most the column's norm times that of the change in the residual. That clears most columns.
        """
        if not self.outside.any():
            return np.zeros(self.outside.shape)
        limit = l1 + allowed * self.norms
        drift = np.linalg.norm((slopes - self.reference_slopes) * self.inverse_roots, axis=1)
        excess = abs(self.reference) - limit
        doubtful = np.flatnonzero(((excess > -drift[:, None] * self.norms) & self.outside).any(0))
        if len(doubtful) > _FEW * len(self.norms):
            self.measure(slopes)
            return abs(self.reference) - limit
        if doubtful.size:
            excess[:, doubtful] = abs(self.X.products(slopes, doubtful)) - limit[doubtful]
        return excess

    def strongest(self, excess: Array, w: Array) -> Array:
        """The outsiders with a positive excess, but no more than would double the support."""
        new = np.flatnonzero((excess > 0) & self.outside)
        if len(new) > (most := max(_LEAST_GROWTH, int(np.count_nonzero(w)))):
            new = np.sort(new[np.argsort(-excess.flat[new], kind="stable")[:most]])
        return new
