"""Gradient boosting: the longest run passes through every shorter one."""

from collections.abc import Iterator, Sequence
from typing import Any

from dnest.data.rows import Array
from dnest.sweeps.interface import Setting
from dnest.sweeps.sizes import SizeSweep


class GradientBoostingSweep(SizeSweep):
    estimators: tuple[str, ...] = (
        "sklearn.GradientBoostingClassifier",
        "sklearn.GradientBoostingRegressor",
    )
    varies = ("n_estimators",)

    def responses(self, model: Any, sizes: Sequence[int], X: Any, method: str) -> Iterator[Array]:
        for size, response in enumerate(getattr(model, f"staged_{method}")(X), start=1):
            if response.shape[1:] == (1,):
                response = response[:, 0]
            if size in sizes:
                yield response
        # A run that stopped early would have stopped there under any higher limit.
        yield from (response for limit in sizes if limit > size)


class HistGradientBoostingSweep(GradientBoostingSweep):
    estimators = (
        "sklearn.HistGradientBoostingClassifier",
        "sklearn.HistGradientBoostingRegressor",
        "dnest.RelativeBoostingRegressor",
    )
    varies = ("max_iter",)


class XGBoostSweep(SizeSweep):
    estimators = ("xgboost.XGBClassifier", "xgboost.XGBRegressor")
    varies = ("n_estimators",)

    def declines(self, estimator: Any, setting: Setting) -> str | None:
        params = estimator.get_params()
        rewrites = params["booster"] not in (None, "gbtree") or _has(
            params, "rate_drop", "one_drop"
        )
        if rewrites or _has(params, "callbacks", "early_stopping_rounds", "process_type"):
            return "with this booster or these callbacks, later rounds may change earlier ones"
        return super().declines(estimator, setting)

    def responses(self, model: Any, sizes: Sequence[int], X: Any, method: str) -> Iterator[Array]:
        return (getattr(model, method)(X, iteration_range=(0, int(size))) for size in sizes)


class LightGbmSweep(SizeSweep):
    estimators = ("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor")
    varies = ("n_estimators",)

    def declines(self, estimator: Any, setting: Setting) -> str | None:
        params = estimator.get_params()
        # LightGBM takes many aliases for the kind of boosting and the number of rounds.
        aliases = ("boost", "iter", "round", "num_tree", "early_stop")
        extra = [name for name in params if name != "boosting_type"]
        if params["boosting_type"] != "gbdt" or any(a in name for name in extra for a in aliases):
            return "with these settings, later rounds may change earlier ones"
        return super().declines(estimator, setting)

    def responses(self, model: Any, sizes: Sequence[int], X: Any, method: str) -> Iterator[Array]:
        return (getattr(model, method)(X, num_iteration=int(size)) for size in sizes)


def _has(params: dict[str, Any], *names: str) -> bool:
    return any(params.get(name) for name in names)


SWEEPS = [GradientBoostingSweep(), HistGradientBoostingSweep(), XGBoostSweep(), LightGbmSweep()]
