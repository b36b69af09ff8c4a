"""The path of least squares, from the cross-products of all columns in place of the rows."""

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.solvers.path.quadratics import HessianMatrix
from dnest.sweeps.solvers.path.solver import violations

_MOST_STEPS = 10


class GramPath:
    """As `Path`, for the loss ½‖y − Xw‖². `gram`, `Xy` and `yy` are XᵀX, Xᵀy and yᵀy."""

    def __init__(self, gram: Array, Xy: Array, yy: float) -> None:
        self.gram, self.Xy, self.yy = gram, np.ascontiguousarray(Xy), yy
        self.hessian, self.norms = HessianMatrix(gram), np.sqrt(gram.diagonal().clip(min=0))
        self.w, self.gradient = np.zeros(len(Xy)), -self.Xy

    @property
    def coefs(self) -> Array:
        return self.w[None]

    def solve(self, l1: Array, l2: Array, tol: float) -> bool:
        for _ in range(_MOST_STEPS):
            squares = max(self.yy + self.w @ (self.gradient - self.Xy), 1e-10 * self.yy)
            goal = tol * np.sqrt(squares) * self.norms
            if (violations(self.w, self.gradient, l1, l2) <= goal).all():
                return True
            self.w = self.hessian.minimize(self.w, self.gradient, l1, l2, goal / 4)
            self.gradient = np.dot(self.gram, self.w) - self.Xy
        return False
