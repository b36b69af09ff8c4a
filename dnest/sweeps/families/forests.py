"""Random forests and extra trees: with one seed, a small forest is the start of a large one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_array

from dnest.data.rows import Array
from dnest.sweeps.interface import Declined
from dnest.sweeps.sizes import SizeSweep


class ForestSweep(SizeSweep):
    estimators = (
        *(
            f"sklearn.{forest}{task}"
            for forest in ("RandomForest", "ExtraTrees")
            for task in ("Classifier", "Regressor")
        ),
        "dnest.RelativeForestRegressor",
    )
    varies = ("n_estimators",)

    def responses(self, model: Any, sizes: Sequence[int], X: Any, method: str) -> Iterator[Array]:
        if method not in ("predict", "predict_proba"):
            raise Declined(f"the sweep has no {method}")
        X = check_array(X, dtype=np.float32, accept_sparse="csr", ensure_all_finite="allow-nan")
        model.estimators_[0].predict(X)  # checks X once for all trees
        classifies = is_classifier(model)
        total: Any = 0.0
        for size, tree in enumerate(model.estimators_, start=1):
            total += (tree.predict_proba if classifies else tree.predict)(X, check_input=False)
            if size in sizes:
                mean = total / size
                yield (
                    model.classes_[mean.argmax(axis=1)]
                    if classifies and method == "predict"
                    else mean
                )


SWEEPS = [ForestSweep()]
