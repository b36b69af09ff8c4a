"""SelectKBest and SelectPercentile: the features are scored once, whatever number is kept."""

import copy
from collections.abc import Sequence
from typing import Any

from dnest.sweeps.interface import Setting, StepSweep
from dnest.sweeps.settings import is_count, is_positive


class KBestSweep(StepSweep):
    estimators = ("sklearn.SelectKBest",)
    varies = ("k",)
    knows: dict[str, Any] = {"k": lambda k: is_count(k) or k == "all", "score_func": callable}

    def fit(self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any) -> Sequence[Any]:
        scored = estimator.set_params(**settings[0]).fit(X, y)
        return [copy.copy(scored).set_params(**setting) for setting in settings]


class PercentileSweep(KBestSweep):
    estimators = ("sklearn.SelectPercentile",)
    varies = ("percentile",)
    knows = {
        "percentile": lambda share: is_positive(share) and share <= 100,
        "score_func": callable,
    }


SWEEPS = [KBestSweep(), PercentileSweep()]
