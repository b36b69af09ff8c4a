"""The losses of generalized linear models, with their slopes and curvatures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from dnest.data.rows import Array
from dnest.sweeps.interface import Declined

# From linear scores of shape (outputs, rows): the mean loss, and its slope and curvature in each.
Loss = Callable[[Array], tuple[float, Array, Callable[[], Array]]]


@dataclass(frozen=True, eq=False)
class Likelihood:
    loss: Loss
    intercepts: Array  # of the model without features
    classes: Array | None = None


def logistic(classes: Array, codes: Array, shares: Array) -> Likelihood:
    """`shares` are the weights of the rows, which add up to 1."""
    if not (priors := np.bincount(codes, shares)).all():
        raise Declined("a class has no weight")
    logs = np.log(priors)
    if len(classes) == 2:
        return Likelihood(_binomial(codes, shares), np.diff(logs), classes)
    return Likelihood(_multinomial(codes, shares), logs - logs.mean(), classes)


def tweedie(y: Array, shares: Array, power: float) -> Likelihood:
    """With the log link, for powers from 1 (Poisson) to 2 (Gamma)."""
    if y.min() < 0 or (power == 2 and y.min() == 0) or y @ shares == 0:
        raise Declined("y is outside the range of the distribution")
    return Likelihood(_tweedie(y, shares, power), np.log([y @ shares]))


def _binomial(codes: Array, shares: Array) -> Loss:
    signs = 1.0 - 2 * codes
    signed_shares = signs * shares

    def loss(scores: Array) -> Any:
        against = signs * scores
        wrong = expit(against)
        losses = np.maximum(against, 0) - np.log(np.maximum(wrong, 1 - wrong))
        return losses[0] @ shares, wrong * signed_shares, lambda: wrong * (1 - wrong) * shares

    return loss


def _multinomial(codes: Array, shares: Array) -> Loss:
    actual = codes, np.arange(len(codes))

    def loss(scores: Array) -> Any:
        scores = scores - scores.max(axis=0)
        chances = np.exp(scores)
        totals = chances.sum(axis=0)
        chances /= totals
        slopes = chances * shares
        slopes[actual] -= shares
        return (
            (np.log(totals) - scores[actual]) @ shares,
            slopes,
            lambda: chances * (1 - chances) * shares,
        )

    return loss


def _tweedie(y: Array, shares: Array, power: float) -> Loss:
    def term(weights: Array, exponent: float, scores: Array) -> tuple[Array, float]:
        """weights·μ^exponent, and its integral over log μ."""
        if exponent == 0:
            return weights[None], scores[0] @ weights
        values = np.exp(exponent * scores) * weights
        return values, values.sum() / exponent

    weighted_y = shares * y

    def loss(scores: Array) -> Any:
        rising, gained = term(shares, 2 - power, scores)
        falling, lost = term(weighted_y, 1 - power, scores)
        return gained - lost, rising - falling, lambda: (2 - power) * rising + (power - 1) * falling

    return loss
