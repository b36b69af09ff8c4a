"""Clumping and thresholding: one GWAS serves every r² limit, window and p threshold."""

from collections.abc import Sequence
from typing import Any

from dnest.data.genotypes.selection import Genotypes
from dnest.sweeps.blocks import BlockSweep
from dnest.sweeps.clumping.layout import layout_of
from dnest.sweeps.interface import Setting, Swept


class ClumpingSweep(BlockSweep):
    estimators = ("dnest.Clumping",)
    varies = ("r2", "window_kb", "p_value")

    def declines(self, estimator: Any, setting: Setting) -> str | None:
        invalid = (name for name, value in setting.items() if not estimator.rules[name][0](value))
        return next((f"{name} is out of range" for name in invalid), None)

    def n_blocks(self, X: Any) -> int:
        return len(layout_of(X.cohort).blocks) if isinstance(X, Genotypes) else 0

    def prepare(self, estimator: Any, X: Any, y: Any, groups: Any) -> Any:
        return estimator.null_model(X, y, groups)

    def scan(self, estimator: Any, settings: Sequence[Setting], prepared: Any, block: int) -> Any:
        from dnest.sweeps.clumping.scan import Grid, Scan  # late: Numba loads slowly

        filters = estimator.min_frequency, estimator.max_missing
        return Scan.of(
            prepared.training.genotypes, block, prepared.null, Grid.of(settings), filters
        )

    def join(
        self, estimator: Any, settings: Sequence[Setting], prepared: Any, scans: Sequence[Any]
    ) -> Swept:
        swept: Swept = prepared.scores(settings, scans)
        return swept

    def install(self, estimator: Any, swept: Any) -> None:
        swept.install(estimator)


SWEEPS = [ClumpingSweep()]
