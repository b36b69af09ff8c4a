"""Clumping and thresholding, with the GWAS inside `fit`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from dnest.data.genotypes.selection import Genotypes
from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.models.encoder import TableEncoder
from dnest.models.polygenic.base import PolygenicModel, Rule, TrainingSet, response
from dnest.sweeps.clumping.layout import layout_of
from dnest.sweeps.clumping.null_model import CovariateFit
from dnest.sweeps.families.clumping import ClumpingSweep
from dnest.sweeps.interface import Setting, Swept
from dnest.sweeps.settings import is_fraction, is_number

if TYPE_CHECKING:
    from dnest.sweeps.clumping.regression import FittedScores
    from dnest.sweeps.clumping.scan import Scan


class Clumping(PolygenicModel):
    """A polygenic score by clumping and thresholding, for a quantity or for cases and controls.

    `fit` tests each marker beside the covariates, which are the columns of `Genotypes.table`. It
    then goes through the markers by rising p-value, and each one that is left removes those linked
    to it. The score is the sum of effect × count over the rest. Its slope is learned from people
    who were left out of the GWAS, a tenth at a time, with each of `groups` kept whole.

    Parameters
    ----------
    p_value : float
        The largest p-value of a marker in the score.
    r2, window_kb : float
        Two markers are linked if they are at most `window_kb` kilobases apart, and their squared
        correlation is above `r2`.
    task : "regression" or "classification"
    encoder : TableEncoder, optional
        For the covariates.
    min_frequency, max_missing : float
        A marker is tested if its minor allele is this frequent, and at most this share of its
        calls is missing. It also needs a chromosome and a position.

    Attributes
    ----------
    gwas_ : DataFrame
        The tested markers, by their position in `Genotypes.markers`. It has that table's columns,
        and frequency, effect, standard_error, p_value and lead (whether it is in the score).
    slope_ : float
        What each lead's effect is multiplied by. It is 0 if the score predicts nothing.
    score_ : PolygenicScore
    """

    rules: ClassVar[dict[str, Rule]] = PolygenicModel.rules | {
        "p_value": (lambda p: is_fraction(p) and p > 0, "above 0 and at most 1"),
        "r2": (is_fraction, "from 0 to 1"),
        "window_kb": (lambda kb: is_number(kb) and kb >= 0, "a number of at least 0"),
    }

    def __init__(
        self,
        p_value: float = 1e-3,
        *,
        r2: float = 0.1,
        window_kb: float = 250,
        task: str = "regression",
        encoder: TableEncoder | None = None,
        min_frequency: float = 0.01,
        max_missing: float = 0.1,
    ) -> None:
        self.p_value = p_value
        self.r2 = r2
        self.window_kb = window_kb
        self.task = task
        self.encoder = encoder
        self.min_frequency = min_frequency
        self.max_missing = max_missing

    def fit(self, X: Genotypes, y: Any, groups: Any = None) -> Self:
        ClumpingSweep().refit(self, X, y, groups)
        return self

    def null_model(self, X: Genotypes, y: Any, groups: Any) -> "BeforeGwas":
        training = self.training_set(X, y)
        check_places(X)
        if len(X) < training.covariates.shape[1] + 4:
            raise InputError(f"{len(X):,} people are too few for a GWAS with these covariates.")
        if groups is not None and np.shape(groups) != (len(X),):
            raise InputError(f"groups must hold one value for each of the {len(X):,} people.")
        families = X.rows if groups is None else np.asarray(groups)
        logistic = training.classes is not None
        return BeforeGwas(
            training, CovariateFit.of(training.covariates, training.y, logistic, families)
        )


def check_places(X: Genotypes) -> int:
    """How many markers lack a chromosome or a position. Not all may."""
    if not (blocks := layout_of(X.cohort).blocks):
        raise InputError(
            "Clumping needs each marker's chromosome and position, and every marker has 0 for one "
            "of them. Add the map, as with plink2 --update-map, or use the lasso."
        )
    return X.n_markers - sum(map(len, blocks))


@dataclass(frozen=True, eq=False)
class BeforeGwas:
    training: TrainingSet
    null: CovariateFit

    def scores(self, settings: Sequence[Setting], scans: Sequence["Scan"]) -> "ClumpedScores":
        from dnest.sweeps.clumping.regression import FittedScores  # late: Numba loads slowly
        from dnest.sweeps.clumping.scan import Grid

        fitted = FittedScores.of(self.training.genotypes, self.null, Grid.of(settings), scans)
        return ClumpedScores(self.training, fitted, scans, self.training.classes)


@dataclass(eq=False)
class ClumpedScores(Swept):
    training: TrainingSet
    fitted: "FittedScores"
    scans: Sequence["Scan"]
    classes: Array | None = None

    def predict(self, X: Genotypes, method: str) -> Iterator[Array]:
        encoder = self.training.encoder
        covariates = encoder.transform(X.table) if encoder else np.empty((len(X), 0))
        by_setting = self.fitted.linear_predictors(X, covariates)
        return (response(sums, self.classes, method) for sums in by_setting)

    def install(self, model: Any) -> None:
        """Make `model` the fitted model of the only setting."""
        fitted, X = self.fitted, self.training.genotypes
        at, model.slope_ = fitted.leads.markers.astype(np.intp), float(fitted.slopes[0])
        weights, means = model.slope_ * fitted.leads.effects, fitted.means[at]
        intercept = fitted.intercepts[0] - weights @ means
        model.score_ = self.training.score(
            at, weights, means / 2, intercept, fitted.coefficients[0]
        )
        tests = pd.concat(map(_tests, self.scans)).sort_index()
        model.gwas_ = X.markers.join(tests, how="inner")
        model.gwas_["lead"] = model.gwas_.index.isin(at)
        model.n_features_in_ = X.shape[1]
        if self.classes is not None:
            model.classes_ = self.classes


def _tests(scan: "Scan") -> pd.DataFrame:
    gwas = scan.gwas
    assert gwas is not None
    with np.errstate(invalid="ignore"):
        errors = np.abs(gwas.effects) / np.sqrt(gwas.statistics)
    tests = {"effect": gwas.effects, "standard_error": errors, "p_value": gwas.p_values}
    return pd.DataFrame({"frequency": scan.frequencies} | tests, scan.markers.astype(np.intp))
