"""The searches that users write in place of a grid."""

import copy
import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterSampler

from dnest.errors import InputError, suggest
from dnest.procedure.candidates import Candidates
from dnest.procedure.folds import check_count
from dnest.procedure.searches import halving
from dnest.procedure.searches.bayes import Bayes, default_sampler
from dnest.procedure.searches.space import (
    Grid,
    Point,
    Space,
    check_grids,
    count_points,
    describe_draws,
    every_point,
    is_distribution,
)
from dnest.procedure.seeds import derive_seed
from dnest.procedure.templates import Workshop

ROWS = "n_samples"
_LEAST_ROWS = 30
_MOST_BAYES_ITERATIONS = 1000  # a sampler's work grows with the square of this


class Search(ABC):
    @abstractmethod
    def count(self) -> int:
        """The most candidates that an inner fold may fit, known without listing them."""

    @abstractmethod
    def candidates(self, workshop: Workshop, n_rows: int) -> Candidates:
        """`n_rows` is the size of the smallest inner training set."""

    def about(self, candidates: Candidates) -> dict[str, Any] | None:
        return None


@dataclass(frozen=True, eq=False)
class GridSearch(Search):
    param_grid: Any

    @property
    def grids(self) -> list[Grid]:
        return check_grids(self.param_grid)

    def count(self) -> int:
        return int(count_points(self.grids))

    def points(self, seed: int) -> list[Point]:
        return every_point(self.grids)

    def candidates(self, workshop: Workshop, n_rows: int) -> Candidates:
        return Candidates.of(Space(self.grids, workshop), self.points(workshop.seed))


@dataclass(frozen=True, eq=False)
class _Drawn(Search):
    param_distributions: Any
    n_iter: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "param_distributions", copied(self.param_distributions))
        check_count("n_iter", self.n_iter, 1)
        self.count()

    @property
    def grids(self) -> list[Grid]:
        return check_grids(self.param_distributions, "param_distributions", draws=True)

    def count(self) -> int:
        return int(min(self.n_iter, count_points(self.grids)))


@dataclass(frozen=True, eq=False)
class RandomSearch(_Drawn):
    """Candidates drawn once, before any data is seen, and then tried in every fold like a grid.

    Parameters
    ----------
    param_distributions : dict or list of dicts
        Lists and scipy distributions, as `RandomizedSearchCV` takes them.
    n_iter : int
        The number of candidates.
    random_state : int, optional
        Gives the draws of `RandomizedSearchCV` with this seed. By default they follow `seed`.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> search = RandomSearch({"C": loguniform(1e-3, 1e3), "kernel": ["rbf", "linear"]}, n_iter=20)
    """

    n_iter: int = 10
    _: KW_ONLY
    random_state: int | None = None

    def points(self, seed: int) -> list[Point]:
        if self.random_state is not None:
            check_count("random_state", self.random_state, 0)
        seed = derive_seed(seed, "draws") if self.random_state is None else self.random_state
        # Positions stand in for listed values, and the name "" for the grid's number.
        numbered = [
            {"": [g]} | {n: v if is_distribution(v) else range(len(v)) for n, v in grid.items()}
            for g, grid in enumerate(self.grids)
        ]
        try:
            draws = list(ParameterSampler(numbered, self.count(), random_state=seed))
        except (ValueError, TypeError) as error:
            raise InputError(f"param_distributions cannot be drawn from: {error}") from error
        return [
            (draw.pop(""), tuple(_plain(draw[name]) for name in sorted(draw))) for draw in draws
        ]

    def candidates(self, workshop: Workshop, n_rows: int) -> Candidates:
        return Candidates.of(Space(self.grids, workshop), self.points(workshop.seed))

    def about(self, candidates: Candidates) -> dict[str, Any]:
        text = f"a random search of {len(candidates):,} draws"
        return {"kind": "random", "description": text, "drawn": describe_draws(self.grids)}


