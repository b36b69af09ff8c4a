"""The penalized polygenic models, whose own `fit` is the same computation for one setting."""

from collections.abc import Sequence
from typing import Any

from dnest.data.rows import Array
from dnest.sweeps.interface import Setting, Sweep, Swept


class PolygenicSweep(Sweep):
    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        return estimator.sweep(settings, X, y, weights)

    def declines(self, estimator: Any, setting: Setting) -> str | None:
        """An invalid value gets a plain fit, which says what is wrong with it."""
        invalid = [name for name in self.varies if not estimator.rules[name][0](setting[name])]
        return f"{invalid[0]} is not valid" if invalid else None


class PolygenicLassoSweep(PolygenicSweep):
    estimators = ("dnest.PolygenicLasso",)
    varies = ("z_penalty", "l1_ratio")


class GBLUPSweep(PolygenicSweep):
    estimators = ("dnest.GBLUP",)
    varies = ("heritability",)


SWEEPS = [PolygenicLassoSweep(), GBLUPSweep()]
