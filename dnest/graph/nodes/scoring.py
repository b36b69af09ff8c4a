"""The node that scores an inner fit."""

from time import perf_counter
from typing import Any

from dnest.data.dataset import Dataset
from dnest.data.rows import Array
from dnest.graph.nodes.fitting import apply, as_stage
from dnest.graph.nodes.node_results import Context, Fit, Output, Scores, Stage
from dnest.procedure.adjusting.arguments import Adjusting, Labels
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.scorers import Scorer
from dnest.procedure.tasks.responses import check_rows
from dnest.procedure.tasks.target import Truth, align


def score(fitted: Fit, held_out: Dataset | Stage, context: Context, fold: int, c: int) -> Scores:
    """Candidate `c` on the validation rows of inner fold `fold`."""
    stage = as_stage(held_out)
    truth = Truth.of(stage.data, context.task)
    scores = Scores(fold, (c,), truth.weights.sum(), [None], [fitted.seconds])
    failure, warned = fitted.failure or stage.failure, fitted.warnings + stage.warnings
    if fitted.model is None and not fitted.failure:
        return scores  # a slot that the search left empty
    if not failure:
        start = perf_counter()
        outcome = context.environment.call(_score, fitted, stage.data, truth, context)
        scores.sums[0], output = outcome.value or (None, None)
        if output:
            scores.labels, scores.outputs[c] = Labels.of(truth), output
        failure, warned = outcome.failure, warned + outcome.warnings
        scores.seconds[0] += perf_counter() - start
    if failure:
        scores.failures[c] = failure
    if warned:
        scores.warnings[c] = warned
    return scores


def _score(
    fitted: Fit, data: Dataset, truth: Truth, context: Context
) -> tuple[Array, Output | None]:
    responses: dict[str, Any] = {}
    _, sums = measure(context.metrics[0], fitted, data, truth, responses)
    if context.adjusting is None:
        return sums, None
    method = method_for(context.adjusting, fitted.model)
    output = responses[method] if method in responses else respond(fitted, method, data, truth)
    check_rows(output.shape, len(truth.weights))
    return sums, (method, output)


def measure(
    metric: Metric, fitted: Fit, data: Dataset, truth: Truth, responses: dict[str, Any]
) -> tuple[str | None, Array]:
    """The method that supplied predictions, which are kept in `responses`, and the sums."""
    if isinstance(metric, Scorer) and not metric.methods:
        model = fitted.recipe.bound(fitted.model, data, for_scorer=True)
        return None, metric.sums_of_model(model, data, truth)[0]
    method = method_for(metric, fitted.model)
    if method not in responses:
        responses[method] = respond(fitted, method, data, truth)
    return method, metric.sums(truth, responses[method][None])[0]


def method_for(reader: Metric | Adjusting, model: Any) -> str:
    """The first of its methods that the model has; failing that, one that will raise."""
    return next((name for name in reader.methods if hasattr(model, name)), reader.methods[-1])


def respond(fitted: Fit, method: str, data: Dataset, truth: Truth) -> Any:
    response = apply(fitted, method, data)
    learned = None if method == "predict" else getattr(fitted.model, "classes_", None)
    return align(response, method, learned, truth.classes)
