"""Bayesian optimization, as users ask for it."""

import importlib.util
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from dnest.errors import InputError, suggest
from dnest.procedure.candidates import Candidates
from dnest.procedure.folds import check_count
from dnest.procedure.searches.bayes_rounds import Bayes, default_sampler
from dnest.procedure.searches.listed import DrawnSearch
from dnest.procedure.searches.space import (
    Space,
    describe_draws,
    is_distribution,
)
from dnest.procedure.seeds import derive_seed
from dnest.procedure.templates import Workshop

_MOST_BAYES_ITERATIONS = 1000  # a sampler's work grows with the square of this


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


def _has_quantiles(distribution: Any) -> bool:
    try:
        return bool(np.isfinite(distribution.cdf(distribution.ppf([0.01, 0.99]))).all())
    except (AttributeError, TypeError, ValueError):
        return False
