"""Rounds whose candidates Optuna proposes. Each makes a new sampler and gives it the history."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.procedure.searches.rounds import Rounds
from dnest.procedure.searches.space import Grid, Point, Space, is_distribution
from dnest.procedure.seeds import derive_seed
from dnest.process_state import collected_warnings

_TAIL = 1e-4  # of a distribution, left out at each end because it may be unbounded
_MOST_REPEATS = 20  # proposals of a known point, after which a random one fills the slot
_DRY_RUN_PROPOSALS = 4  # proposals by which a sampler is judged
_logging = threading.Lock()


class Bayes(Rounds):
    """The sampler sees a distribution as its quantiles, so any of scipy's will do."""

    def __init__(
        self, space: Space, grids: list[Grid], sizes: Sequence[int], sampler: Any, seed: int
    ) -> None:
        self.grids, self.sampler, self.seed = grids, sampler, seed
        space.make_every_template()
        first = self._fresh(sizes[0], set(), np.random.default_rng(seed))
        super().__init__(space, first, [len(first), *sizes[1:]])

    def new_sampler(self) -> Any:
        with collected_warnings():
            return self.sampler(seed=0)

    def dry_run(self, n_trials: int, sign: int) -> list[Point]:
        """What the sampler proposes after a made-up history. `sign` reverses its scores."""
        rng = np.random.default_rng(self.seed)
        points = sorted(self._random(rng) for _ in range(n_trials))
        history = [(point, float(sign * rank)) for rank, point in enumerate(points)]
        with collected_warnings():
            study = self._study(history, self.seed)
            return [self._ask(study.ask()) for _ in range(_DRY_RUN_PROPOSALS)]

    def identity(self) -> Any:
        shares = np.linspace(_TAIL, 1 - _TAIL, 21)
        grids = [
            {name: v.ppf(shares) if is_distribution(v) else v for name, v in grid.items()}
            for grid in self.grids
        ]
        return grids, self.sizes, self.sampler, self.seed

    def propose(self, round: int, points: Sequence[Point | None], losses: Array) -> list[Point]:
        seed = derive_seed(self.seed, round)
        # A failure counts as the worst loss so far, which steers the sampler away from it.
        worst = np.nanmax(losses) if np.isfinite(losses).any() else 0.0
        losses = np.where(np.isfinite(losses), losses, np.nextafter(worst, np.inf))
        known = {point: float(loss) for point, loss in zip(points, losses, strict=True) if point}
        study, proposed = self._study(known.items(), seed), list[Point]()
        for _ in range(self.sizes[round] + _MOST_REPEATS):
            point = self._ask(trial := study.ask())
            if point in known:
                study.tell(trial, known[point])
            elif point not in proposed:
                proposed.append(point)
            if len(proposed) == self.sizes[round]:
                return proposed
        missing = self.sizes[round] - len(proposed)
        return proposed + self._fresh(missing, {*known, *proposed}, np.random.default_rng(seed))

    def _fresh(self, n: int, taken: set[Point], rng: np.random.Generator) -> list[Point]:
        """Up to `n` random points that are new; a small space may have fewer."""
        found: dict[Point, None] = {}
        for _ in range(20 * (n + len(taken))):
            if (point := self._random(rng)) not in taken:
                found[point] = None
            if len(found) == n:
                break
        return list(found)

    def _random(self, rng: np.random.Generator) -> Point:
        g = int(rng.integers(len(self.grids)))
        return g, tuple(
            _value(v, rng.uniform(_TAIL, 1 - _TAIL))
            if is_distribution(v)
            else int(rng.integers(len(v)))
            for v in self.grids[g].values()
        )

    def _study(self, history: Iterable[tuple[Point, float]], seed: int) -> Any:
        import optuna

        with _quiet():
            study = optuna.create_study(sampler=self.sampler(seed=seed), study_name="dnest")
        ranges = [self._ranges(g) for g in range(len(self.grids))]
        for (g, choice), loss in history:
            given = zip(self.grids[g].values(), choice, strict=True)
            values = [g, *(_share(v, at) if is_distribution(v) else at for v, at in given)]
            params = dict(zip(ranges[g], values, strict=True))
            study.add_trial(optuna.create_trial(params=params, distributions=ranges[g], value=loss))
        return study

    def _ranges(self, g: int) -> dict[str, Any]:
        from optuna.distributions import CategoricalDistribution as Choice
        from optuna.distributions import FloatDistribution, IntDistribution

        def range_of(values: Any) -> Any:
            if is_distribution(values):
                return FloatDistribution(_TAIL, 1 - _TAIL)
            if _is_ordered(values):
                return IntDistribution(0, len(values) - 1)
            return Choice(range(len(values)))

        ranges = {f"{g} {name}": range_of(values) for name, values in self.grids[g].items()}
        return {"grid": Choice(range(len(self.grids))), **ranges}

    def _ask(self, trial: Any) -> Point:
        g = trial.suggest_categorical("grid", range(len(self.grids)))
        choice = []
        for name, values in self.grids[g].items():
            if is_distribution(values):
                choice.append(_value(values, trial.suggest_float(f"{g} {name}", _TAIL, 1 - _TAIL)))
            elif _is_ordered(values):
                choice.append(trial.suggest_int(f"{g} {name}", 0, len(values) - 1))
            else:
                choice.append(trial.suggest_categorical(f"{g} {name}", range(len(values))))
        return g, tuple(choice)


def default_sampler(seed: int) -> Any:
    import optuna

    # The first round is the random start.
    return optuna.samplers.TPESampler(n_startup_trials=0, seed=seed)


def _is_ordered(values: Sequence[Any]) -> bool:
    """Whether neighbours in the list are neighbours in value."""
    if isinstance(values, range):
        return True
    numbers = len(values) > 2 and all(isinstance(value, Real) for value in values)
    return numbers and len(set(np.sign(np.diff(np.array(values, dtype=float))))) == 1


def _value(distribution: Any, share: float) -> float:
    value = float(distribution.ppf(share))
    return int(value) if hasattr(distribution, "pmf") and value.is_integer() else value


def _share(distribution: Any, value: float) -> float:
    own = distribution.pmf(value) if hasattr(distribution, "pmf") else 0
    return float(np.clip(distribution.cdf(value) - own / 2, _TAIL, 1 - _TAIL))


@contextmanager
def _quiet() -> Iterator[None]:
    """Optuna announces each new study."""
    from optuna import logging

    with _logging:
        before = logging.get_verbosity()
        logging.set_verbosity(max(before, logging.WARNING))
        try:
            yield
        finally:
            logging.set_verbosity(before)