@dataclass(frozen=True, eq=False)
class HalvingSearch(Search):
    """Successive halving: each round keeps the best candidates, and gives them a larger budget.

    Parameters
    ----------
    param_grid : dict, list of dicts or RandomSearch
    factor : number
        Each round has this many times fewer candidates, and more resources, than the one before.
    resource : str
        "n_samples" for training rows, or a parameter such as "n_estimators".
    max_resources : int, optional
        The parameter's value in the last round and the refit; by default the estimator's own.
    min_resources : int, optional
        There are only as many rounds as leave the first this much: by default 30 rows, or 1.

    Examples
    --------
    >>> search = HalvingSearch({"max_depth": [2, 3, 4, 6]}, resource="n_estimators")
    """

    param_grid: Any
    _: KW_ONLY
    factor: float = 3
    resource: str = ROWS
    max_resources: int | None = None
    min_resources: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "param_grid", copied(self.param_grid))
        if not isinstance(self.factor, Real) or not self.factor >= 1.1:
            raise InputError(f"factor must be at least 1.1; received {self.factor!r:.60}.")
        for name in ("min_resources", "max_resources"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), 1)
        if self.resource == ROWS and self.max_resources is not None:
            raise InputError(
                "max_resources is for a parameter as the resource. The last round of halving over "
                "rows has them all, as the refit does; leave max_resources out."
            )
        if any(self.resource in grid for grid in self._field.grids):
            raise InputError(
                f"{self.resource!r} is both the resource and in param_grid. Halving sets it, so "
                "take it out of the grid, and give its highest value as max_resources."
            )

    @property
    def _field(self) -> "GridSearch | RandomSearch":
        drawn = isinstance(self.param_grid, RandomSearch)
        return self.param_grid if drawn else GridSearch(self.param_grid)

    def count(self) -> int:
        n = self._field.count()
        return sum(halving.round_sizes(n, self.factor, halving.count_rounds(n, self.factor, n, 1)))

    def candidates(self, workshop: Workshop, n_rows: int) -> Candidates:
        grids, points = self._field.grids, self._field.points(workshop.seed)
        rounds: halving.Halving
        if self.resource == ROWS:
            least = self.min_resources or _LEAST_ROWS
            rounds = halving.HalvingRows(Space(grids, workshop), points, self.factor, n_rows, least)
            rounds.seed = derive_seed(workshop.seed, "halving")
        else:
            most = self._most(workshop.estimator)
            space = Space([grid | {self.resource: [most]} for grid in grids], workshop)
            points = [(g, (*choice, 0)) for g, choice in points]
            least = self.min_resources or 1
            rounds = halving.HalvingParameter(space, points, self.factor, most, least)
            rounds.parameter = self.resource
        return Candidates.of(rounds.space, points, rounds)

    def _most(self, estimator: Any) -> int:
        known = estimator.get_params()
        if self.max_resources is None and self.resource not in known:
            raise InputError(
                f"resource names {self.resource!r}, which is neither {ROWS!r} nor a parameter of "
                f"the estimator. {suggest(self.resource, [*known, ROWS])}"
            )
        most = self.max_resources or known[self.resource]
        if not isinstance(most, Integral) or int(most) < (self.min_resources or 1):
            raise InputError(
                f"Halving over {self.resource!r} needs its highest value, a whole number no less "
                f"than min_resources; it is {most!r:.60}. Give max_resources."
            )
        return int(most)

    def about(self, candidates: Candidates) -> dict[str, Any]:
        assert candidates.rounds is not None
        sizes = ", ".join(f"{size:,}" for size in candidates.rounds.sizes)
        over = "training rows" if self.resource == ROWS else self.resource
        text = f"successive halving over {over} by a factor of {self.factor:g} ({sizes} candidates)"
        return {"kind": "halving", "description": text, "drawn": describe_draws(self._field.grids)}


