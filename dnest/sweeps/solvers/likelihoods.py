"""The losses of generalized linear models, with their slopes and curvatures.

The solvers know a likelihood only as a function of all rows' linear scores. A new one, such as
Cox's, is one more function here.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dnest.data.rows import Array
from dnest.sweeps.interface import Declined


@dataclass(frozen=True, eq=False)
class Curvature:
    """Second derivatives in each row's scores. Both arrays have the shape (outputs, rows).

    What one class gains the others lose: between two, it is minus the product of their `coupling`.
    """

    own: Array
    coupling: Array | None = None

    def between(self, k: int, m: int) -> Array:
        if k == m or self.coupling is None:
            return self.own[k] * (k == m)
        return -self.coupling[k] * self.coupling[m]

    def times(self, scores: Array) -> Array:
        if self.coupling is None:
            return self.own * scores
        coupled = self.coupling * scores
        return self.own * scores - self.coupling * (coupled.sum(axis=0) - coupled)

    def at_least(self, least: Array) -> "Curvature":
        return replace(self, own=self.own + least)


class Point(NamedTuple):
    """The mean loss at some linear scores, of shape (outputs, rows), and its slope in each."""

    value: float
    slopes: Array
    curvature: Callable[[], Curvature]


Loss = Callable[[Array], Point]


@dataclass(frozen=True, eq=False)
class Likelihood:
    loss: Loss
    shares: Array  # the weights of the rows, which add up to 1
    intercepts: Array  # of the model without features or offsets
    classes: Array | None = None
    is_quadratic: bool = False
    offsets: Array | None = None  # added to each row's score

    def at(self, scores: Array) -> Point:
        return self.loss(scores if self.offsets is None else scores + self.offsets)


def gaussian(y: Array, shares: Array) -> Likelihood:
    def loss(scores: Array) -> Point:
        residuals = scores - y
        slopes = residuals * shares
        return Point(np.vdot(slopes, residuals) / 2, slopes, lambda: Curvature(shares[None]))

    return Likelihood(loss, shares, np.array([y @ shares]), is_quadratic=True)


def logistic(classes: Array, codes: Array, shares: Array) -> Likelihood:
    if not (priors := np.bincount(codes, shares)).all():
        raise Declined("a class has no weight")
    logs = np.log(priors)
    if len(classes) == 2:
        return Likelihood(_binomial(codes, shares), shares, np.diff(logs), classes)
    return Likelihood(_multinomial(codes, shares), shares, logs - logs.mean(), classes)


def tweedie(y: Array, shares: Array, power: float) -> Likelihood:
    """With the log link, for powers from 1 (Poisson) to 2 (Gamma)."""
    if y.min() < 0 or (power == 2 and y.min() == 0) or y @ shares == 0:
        raise Declined("y is outside the range of the distribution")
    return Likelihood(_tweedie(y, shares, power), shares, np.log([y @ shares]))


def step_lengths() -> Iterator[float]:
    return (0.5**halvings for halvings in range(40))


def sufficient(before: float, after: float, promised: float) -> bool:
    """Whether a step kept a share of the change in the objective that its slope promised."""
    return after <= before + 1e-4 * promised + 1e-14 * max(abs(before), 1)


def _binomial(codes: Array, shares: Array) -> Loss:
    signs = 1.0 - 2 * codes
    signed_shares = signs * shares

    def loss(scores: Array) -> Point:
        against = signs * scores
        wrong = expit(against)
        losses = np.maximum(against, 0) - np.log(np.maximum(wrong, 1 - wrong))
        return Point(
            losses[0] @ shares,
            wrong * signed_shares,
            lambda: Curvature(wrong * (1 - wrong) * shares),
        )

    return loss


def _multinomial(codes: Array, shares: Array) -> Loss:
    actual = codes, np.arange(len(codes))

    def loss(scores: Array) -> Point:
        scores = scores - scores.max(axis=0)
        chances = np.exp(scores)
        totals = chances.sum(axis=0)
        chances /= totals
        slopes = chances * shares
        slopes[actual] -= shares
        return Point(
            (np.log(totals) - scores[actual]) @ shares,
            slopes,
            lambda: Curvature(chances * (1 - chances) * shares, chances * np.sqrt(shares)),
        )

    return loss


def _tweedie(y: Array, shares: Array, power: float) -> Loss:
    def term(weights: Array, exponent: float, scores: Array) -> tuple[Array, float]:
        """weights·μ^exponent, and its integral over log μ."""
        if exponent == 0:
            return weights[None], scores[0] @ weights
        values = np.exp(scores if exponent == 1 else exponent * scores)
        values *= weights
        return values, values.sum() / exponent

    weighted_y = shares * y

    def loss(scores: Array) -> Point:
        rising, gained = term(shares, 2 - power, scores)
        falling, lost = term(weighted_y, 1 - power, scores)
        return Point(
            gained - lost,
            rising - falling,
            lambda: Curvature((2 - power) * rising + (power - 1) * falling),
        )

    return loss
