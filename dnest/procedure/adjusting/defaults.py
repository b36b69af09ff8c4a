"""When a preset's risks are calibrated without being asked for."""

from collections.abc import Sequence
from typing import Any

from dnest.procedure.estimators.estimator_types import offers
from dnest.procedure.estimators.traits import preset_encoder
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.ranking import Auc, AveragePrecision


def needs_calibration(models: Sequence[Any], metrics: Sequence[Metric]) -> bool:
    """Whether these are a preset's classifiers, and tuning would leave their risks unusable."""
    encoders = [preset_encoder(model) for model in models]
    if not all(encoder is not None and encoder.task == "classification" for encoder in encoders):
        return False
    if any(metric.methods in ((), ("decision_function",)) for metric in metrics):
        return False  # these need more of a model than a calibrated one has
    if isinstance(metrics[0], Auc | AveragePrecision):
        return True
    with_risks = [model for model in models if offers(model, "predict_proba")]
    if metrics[0].methods == ("predict",):
        return bool(with_risks)
    # The votes of trees or neighbours are no risks: they are often exactly 0.
    return any(not offers(model, "decision_function") for model in with_risks)
