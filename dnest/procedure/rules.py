"""Rules that pick one candidate from its inner scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.errors import Arg, InputError, suggest

TIE = 1e-12
ONE_SE = Arg("dnest.OneSE", "OneSE")


@dataclass(frozen=True, eq=False)
class InnerScores:
    """What a rule sees: the candidates that have a score in every inner fold, in grid order.

    Attributes
    ----------
    params : list of dict
    scores : array of shape (n_candidates,)
        Combined over the inner folds, with the metric's own sign.
    fold_scores : array of shape (n_candidates, n_folds)
    fold_weights : array of shape (n_folds,)
    greater_is_better : bool
    """

    params: Sequence[Mapping[str, Any]]
    scores: Array
    fold_scores: Array
    fold_weights: Array
    greater_is_better: bool

    @property
    def losses(self) -> Array:
        """The scores, signed so that lower is better."""
        return -self.scores if self.greater_is_better else self.scores

    def __len__(self) -> int:
        return len(self.scores)


Rule = Callable[[InnerScores], int]


@dataclass(frozen=True)
class Best:
    """The best combined score. Scores within 1e-12, relatively, tie, and the first wins."""

    def __call__(self, inner: InnerScores) -> int:
        return _first_lowest(inner.losses)

    def open_choices(
        self, inner: InnerScores, margins: Array, fold_margins: Array
    ) -> tuple[Array, Array]:
        """Given errors up to the margins: the possible winners, and the candidates to recheck."""
        contenders = _could_be_lowest(inner.losses, margins)
        return contenders, contenders


@dataclass(frozen=True)
class OneSE:
    """The simplest candidate within one standard error of the best.

    Parameters
    ----------
    simplicity : dict or callable
        Which end of each parameter is simple, earlier entries first, as in
        ``{"alpha": "high", "max_depth": "low"}``; None counts as the highest value. Or a function
        of a candidate's parameters whose lowest result is the simplest.
    """

    simplicity: Mapping[str, str] | Callable[[Mapping[str, Any]], Any]

    def __call__(self, inner: InnerScores) -> int:
        losses = inner.losses
        best = _first_lowest(losses)
        limit = losses[best] + _standard_error(inner.fold_scores[best], inner.fold_weights)
        near = np.flatnonzero(at_most(losses, limit))
        simplest = self._simplest(inner.params, near)
        return int(simplest[_first_lowest(losses[simplest])])

    def open_choices(
        self, inner: InnerScores, margins: Array, fold_margins: Array
    ) -> tuple[Array, Array]:
        """As `Best.open_choices`. The best score and its standard error set a limit for all."""
        losses, weights = inner.losses, inner.fold_weights
        best = _could_be_lowest(losses, margins)
        errors = np.array([_standard_error(inner.fold_scores[b], weights) for b in best])
        squares = np.average(fold_margins[best] ** 2, axis=1, weights=weights)
        slack = np.sqrt(squares / (len(weights) - 1))
        lowest = (losses - margins).min() + np.maximum(errors - slack, 0).min()
        highest = (losses + margins).min() + (errors + slack).max()
        left, winners = np.flatnonzero(at_most(losses - margins, highest)), []
        while left.size:  # from the simplest on, until one is sure to be within the limit
            simplest = self._simplest(inner.params, left)
            winners += simplest[_could_be_lowest(losses[simplest], margins[simplest])].tolist()
            if at_most((losses + margins)[simplest].min(), lowest):
                break
            left = np.setdiff1d(left, simplest)
        return np.array(winners), np.union1d(winners, best)

    def _simplest(self, candidates: Sequence[Mapping[str, Any]], among: Array) -> Array:
        left = among.tolist()
        for key, pick in self._criteria():
            keys = [key(candidates[i]) for i in left]
            simplest = pick(keys)
            left = [i for i, value in zip(left, keys, strict=True) if value == simplest]
        return np.array(left)

    def _criteria(self) -> list[tuple[Any, Any]]:
        if callable(self.simplicity):
            return [(self.simplicity, min)]
        return [
            (
                lambda p, name=name: np.inf if p[name] is None else p[name],
                max if end == "high" else min,
            )
            for name, end in self.simplicity.items()
        ]

    def check(self, candidates: Sequence[Mapping[str, Any]]) -> None:
        if not callable(self.simplicity):
            self._check_ends(candidates)
        try:
            for key, pick in self._criteria():
                pick(map(key, candidates))
        except (TypeError, KeyError, ValueError) as error:
            raise InputError(
                ONE_SE,
                f" cannot order the candidates by simplicity ({error!r}). Give a function that "
                "returns a number for each candidate's parameters.",
            ) from error

    def _check_ends(self, candidates: Sequence[Mapping[str, Any]]) -> None:
        ends = self.simplicity
        stated = isinstance(ends, Mapping) and ends
        if not (stated and all(end in ("high", "low") for end in stated.values())):
            raise InputError(
                ONE_SE,
                " must be told which end of a parameter is simple, 'high' or 'low', as in "
                f"{{'alpha': 'high'}}; received {ends!r:.60}.",
            )
        tuned = {name for params in candidates for name in params}
        for name in stated:
            if name not in tuned:
                raise InputError(
                    ONE_SE,
                    f" names {name!r}, which is not tuned. {suggest(name, tuned)}",
                )
            if any(name not in p or isinstance(p[name], str) for p in candidates):
                raise InputError(
                    ONE_SE,
                    f" names {name!r}, for which some candidates have no number. Give a function "
                    "that returns a number for each candidate's parameters.",
                )


def name_of(rule: Rule) -> str | None:
    """The name of a built-in rule. A user's rule has its `description`, or None."""
    built_in = "best" if isinstance(rule, Best) else "one_se" if isinstance(rule, OneSE) else None
    return getattr(rule, "description", built_in)


def at_most(losses: Array, limit: float) -> Array:
    """Which losses are below the limit, or tie with it."""
    return losses <= limit + TIE * abs(limit)


def _first_lowest(losses: Array) -> int:
    return int(np.argmax(at_most(losses, losses.min())))


def _could_be_lowest(losses: Array, margins: Array) -> Array:
    contenders = np.flatnonzero(at_most(losses - margins, (losses + margins).min()))
    return contenders if margins[contenders].any() else contenders[:1]


def _standard_error(scores: Array, weights: Array) -> float:
    variance = np.average((scores - np.average(scores, weights=weights)) ** 2, weights=weights)
    return float(np.sqrt(variance / (len(scores) - 1)))