@dataclass(frozen=True, eq=False)
class BayesSearch(_Drawn):
    """Bayesian optimization by an Optuna sampler, run afresh in each outer fold.

    It needs the extra ``dnest[bayes]``.

    Parameters
    ----------
    param_distributions : dict or list of dicts
        Lists and scipy distributions.
    n_iter : int
        The number of candidates in each outer fold, at most 1,000.
    n_initial : int, optional
        How many of them are random; by default a third, and at most 10.
    batch_size : int
        How many are proposed in each later round. More keep more workers busy.
    sampler : callable or str, optional
        Makes the sampler from ``seed=``, as ``optuna.samplers.GPSampler`` does; or the name of
        such a class. The default is Optuna's TPE.

    Examples
    --------
    >>> from scipy.stats import loguniform, randint
    >>> search = BayesSearch({"learning_rate": loguniform(0.01, 1), "max_depth": randint(2, 9)})
    """

    n_iter: int = 30
    _: KW_ONLY
    n_initial: int | None = None
    batch_size: int = 2
    sampler: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("batch_size", self.batch_size, 1)
        if self.n_initial is not None:
            check_count("n_initial", self.n_initial, 1)
        if self.n_iter > _MOST_BAYES_ITERATIONS:
            raise InputError(
                f"n_iter is {self.n_iter:,}, over the limit of {_MOST_BAYES_ITERATIONS:,} for "
                "BayesSearch. Use fewer, or RandomSearch."
            )
        for name, values in (item for grid in self.grids for item in grid.items()):
            if is_distribution(values) and not _has_quantiles(values):
                raise InputError(
                    f"param_distributions[{name!r}] has no finite quantiles, which BayesSearch "
                    "needs. Use a list, or a scipy distribution of one variable with valid "
                    "arguments, such as loguniform(0.001, 10)."
                )

    def candidates(self, workshop: Workshop, n_rows: int) -> Candidates:
        n = self.count()
        first = min(n, self.n_initial or min(10, -(-n // 3)))
        later = [min(self.batch_size, n - done) for done in range(first, n, self.batch_size)]
        space, seed = Space(self.grids, workshop), derive_seed(workshop.seed, "bayes")
        rounds = Bayes(space, self.grids, [first, *later], self._sampler(), seed)
        try:
            if self.sampler is not None:
                rounds.rehearse()
        except ImportError as error:
            raise InputError(f"sampler needs a package that is not installed: {error}") from error
        return Candidates.of(space, rounds.first, rounds)

    def _sampler(self) -> Any:
        if importlib.util.find_spec("optuna") is None:
            raise InputError("BayesSearch needs Optuna. Install it: pip install 'dnest[bayes]'")
        from optuna import samplers

        make = default_sampler if self.sampler is None else self.sampler
        if isinstance(make, str):
            names = [name for name in samplers.__all__ if name.endswith("Sampler")]
            if make not in names:
                raise InputError(f"sampler names {make!r}, not Optuna's. {suggest(make, names)}")
            make = getattr(samplers, make)
        try:
            if isinstance(make(seed=0), samplers.BaseSampler):
                return make
        except TypeError:
            pass
        raise InputError(
            "sampler must make a new Optuna sampler when called with seed=, so that folds share no "
            f"state; received {make!r:.60}. Give the class, or a functools.partial of it."
        )

    def about(self, candidates: Candidates) -> dict[str, Any]:
        made = getattr(self.sampler, "func", self.sampler) or "TPESampler"
        text = (
            f"Bayesian optimization with Optuna's {getattr(made, '__name__', made)} "
            f"({candidates.n_slots:,} candidates, the first {len(candidates):,} random)"
        )
        return {"kind": "bayes", "description": text, "drawn": describe_draws(self.grids)}


def as_search(given: Any) -> Search:
    return given if isinstance(given, Search) else GridSearch(given)


def copied(grid: Any) -> Any:
    """New containers round the same values, which results name as the user gave them."""
    if isinstance(grid, Mapping):
        return {name: copy.copy(values) for name, values in grid.items()}
    return [copied(one) for one in grid] if isinstance(grid, list | tuple) else grid


def _has_quantiles(distribution: Any) -> bool:
    try:
        return bool(np.isfinite(distribution.cdf(distribution.ppf([0.01, 0.99]))).all())
    except (AttributeError, TypeError, ValueError):
        return False


def _plain(value: Any) -> Any:
    return value.item() if getattr(value, "ndim", None) == 0 else value
