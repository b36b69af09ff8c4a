"""Early stopping on a part of each fit's own training rows that respects groups and time."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from dnest.data.dataset import Dataset, n_rows
from dnest.data.rows import Array
from dnest.errors import Arg, InputError
from dnest.procedure.estimators.boosters import STOPPING_PARAMS, booster_for
from dnest.procedure.estimators.estimator_types import kind
from dnest.procedure.estimators.traits import last_step, steps
from dnest.procedure.estimators.wrappers.base import Wrapper
from dnest.procedure.estimators.wrappers.row_params import unwrapped
from dnest.procedure.splits.assignment import spread_out

# The name under which the ranks of the rows' times travel in `Dataset.per_row`.
TIME = "dnest time"
_FRACTION = 0.1


@dataclass(frozen=True)
class Stopping:
    """Unless `always`, only models whose own settings ask for it stop early."""

    always: bool
    fraction: float | None
    # Whether there are groups or times, which a model's own random split would ignore.
    structured: bool
    seed: int
    prefix: str = ""  # of the boosting step

    @classmethod
    def of(cls, option: Any, *, structured: bool, seed: int) -> "Stopping | None":
        if option is None or isinstance(option, bool | np.bool_):
            return cls(bool(option), None, structured, seed) if option is None or option else None
        if not (isinstance(option, Real) and 0 < float(option) <= 0.5):
            raise InputError(
                Arg("early_stopping"),
                " must be True, False, None, or the share of rows to validate on, above 0 and at "
                f"most 0.5; received {option!r:.60}.",
            )
        return cls(True, float(option), structured, seed)

    def for_estimator(self, estimator: Any, tuned: Collection[str]) -> "Stopping | None":
        *before, (prefix, last) = steps(estimator)
        if (booster := booster_for(last)) is None:
            return None
        may_ask = booster.asks(last) or any(prefix + name in tuned for name in STOPPING_PARAMS)
        if not (self.always or (may_ask and (self.structured or not booster.splits_itself))):
            return None
        for _, step in before:
            if hasattr(step, "fit_resample"):
                raise InputError(
                    Arg("early_stopping"),
                    f" cannot follow {type(step).__name__}: resampled rows would be on both "
                    "sides of its split. Remove the sampler, or pass early_stopping=False.",
                )
        return replace(self, prefix=prefix)

    def applied(self, estimator: Any, data: Dataset, constants: Collection[str]) -> Any:
        """What to call `fit` on, so that the last step stops early inside a `Stopped`.

        `constants` are the keywords of that step's `fit` that are not per row.
        """
        name = self.prefix.removesuffix("__")
        model = estimator.get_params()[name] if name else estimator
        booster = booster_for(model)
        if not (booster and (self.always or booster.asks(model))):
            return estimator
        stopped = Stopped(model, self._validation_rows(model, data), tuple(constants))
        return estimator.set_params(**{name: stopped}) if name else stopped

    def _validation_rows(self, model: Any, data: Dataset) -> tuple[Array, Array]:
        n, groups, times = n_rows(data.X), data.per_row.get("groups"), data.per_row.get(TIME)
        own = getattr(model, "validation_fraction", None) or _FRACTION
        size = self.fraction or own  # a share, or a number of rows
        wanted = max(1, round(size * n if size < 1 else size))
        units = np.arange(n) if groups is None else pd.factorize(groups)[0]
        units = units if units.any() else np.arange(n)  # a single group can only be split by rows
        counts = np.ones(n, bool) if data.weights is None else data.weights > 0
        strata, held = _strata(model, data.y, n)[counts], np.zeros(n, bool)
        if times is None:
            rng = np.random.default_rng(self.seed)
            held[counts] = _random_units(pd.factorize(units[counts])[0], strata, wanted, rng)
        else:
            held = times >= _start_of_latest(times[counts], strata, wanted)
        learns = ~np.isin(units, units[held])
        if kind(model) == "classifier" and learns.any():
            # No library validates on a class that it has not learned, so such rows train.
            classes = _strata(model, data.y, n)
            unlearned = np.isin(units, units[~np.isin(classes, classes[learns])])
            learns, held = learns | unlearned, held & ~unlearned
        if not (held.any() and learns.any()):
            raise ValueError(
                "Early stopping cannot set a validation part aside: this training set has too few "
                "groups or distinct times."
            )
        return np.flatnonzero(learns), np.flatnonzero(held)


def rounds_of(fitted: Any, stopping: Stopping | None) -> int | None:
    """Where the boosting step stopped, if it is one that may stop early."""
    if not stopping:
        return None
    last = last_step(unwrapped(fitted))
    booster = booster_for(last)
    return booster.rounds(last) if booster else None


def _strata(model: Any, y: Any, n: int) -> Array:
    """The classes; or the events, among targets that are mostly zero."""
    y = np.ravel(y)
    if len(y) != n:
        return np.zeros(n, int)
    if kind(model) == "classifier":
        return pd.factorize(y)[0]
    events = y > y.min()
    return (events & (2 * events.sum() < n)).astype(int)


def _random_units(units: Array, strata: Array, wanted: int, rng: np.random.Generator) -> Array:
    """A mask of whole units, of about `wanted` rows. Each side gets every stratum that it can."""
    rarity = np.argsort(np.argsort(np.bincount(strata)))
    rarest, sizes = np.full(units.max() + 1, rarity.max()), np.bincount(units)
    np.minimum.at(rarest, units, rarity[strata])
    order = spread_out(rarest, rng)
    order = order[np.argsort(2 * sizes[order] <= len(units), kind="stable")]  # a majority trains
    spare = np.delete(order, np.unique(rarest[order], return_index=True)[1])[::-1]
    smallest = np.full(len(rarity), len(units))
    np.minimum.at(smallest, rarest[spare], sizes[spare])
    spare = spare[sizes[spare] <= np.maximum(2 * wanted, smallest[rarest[spare]])]
    each = np.unique(rarest[spare], return_index=True)[1]
    spare = np.concatenate([spare[each], np.delete(spare, each)])
    enough = np.searchsorted(np.cumsum(sizes[spare]), wanted) + 1
    return np.isin(units, spare[: max(enough, len(each))])


def _start_of_latest(times: Array, strata: Array, wanted: int) -> float:
    """The time at which the validation part starts, so that it has the latest `wanted` rows.

    It starts earlier if that brings in a missing stratum, but not before the median time for that.
    The first time always trains.
    """
    ordered = np.sort(times)
    latest = pd.Series(times).groupby(strata).max()
    reachable = latest[latest > ordered[len(ordered) // 2]]
    return max(min([ordered[-min(wanted, len(ordered))], *reachable]), ordered[0] + 0.5)


class Stopped(Wrapper):
    """Takes the model's place while its pipeline is fitted."""

    def __init__(
        self, wrapped: Any, parts: tuple[Array, Array], constants: Collection[str]
    ) -> None:
        self.wrapped = wrapped
        self.parts = parts
        self.constants = constants

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        constants = {keyword: params.pop(keyword) for keyword in self.constants}
        booster, rows = booster_for(self.wrapped), Dataset(X, y, params)
        assert booster is not None
        train, held = (rows.at(part) for part in self.parts)
        booster.fit(self.wrapped, train, held, **constants)
        return self
