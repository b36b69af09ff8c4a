"""Nodes that fit the covariates alone and evaluate them, on the folds of the tuned model."""

from dataclasses import replace

from dnest.data.dataset import Dataset
from dnest.graph.nodes import outer
from dnest.graph.nodes.adjustment import threshold_for
from dnest.graph.nodes.node_results import Context, Evaluation, Fit
from dnest.graph.user_code.required import must_succeed
from dnest.models.adjusted import AdjustedClassifier
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.tasks.target import Truth


def fit(train: Dataset, recipe: Recipe, context: Context, where: str) -> Fit:
    outcome = must_succeed(
        f"Fitting the covariates in {where}", context, _fit, train, recipe, context
    )
    return Fit(recipe, outcome.value, 0.0, outcome.warnings)


def _fit(train: Dataset, recipe: Recipe, context: Context) -> object:
    model = recipe.fit(train)[0]
    if not (context.adjusting and context.adjusting.threshold):
        return model
    # Left at 0.5, it would make the tuned model's threshold look like a gain of the features.
    risks = model.predict_proba(train.X)
    threshold = threshold_for(risks, Truth.of(train, context.task), context)
    return AdjustedClassifier(model, "predict_proba", None, threshold, context.task.threshold_class)


def evaluate(fitted: Fit, test: Dataset, context: Context, where: str) -> Evaluation:
    where = f"the covariates in {where}"
    evaluation = outer.evaluate(fitted, test, replace(context, adjusting=None), where)
    return replace(evaluation, features=None)
