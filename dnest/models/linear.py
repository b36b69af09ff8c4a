"""Linear models whose penalty is a share of the largest that is useful on their training rows."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from dnest.data.rows import Array
from dnest.errors import InputError, warn
from dnest.models.base import RelativeModel
from dnest.sweeps.interface import Declined
from dnest.sweeps.linear import LinearModels


class _RelativeLinear(RelativeModel):
    fit_intercept = True
    n_unpenalized = 0  # for models that were pickled before it was a parameter
    _formats = ("csr", "csc")
    _sweep: str
    _model: LinearModels

    def __init__(
        self,
        penalty: float = 0.01,
        *,
        l1_ratio: float = 1.0,
        n_unpenalized: int = 0,
        tol: float = 1e-6,
    ) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.n_unpenalized = n_unpenalized
        self.tol = tol

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        from dnest.sweeps.families import relative  # late: sklearn.linear_model loads slowly

        sweep = getattr(relative, self._sweep)()
        rows = self._training_rows(sweep, X, y, sample_weight)
        try:
            model: LinearModels = sweep.fit(self, [self.get_params()], *rows)
        except Declined as reason:
            raise InputError(f"{type(self).__name__} cannot be fitted: {reason}.") from None
        if np.isnan(model.coefs).any():
            raise InputError(f"{self!r} found no solution. Raise penalty, or scale X.")
        if model.unconverged:
            warn(f"{self!r} did not converge. Raise penalty, or scale X.", ConvergenceWarning)
        sweep.install(self, model)
        return self

    def predict(self, X: Any) -> Array:
        return self._respond(X, "predict").reshape(-1)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        """With `l1_ratio` even at its default, since that alone tells the lasso from ridge."""
        name, _, rest = super().__repr__(N_CHAR_MAX).partition("(")
        comma = "" if rest == ")" else ", "
        mix = "" if "l1_ratio" in rest else f"l1_ratio={self.l1_ratio!r}{comma}"
        return f"{name}({mix}{rest}"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _respond(self, X: Any, method: str) -> Any:
        X = self._new_rows(X)
        return next(self._model.predict(X, method))


class RelativeElasticNet(RegressorMixin, _RelativeLinear):
    """Least squares with a ridge, lasso or elastic-net penalty that is relative to the data.

    The same `penalty` gives the same model whatever the units of y and of the weights. Columns
    are penalized as they come, so scale them first.

    Parameters
    ----------
    penalty : float
        A share of the largest useful penalty, which `fit` finds from its own rows. With an L1 part,
        that is the least that sets every coefficient to zero. For ridge it is ten times the trace
        of the Hessian, which leaves less than a tenth of a degree of freedom.
    l1_ratio : float
        0 for ridge, 1 for the lasso. It mixes the two as if y were standardized, as glmnet does.
    n_unpenalized : int
        The first so many columns of X get no penalty, and are fitted before the largest useful
        penalty is found. They may be constant, collinear, or all the columns.
    tol : float
        How far a coefficient may be from optimal, as a correlation between its column and the
        residuals. The solver always goes on to 1e-7, so only a smaller value has an effect.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : float
    """

    _sweep = "RelativeElasticNetSweep"

    def __init__(
        self,
        penalty: float = 0.01,
        *,
        l1_ratio: float = 1.0,
        n_unpenalized: int = 0,
        tol: float = 1e-4,
    ) -> None:
        super().__init__(penalty, l1_ratio=l1_ratio, n_unpenalized=n_unpenalized, tol=tol)


class _RelativeGlm(_RelativeLinear):
    corrected = False  # for models that were pickled before it was a parameter

    def __init__(
        self,
        penalty: float = 0.01,
        *,
        l1_ratio: float = 1.0,
        n_unpenalized: int = 0,
        corrected: bool = False,
        tol: float = 1e-6,
    ) -> None:
        super().__init__(penalty, l1_ratio=l1_ratio, n_unpenalized=n_unpenalized, tol=tol)
        self.corrected = corrected


class RelativeLogistic(ClassifierMixin, _RelativeGlm):
    """Logistic regression, multinomial for several classes, penalized as `RelativeElasticNet` is.

    `coef_`, `intercept_` and `classes_` are as in `sklearn.linear_model.LogisticRegression`. If
    unpenalized columns separate the classes, their coefficients are large but finite.

    Parameters
    ----------
    corrected : bool
        Give a level in which a class never occurs up to half a case of it, as Firth's method does.
    """

    _sweep = "RelativeLogisticSweep"

    def predict_proba(self, X: Any) -> Array:
        return self._respond(X, "predict_proba")

    def decision_function(self, X: Any) -> Array:
        return self._respond(X, "decision_function")


class _RelativeLogLinear(RegressorMixin, _RelativeGlm):
    _sweep = "RelativeTweedieSweep"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


class RelativePoisson(_RelativeLogLinear):
    """Poisson regression with the log link, penalized as `RelativeElasticNet` is.

    y is a count or a rate, and is divided by its mean for the penalty. Predictions are positive.
    `corrected` gives a level without events up to half of one.
    """

    power = 1


class RelativeTweedie(_RelativeLogLinear):
    """Tweedie or gamma regression with the log link, penalized as `RelativeElasticNet` is.

    y is an amount, and is divided by its mean for the penalty. Predictions are positive.

    Parameters
    ----------
    power : float
        From 1 to 2: the variance is proportional to this power of the mean. 1 is Poisson, and 2 is
        gamma, for which every y must be above zero.
    corrected : bool
        Give a level without events up to half of one, and move the intercept so that the
        predictions add up to the training total.
    """

    def __init__(
        self,
        penalty: float = 0.01,
        *,
        l1_ratio: float = 1.0,
        power: float = 1.5,
        n_unpenalized: int = 0,
        corrected: bool = False,
        tol: float = 1e-6,
    ) -> None:
        super().__init__(
            penalty, l1_ratio=l1_ratio, n_unpenalized=n_unpenalized, corrected=corrected, tol=tol
        )
        self.power = power
