"""Linear models by task, and the one that takes the covariates alone."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from dnest.models.encoder import TableEncoder
from dnest.models.linear import (
    RelativeElasticNet,
    RelativeLogistic,
    RelativePoisson,
    RelativeTweedie,
)
from dnest.procedure.estimators.traits import preset_encoder

_LINEAR_MODELS = {
    "regression": RelativeElasticNet(),
    "classification": RelativeLogistic(corrected=True),
    "counts": RelativePoisson(corrected=True),
    "tweedie": RelativeTweedie(power=1.5, corrected=True),
    "gamma": RelativeTweedie(power=2.0, corrected=True),
}


def linear_model(task: str, l1_ratio: float, n_unpenalized: int) -> Any:
    return clone(_LINEAR_MODELS[task]).set_params(l1_ratio=l1_ratio, n_unpenalized=n_unpenalized)


def preset_pipeline(encoder: TableEncoder, model: Any) -> Pipeline:
    return Pipeline([("encode", encoder), ("scale", StandardScaler()), ("model", model)])


def covariates_alone(estimator: Any) -> Pipeline | None:
    """An unpenalized model of a preset's covariates. None for any other estimator."""
    if (encoder := preset_encoder(estimator)) is None or not len(encoder.covariates):
        return None
    model = linear_model(encoder.task, 0.0, encoder.n_covariate_terms)
    return preset_pipeline(clone(encoder).set_params(covariates_only=True), model)
