"""Every kernel of a grid from one matrix of inner products."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.interface import Declined, Setting
from dnest.sweeps.solvers.products import compact

# The products and one kernel are held at once: 1 GiB together.
MOST_CELLS = 2**26
# Distances from inner products lose as many digits as the offset outweighs the spread.
_MOST_OFFSET = 1e4


class Kernel(NamedTuple):
    name: str
    gamma: float = 0.0
    degree: float = 0.0
    coef0: float = 0.0

    @classmethod
    def of(cls, name: str, gamma: float, degree: float, coef0: float) -> "Kernel":
        """Without the parameters that this kernel ignores, so that equal kernels compare equal."""
        if name in ("linear", "precomputed"):
            return cls(name)
        if name == "rbf":
            return cls(name, gamma)
        return cls(name, gamma, degree * (name != "sigmoid"), coef0)


class Kernels:
    """Between any rows and the training rows, for the kernels of some settings."""

    def __init__(self, X: Array, settings: Sequence[Setting], gammas: Mapping[Any, float]) -> None:
        """`gammas` has the numbers for which values such as "scale" stand."""
        self.members: dict[Kernel, list[int]] = {}
        for position, s in enumerate(settings):
            gamma = gammas.get(s["gamma"], s["gamma"])
            kernel = Kernel.of(s["kernel"], gamma, s["degree"], s["coef0"])
            self.members.setdefault(kernel, []).append(position)
        self.precomputed = settings[0]["kernel"] == "precomputed"
        if not self.precomputed:
            self.X = _exact(X)
            self.norms = _norms(self.X)
            mean = X.mean(axis=0, dtype=float)
            if self.norms.mean() > _MOST_OFFSET * (self.norms.mean() - mean @ mean):
                raise Declined("X has a large offset")

    def each(self, X: Array, *, training: bool = False) -> Iterator[tuple[list[int], Array]]:
        """The settings that share a kernel, and its matrix, which the next one overwrites."""
        if self.precomputed:
            yield from (
                (members, np.array(X, dtype=float, order="C")) for members in self.members.values()
            )
            return
        if len(X) * len(self.X) > MOST_CELLS:
            raise Declined("the kernel matrix would be too large")
        X = self.X if training else _exact(X)
        products = (X @ self.X.T).astype(float, copy=False)
        matrix, is_distance = np.empty_like(products), False
        # RBF kernels come last, because their distances overwrite the products.
        for kernel in sorted(self.members, key=lambda kernel: kernel.name == "rbf"):
            if kernel.name == "rbf" and not is_distance:
                is_distance = True
                _to_distances(products, _norms(X), self.norms, training)
            yield self.members[kernel], _evaluate(kernel, products, matrix)


def _exact(X: Array) -> Array:
    return compact(X.astype(float, copy=False) if X.dtype == np.float32 else X)


def _norms(X: Array) -> Array:
    return np.einsum("ij,ij->i", X, X).astype(float)


def _to_distances(products: Array, left: Array, right: Array, training: bool) -> None:
    products *= -2
    products += left[:, None]
    products += right
    np.maximum(products, 0, out=products)
    if training:
        np.fill_diagonal(products, 0)


def _evaluate(kernel: Kernel, base: Array, out: Array) -> Any:
    if kernel.name == "linear":
        return np.positive(base, out=out)
    if kernel.name == "rbf":
        return np.exp(np.multiply(base, -kernel.gamma, out=out), out=out)
    np.multiply(base, kernel.gamma, out=out)
    out += kernel.coef0
    return (
        np.tanh(out, out=out) if kernel.name == "sigmoid" else np.power(out, kernel.degree, out=out)
    )
