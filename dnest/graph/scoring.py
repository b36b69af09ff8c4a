"""The node that scores an inner fit."""

from time import perf_counter
from typing import Any

from dnest.data.dataset import Dataset
from dnest.data.rows import Array
from dnest.graph.fitting import as_stage
from dnest.graph.values import Context, Fit, Scores, Stage
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.scorers import Scorer
from dnest.procedure.target import Truth, align


def score(fitted: Fit, held_out: Dataset | Stage, context: Context, fold: int, c: int) -> Scores:
    """Candidate `c` on the validation rows of inner fold `fold`."""
    stage = as_stage(held_out)
    truth = Truth.of(stage.data, context.classes)
    scores = Scores(fold, (c,), truth.weights.sum(), [None], [fitted.seconds])
    failure, warned = fitted.failure or stage.failure, fitted.warnings + stage.warnings
    if not failure:
        start = perf_counter()
        outcome = context.environment.call(
            measure, context.metrics[0], fitted, stage.data, truth, {}
        )
        _, scores.sums[0] = outcome.value or (None, None)
        failure, warned = outcome.failure, warned + outcome.warnings
        scores.seconds[0] += perf_counter() - start
    if failure:
        scores.failures[c] = failure
    if warned:
        scores.warnings[c] = warned
    return scores


def measure(
    metric: Metric, fitted: Fit, data: Dataset, truth: Truth, responses: dict[str, Any]
) -> tuple[str | None, Array]:
    """The method that supplied predictions, which are kept in `responses`, and the sums."""
    if isinstance(metric, Scorer) and not metric.methods:
        return None, metric.sums_of_model(fitted.model, data, truth)[0]
    method = method_for(metric, fitted.model)
    if method not in responses:
        responses[method] = respond(fitted, method, data, truth)
    return method, metric.sums(truth, responses[method][None])[0]


def method_for(metric: Metric, model: Any) -> str:
    """The first of the metric's methods that the model has; failing that, one that will raise."""
    return next((name for name in metric.methods if hasattr(model, name)), metric.methods[-1])


def respond(fitted: Fit, method: str, data: Dataset, truth: Truth) -> Any:
    response = getattr(fitted.model, method)(fitted.recipe.guard(data).X)
    learned = None if method == "predict" else getattr(fitted.model, "classes_", None)
    return align(response, method, learned, truth.classes)
