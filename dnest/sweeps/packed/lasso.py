"""The lasso and the elastic net on more markers than memory holds.

The path solver gets the markers that are likeliest to enter, and solves a few penalties on them.
One pass over the files then checks all markers for all those penalties. The solutions before the
first that fails are kept (Qian and others, 2020).

Every fit walks the same ladder of penalties, and nothing done for a rung depends on those below it.
So a fit for one penalty and a sweep of many make the same steps, and agree at any tolerance.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.model_matrix import ModelMatrix
from dnest.sweeps.packed.overfitting import estimated_risk
from dnest.sweeps.packed.problem import MarkerProblem
from dnest.sweeps.relative.from_rows import NullModel
from dnest.sweeps.solvers.path.solver import Path

_PER_PASS = 4
_MARGIN = 0.7  # a marker is loaded if its gradient is this near to a penalty, and there is room
_CROWDED = 1 / 5  # of the loaded markers: once more have entered, others are bound to be missed
_LOADED_BYTES = 2**29
_LEAST_LOADED = 1000
_MOST_IN_MATRIX = 64  # beyond this, coordinate descent on packed bytes costs less than a Hessian


@dataclass(frozen=True, eq=False)
class Rung:
    """A solution. `pulls` are the sizes of all markers' gradients, in the units of the penalty."""

    penalty: float
    coefs: Array
    pulls: Array
    least_deviance: float = np.inf  # the best that the path has promised so far
    is_last: bool = False
    converged: bool = True


class ScreenedPath:
    """Penalties are in standard errors of a marker's gradient under the null model.

    If it `stops`, overfitting ends the path.
    """

    def __init__(
        self,
        problem: MarkerProblem,
        null: NullModel,
        ladder: Sequence[float],
        ratio: float,
        tol: float,
        stops: bool,
    ) -> None:
        self.problem, self.null, self.ladder = problem, null, ladder
        self.ratio, self.tol, self.stops = ratio, tol, stops
        self.r, self.unit = len(problem.leading), float(np.linalg.norm(null.point.slopes))

    def solutions(self, penalties: Array) -> Iterator[tuple[float, Rung]]:
        """For each distinct penalty. One between two rungs is a side step from the upper one."""
        pulls = abs(self.null.gradient[0, self.r :]) / (self.unit or 1)
        rung = Rung(np.inf, self.null.coefs[0], pulls, is_last=not pulls.any())
        below = self._walk(rung, self.ladder, min(penalties))
        for penalty in sorted(set(penalties), reverse=True):
            while not rung.is_last and any(
                penalty <= other < rung.penalty for other in self.ladder
            ):
                rung = next(below)
            is_served = rung.is_last or rung.penalty == penalty
            yield penalty, rung if is_served else next(self._walk(rung, [penalty], penalty))

    def _walk(self, start: Rung, penalties: Sequence[float], least: float) -> Iterator[Rung]:
        """Solutions that hold for all markers, for the penalties down to `least`."""
        while ahead := [penalty for penalty in penalties if penalty < start.penalty][:_PER_PASS]:
            loaded, tried = self._likeliest(start, ahead[-1]), [z for z in ahead if z >= least]
            rungs, slopes = zip(*self._solve(start, loaded, tried), strict=True)
            # Always as many vectors, so that rounding does not depend on how many are wanted.
            vectors = np.pad(np.vstack(slopes), [(0, _PER_PASS - len(slopes)), (0, 0)])
            gradients = self.problem.columns.products(vectors)
            for rung, pulls in zip(rungs, abs(gradients) / self.unit, strict=False):
                if np.delete(pulls, loaded).max(initial=0) > rung.penalty + self._slack(
                    rung.penalty
                ):
                    start = replace(start, coefs=rung.coefs, pulls=pulls)
                    break
                yield (start := replace(rung, pulls=pulls))

    def _slack(self, penalty: float) -> float:
        """How far a marker may be from optimal."""
        return self.tol * max(penalty, 1)

    def _likeliest(self, start: Rung, penalty: float) -> Array:
        """The markers to load for the path down to this penalty."""
        pulls = np.where(start.coefs[self.r :] != 0, np.inf, start.pulls)
        room = _LOADED_BYTES * 4 // len(self.problem.data.shares)
        n_entered = np.count_nonzero(start.coefs)
        most = max(min(room, len(pulls) // 6 + 8 * n_entered), 2 * n_entered + _LEAST_LOADED)
        wanted = max(np.count_nonzero(pulls > penalty - _MARGIN), _LEAST_LOADED, len(pulls) // 64)
        return np.sort(np.argsort(-pulls, kind="stable")[: min(wanted, most)])

    def _solve(
        self, rung: Rung, loaded: Array, penalties: list[float]
    ) -> Iterator[tuple[Rung, Array]]:
        """Solutions on the loaded markers, without their own `pulls`, and the rows' slopes."""
        problem, r = self.problem, self.r
        X = ModelMatrix(problem.leading, problem.columns.loaded(loaded))
        at = np.concatenate([np.arange(r), r + loaded])
        start, squares = rung.coefs[None, at], problem.data.squares[at]
        path = Path(X, problem.likelihood, start, squares, _MOST_IN_MATRIX)
        for penalty in penalties:
            l1 = penalty * self.unit * (at >= r)
            l2 = self.null.l2[at] + l1 * (1 - self.ratio) / self.ratio
            converged = path.solve(l1, l2, self._slack(penalty) / np.sqrt(X.shape[0]))
            coefs = np.zeros(len(rung.coefs))
            coefs[at] = path.coefs[0]
            scores = path.working.scores(path.w)
            n_entered = int(np.count_nonzero(coefs[r:]))
            risk = estimated_risk(problem.likelihood, scores, n_entered, l2[-1])
            is_last = self.stops and risk.is_clearly_above(rung.least_deviance)
            least = min(risk.deviance, rung.least_deviance)
            rung = Rung(penalty, coefs, rung.pulls, least, is_last, converged)
            yield rung, path.point.slopes
            if is_last or (len(at) < len(coefs) and n_entered > _CROWDED * len(loaded)):
                return
