"""Per-row values for members of a wrapper that holds rows out while it is fitted.

Routing slices values for each member's `fit` only. These stand-ins, which last for one fit, give
the member's predictions for the held-out rows their slice too.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import (
    MetadataRequest,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
)

from dnest.data.dataset import Dataset, n_rows
from dnest.procedure.estimators.wrappers.base import Wrapper, forwarding, without
from dnest.procedure.estimators.wrappers.row_params import bind, routing_name


class SearchScorer:
    """Takes the place of a search's `scoring`, for which routing does slice the values."""

    def __init__(self, scoring: Any, names: tuple[str, ...]) -> None:
        self.scoring = scoring
        self.names = names

    def __call__(self, model: Any, X: Any, y: Any = None, **values: Any) -> Any:
        weights = {k: v for k, v in values.items() if k == "sample_weight"}
        return check_scoring(model, self.scoring)(bind(model, values), X, y, **weights)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner="scoring")
        for name in (*self.names, "sample_weight"):
            request.score.add_request(param=name, alias=routing_name(name))
        return request


class OnPositions(Wrapper):
    """Fits a wrapper that never reads X itself on row numbers, which its members look up.

    `keywords` are those of the whole estimator's `fit`, with the names of their values.
    """

    def __init__(self, wrapped: Any, keywords: Mapping[str, str]) -> None:
        self.wrapped = wrapped
        self.keywords = keywords

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        rows = Dataset(X, None, params)
        wrapper = self.wrapped
        if hasattr(wrapper, "estimators"):
            wrapper.estimators = [
                (name, member if member == "drop" else _Member(member, rows, self.keywords))
                for name, member in wrapper.estimators
            ]
        else:
            wrapper.estimator = _Member(wrapper.estimator, rows, self.keywords)
        # Members look the rest up, since stacking would hand it to its final estimator as well.
        routed = get_routing_for_object(wrapper).consumes("fit", params.keys() & {"sample_weight"})
        wrapper.fit(np.arange(n_rows(X))[:, None], y, **{k: params[k] for k in routed})
        self.wrapped = without(_Member, wrapper)
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        for keyword in self.keywords:
            request.fit.add_request(param=keyword, alias=True)
        return request


class _Member(Wrapper):
    def __init__(self, wrapped: Any, rows: Dataset, keywords: Mapping[str, str]) -> None:
        self.wrapped = wrapped
        self.rows = rows
        self.keywords = keywords

    def __sklearn_clone__(self) -> "_Member":
        return _Member(clone(self.wrapped), self.rows, self.keywords)

    def fit(self, positions: Any, y: Any, **params: Any) -> Self:
        rows = self.rows.at(np.ravel(positions)).copy()
        given = {k: v for k, v in rows.per_row.items() if k != "sample_weight"}
        router = MetadataRouter(owner=type(self).__name__).add(
            member=self.wrapped, method_mapping=MethodMapping().add(caller="fit", callee="fit")
        )
        own = router.route_params(caller="fit", params=given).member.fit
        self.wrapped.fit(rows.X, y, **own, **params)
        return self

    def _call(self, method: str, positions: Any) -> Any:
        rows = self.rows.at(np.ravel(positions))
        values = {self.keywords[keyword]: given for keyword, given in rows.per_row.items()}
        return getattr(bind(self.wrapped, values), method)(rows.X)

    predict = forwarding("predict")
    predict_proba = forwarding("predict_proba")
    predict_log_proba = forwarding("predict_log_proba")
    decision_function = forwarding("decision_function")
