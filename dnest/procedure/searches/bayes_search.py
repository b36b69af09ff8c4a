"""Bayesian optimization, as users ask for it."""

import importlib.util
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from dnest.errors import InputError, suggest, warn
from dnest.procedure.estimators.templates import TemplateFactory
from dnest.procedure.searches.bayes_rounds import Bayes, default_sampler
from dnest.procedure.searches.candidates import Candidates
from dnest.procedure.searches.grid_and_random import DrawnSearch
from dnest.procedure.searches.space import Point, Space, is_distribution
from dnest.procedure.seeds import derive_seed
from dnest.procedure.splits.arguments import check_count

_MOST_BAYES_ITERATIONS = 1000  # a sampler's work grows with the square of this
_PAST_STARTUP = 30  # trials; Optuna's samplers begin with 10 random ones by default


@dataclass(frozen=True, eq=False)
class BayesSearch(DrawnSearch):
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
        such a class. The default is Optuna's TPE. One that ignores the scores is refused.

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

    def candidates(self, factory: TemplateFactory, n_rows: int) -> Candidates:
        n = self.count()
        first = min(n, self.n_initial or min(10, -(-n // 3)))
        later = [min(self.batch_size, n - done) for done in range(first, n, self.batch_size)]
        space, seed = Space(self.grids, factory), derive_seed(factory.seed, "bayes")
        rounds = Bayes(space, self.grids, [first, *later], self._sampler(), seed)
        if self.sampler is not None and later:
            _check_learns(rounds)
        return Candidates.of(space, rounds.first, rounds)

    def _sampler(self) -> Any:
        if importlib.util.find_spec("optuna") is None:
            raise InputError(
                "BayesSearch needs Optuna, which comes with dnest's extra \"bayes\": in dnest's "
                'folder, run pip install ".[bayes]".'
            )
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
        except ImportError as error:
            raise _not_installed(error) from error
        raise InputError(
            "sampler must make a new Optuna sampler when called with seed=, so that folds share no "
            f"state; received {make!r:.60}. Give the class, or a functools.partial of it."
        )

    def describe(self, candidates: Candidates) -> tuple[str, str]:
        rounds = candidates.rounds
        assert isinstance(rounds, Bayes)
        sampler = rounds.new_sampler()
        how = "random search" if _is_random(sampler) else "Bayesian optimization"
        whose = "Optuna's " if type(sampler).__module__.startswith("optuna.") else ""
        return "bayes", (
            f"{how} with {whose}{type(sampler).__name__} "
            f"({candidates.n_slots:,} candidates, the first {len(candidates):,} random)"
        )


def _is_random(sampler: Any) -> bool:
    from optuna.samplers import RandomSampler

    return type(sampler) is RandomSampler


def _check_learns(rounds: Bayes) -> None:
    """Each round has a new sampler and study, so state that was kept in either one is lost."""
    if _is_random(sampler := rounds.new_sampler()):
        return
    name, n_trials = type(sampler).__name__, sum(rounds.sizes[:-1])

    def proposals(n: int, sign: int) -> list[Point]:
        try:
            return rounds.dry_run(n, sign)
        except ImportError as error:
            raise _not_installed(error) from error
        except Exception as error:
            raise InputError(
                f"sampler: {name} cannot search this space ({error!r}). Leave sampler out for TPE."
            ) from error

    usual = proposals(n_trials, 1)
    if usual != proposals(n_trials, 1):
        raise InputError(
            f"sampler: {name} proposes other candidates each time, although it was given seed=, so "
            "the run could not be repeated. Make it draw from that seed alone."
        )
    if usual != proposals(n_trials, -1):
        return
    if n_trials >= _PAST_STARTUP or proposals(_PAST_STARTUP, 1) == proposals(_PAST_STARTUP, -1):
        raise InputError(
            f"sampler: {name} proposes the same candidates whatever the earlier ones scored. "
            "BayesSearch needs one that learns from the finished trials' values alone, as "
            "TPESampler and GPSampler do; those that keep generations or other state do not. Use "
            "one of those two, or RandomSearch or a grid."
        )
    warn(
        f"{name} is still drawing at random after {n_trials} trials, so this search will not use "
        "the scores. Raise n_iter, or lower the sampler's n_startup_trials."
    )


def _not_installed(error: ImportError) -> InputError:
    return InputError(f"sampler needs a package that is not installed: {error}")


def _has_quantiles(distribution: Any) -> bool:
    try:
        return bool(np.isfinite(distribution.cdf(distribution.ppf([0.01, 0.99]))).all())
    except (AttributeError, TypeError, ValueError):
        return False
