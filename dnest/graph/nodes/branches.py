"""Nodes that fit the branches of a ColumnTransformer or FeatureUnion apart, and join them again."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing  # documented and public, despite the underscore

from dnest.data.dataset import Dataset
from dnest.graph.nodes.fitting import as_stage, fit_step
from dnest.graph.nodes.node_results import Context, Stage
from dnest.graph.user_code.environment import Failure
from dnest.procedure.estimators.recipe import Recipe


@dataclass(frozen=True, eq=False)
class BranchColumns:
    """A branch's columns as the composite gives them. The audit would take a bare list for data."""

    selector: Any


def enter_branch(train: Dataset | Stage, given: BranchColumns) -> Stage:
    """The input of one branch: the given columns, or for None all of them."""
    stage, columns = as_stage(train), given.selector
    if stage.failure or columns is None:
        return Stage(stage.data, failure=stage.failure)
    try:
        chosen = columns(stage.data.X) if callable(columns) else columns
        return Stage(stage.data.with_features(_safe_indexing(stage.data.X, chosen, axis=1)))
    except Exception as error:
        return Stage(stage.data, failure=Failure.of(error))


def join_branches(
    train: Dataset | Stage,
    recipe: Recipe,
    context: Context,
    sharers: int,
    names: Sequence[str],
    *branches: Stage,
) -> Stage:
    """Let the real composite stack, weigh and name the outputs of branches that are fitted.

    A branch that failed is left for the composite to fit: it may skip it, as it does one without
    columns, and otherwise raises its own error.
    """
    fitted = {name: b for name, b in zip(names, branches, strict=True) if not b.failure}
    composite = recipe.build().set_params(**{name: _Fitted(b) for name, b in fitted.items()})
    stage = as_stage(train)
    stage = replace(
        stage,
        seconds=stage.seconds + sum(branch.seconds for branch in branches),
        warnings=sum((branch.warnings for branch in fitted.values()), stage.warnings),
    )
    return fit_step(stage, recipe, context, sharers, composite)


class _Fitted(BaseEstimator):
    """Stands in for a branch whose steps were fitted on the same rows by earlier nodes."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    def __sklearn_clone__(self) -> "_Fitted":
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any = None) -> "_Fitted":
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        # Composites rename the columns of what they are given; other candidates share this.
        return (
            self.stage.data.X.copy(deep=False)
            if _is_frame(self.stage.data.X)
            else self.stage.data.X
        )

    def transform(self, X: Any) -> Any:
        for step in self.stage.fits:
            X = step.model.transform(X if step.recipe.template.read_only else copy.deepcopy(X))
        return X

    def get_feature_names_out(self, names: Any = None) -> Any:
        for step in self.stage.fits:
            names = step.model.get_feature_names_out(names)
        return names

    def set_output(self, *, transform: Any = None) -> "_Fitted":
        return self


def _is_frame(X: Any) -> bool:
    return hasattr(X, "iloc")
