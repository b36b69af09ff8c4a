"""Rules that pick one candidate from its inner scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.errors import InputError, suggest

TIE = 1e-12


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

    description = "the one with the best score"

    def __call__(self, inner: InnerScores) -> int:
        return _first_lowest(inner.losses)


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

    description = "the simplest within one standard error of the best"

    def __call__(self, inner: InnerScores) -> int:
        losses, weights = inner.losses, inner.fold_weights
        best = _first_lowest(losses)
        scores = inner.fold_scores[best]
        variance = np.average((scores - np.average(scores, weights=weights)) ** 2, weights=weights)
        limit = losses[best] + np.sqrt(variance / (len(scores) - 1))
        near = np.flatnonzero(losses <= limit + TIE * abs(limit))
        simplest = near[self._simplest([inner.params[i] for i in near.tolist()])]
        return int(simplest[_first_lowest(losses[simplest])])

    def _simplest(self, candidates: Sequence[Mapping[str, Any]]) -> list[int]:
        left = list(range(len(candidates)))
        for key, pick in self._criteria():
            keys = [key(candidates[i]) for i in left]
            simplest = pick(keys)
            left = [i for i, value in zip(left, keys, strict=True) if value == simplest]
        return left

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
                f"OneSE cannot order the candidates by simplicity ({error!r}). Give a function "
                "that returns a number for each candidate's parameters."
            ) from error

    def _check_ends(self, candidates: Sequence[Mapping[str, Any]]) -> None:
        ends = self.simplicity
        stated = isinstance(ends, Mapping) and ends
        if not (stated and all(end in ("high", "low") for end in stated.values())):
            raise InputError(
                "OneSE must be told which end of a parameter is simple, 'high' or 'low', as in "
                f"{{'alpha': 'high'}}; received {ends!r:.60}."
            )
        tuned = {name for params in candidates for name in params}
        for name in stated:
            if name not in tuned:
                raise InputError(
                    f"OneSE names {name!r}, which is not tuned. {suggest(name, tuned)}"
                )
            if any(name not in p or isinstance(p[name], str) for p in candidates):
                raise InputError(
                    f"OneSE names {name!r}, for which some candidates have no number. Give a "
                    "function that returns a number for each candidate's parameters."
                )


def _first_lowest(losses: Array) -> int:
    lowest = losses.min()
    return int(np.argmax(losses <= lowest + TIE * abs(lowest)))
