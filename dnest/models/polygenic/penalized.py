"""Polygenic scores that fit all markers at once: the lasso, the elastic net and GBLUP."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from dnest.errors import InputError, warn
from dnest.models.encoder import TableEncoder
from dnest.models.polygenic.base import PolygenicModel, Rule, TrainingSet
from dnest.models.polygenic.score import PolygenicScore
from dnest.sweeps.interface import Declined, Setting
from dnest.sweeps.settings import is_flag, is_fraction, is_positive, values_of

if TYPE_CHECKING:
    from dnest.sweeps.packed.problem import MarkerProblem

# A z penalty is in standard errors of a marker's gradient under the null model. Every path of the
# lasso walks these, and takes a side step for any other.
Z_PENALTIES = (8.0, 5.0, 3.8, 3.0, 2.5, 2.1, 1.8, 1.5, 1.25, 1.0, 0.8, 0.6, 0.4, 0.25, 0.1)
MOST_GBLUP_PEOPLE = 10_000
_LEAST_SINGLE_TOL = 0.005  # a tighter tolerance needs double precision throughout


class PolygenicLasso(PolygenicModel):
    """The lasso or the elastic net on `Genotypes`, straight from the packed calls.

    Markers are filtered, given their mean for a missing call, and scaled to variance 1, all by the
    training rows. The columns of `Genotypes.table` get no penalty.

    Parameters
    ----------
    z_penalty : float
        The L1 penalty in standard errors: a marker enters once the z statistic of its correlation
        with the residuals would pass this. Unlike a share of the largest penalty, it means the same
        for any number of people, and beside a marker of any effect.
    l1_ratio : float
        1 for the lasso. Below that, a ridge penalty is added as in `RelativeElasticNet`.
    task : "regression" or "classification"
    encoder : TableEncoder, optional
        For `Genotypes.table`.
    min_frequency, max_missing : float
        Markers with a rarer minor allele, or a larger share of missing calls, are left out.
    stop_overfitting : bool
        End the path once generalized cross-validation on the training rows is clearly past its
        best. Smaller penalties then get the model at which it ended.
    tol : float
        How far any marker may be from optimal, as a share of `z_penalty`, or of 1 if that is more.

    Attributes
    ----------
    score_ : PolygenicScore
    """

    rules: ClassVar[dict[str, Rule]] = PolygenicModel.rules | {
        "z_penalty": (is_positive, "a positive number"),
        "l1_ratio": (lambda ratio: is_fraction(ratio) and ratio > 0, "above 0 and at most 1"),
        "stop_overfitting": (is_flag, "True or False"),
        "tol": (is_positive, "a positive number"),
    }

    def __init__(
        self,
        z_penalty: float = 3.0,
        *,
        l1_ratio: float = 1.0,
        task: str = "regression",
        encoder: TableEncoder | None = None,
        min_frequency: float = 0.01,
        max_missing: float = 0.1,
        stop_overfitting: bool = True,
        tol: float = 0.01,
    ) -> None:
        self.z_penalty = z_penalty
        self.l1_ratio = l1_ratio
        self.task = task
        self.encoder = encoder
        self.min_frequency = min_frequency
        self.max_missing = max_missing
        self.stop_overfitting = stop_overfitting
        self.tol = tol

    def scores(self, training: TrainingSet, settings: Sequence[Setting]) -> list[PolygenicScore]:
        from dnest.sweeps.packed.lasso import ScreenedPath  # late: it loads Numba
        from dnest.sweeps.relative.from_rows import NullModel

        precision = np.float32 if self.tol >= _LEAST_SINGLE_TOL else float
        problem = _problem(self, training, precision)
        null = NullModel(problem.data, problem.likelihood)
        ratios, penalties = values_of(settings, "l1_ratio"), values_of(settings, "z_penalty")
        found = {}
        for ratio in np.unique(ratios):
            path = ScreenedPath(problem, null, Z_PENALTIES, ratio, self.tol, self.stop_overfitting)
            last = None
            for penalty, rung in path.solutions(penalties[ratios == ratio]):
                if rung is not last:
                    last, score = rung, training.score(*problem.marker_weights(rung.coefs))
                if not rung.converged:
                    warn(f"The lasso did not converge at z_penalty={penalty}.", ConvergenceWarning)
                found[ratio, penalty] = score
        return [found[key] for key in zip(ratios, penalties, strict=True)]


class GBLUP(PolygenicModel):
    """The best linear unbiased predictor from a genomic relationship matrix, as marker weights.

    The columns of `Genotypes.table` are fixed effects. Markers are prepared as for
    `PolygenicLasso`. For cases and controls it is the mode of the logistic mixed model. It takes
    at most 10,000 people, since the matrix grows with the square of their number.

    Parameters
    ----------
    heritability : float
        The markers' share of the variance that the fixed effects leave, between 0 and 1. For cases
        and controls it is roughly that on the observed scale.
    task, encoder, min_frequency, max_missing
        As for `PolygenicLasso`.

    Attributes
    ----------
    score_ : PolygenicScore
    """

    rules: ClassVar[dict[str, Rule]] = PolygenicModel.rules | {
        "heritability": (lambda share: is_positive(share) and share < 1, "between 0 and 1"),
    }

    def __init__(
        self,
        heritability: float = 0.5,
        *,
        task: str = "regression",
        encoder: TableEncoder | None = None,
        min_frequency: float = 0.01,
        max_missing: float = 0.1,
    ) -> None:
        self.heritability = heritability
        self.task = task
        self.encoder = encoder
        self.min_frequency = min_frequency
        self.max_missing = max_missing

    def scores(self, training: TrainingSet, settings: Sequence[Setting]) -> list[PolygenicScore]:
        from dnest.sweeps.packed.gblup import solve_gblup  # late: it loads Numba

        check_gblup_size(len(training.y))
        problem = _problem(self, training, np.float32)
        solutions, converged = solve_gblup(problem, values_of(settings, "heritability"))
        if not converged:
            warn("GBLUP did not converge. Lower heritability.", ConvergenceWarning)
        return [training.score(*problem.marker_weights(coefs)) for coefs in solutions]


def check_gblup_size(n_people: int) -> None:
    if n_people > MOST_GBLUP_PEOPLE:
        raise InputError(
            f"On genotypes, ridge is GBLUP, which takes at most {MOST_GBLUP_PEOPLE:,} people. The "
            f"relationship matrix of {n_people:,} would take {8e-9 * n_people**2:,.1f} GB, and a "
            "fit holds several. Use lasso, elastic_net or clumping, which have no such limit."
        )


def _problem(model: PolygenicModel, training: TrainingSet, precision: type) -> "MarkerProblem":
    from dnest.sweeps.packed.problem import MarkerProblem

    rows = training.genotypes, training.covariates, training.y, training.shares
    filters = model.min_frequency, model.max_missing
    try:
        return MarkerProblem(*rows, classes=training.classes, filters=filters, precision=precision)
    except Declined as reason:
        raise InputError(f"{type(model).__name__} cannot be fitted: {reason}.") from None
