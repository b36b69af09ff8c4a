"""Sweeps that read the markers in blocks, each of which is a node of the graph."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from dnest.data.rows import Array
from dnest.sweeps.interface import Setting, Sweep, Swept


class BlockSweep(Sweep):
    """A fit in three stages: the null model, a scan of each block, and a join of the scans.

    The estimator's own `fit` takes the same stages, so refits are shared out in blocks too. It may
    take `groups`, and nothing else.
    """

    @abstractmethod
    def n_blocks(self, X: Any) -> int:
        """From the list of markers alone, so that the plan can fix it. 0 if X cannot be scanned."""

    @abstractmethod
    def prepare(self, estimator: Any, X: Any, y: Any, groups: Any) -> Any:
        """The null model: all that the later stages know of the rows."""

    @abstractmethod
    def scan(self, estimator: Any, settings: Sequence[Setting], prepared: Any, block: int) -> Any:
        """What is learned from one block. A store keeps it."""

    @abstractmethod
    def join(
        self, estimator: Any, settings: Sequence[Setting], prepared: Any, scans: Sequence[Any]
    ) -> Swept: ...

    @abstractmethod
    def install(self, estimator: Any, swept: Any) -> None:
        """Set the fitted attributes, from a sweep of the estimator's own setting alone."""

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        return self.finish(estimator, settings, X, self.prepare(estimator, X, y, None))

    def finish(
        self,
        estimator: Any,
        settings: Sequence[Setting],
        X: Any,
        prepared: Any,
        scans: Sequence[Any] = (),
    ) -> Swept:
        """Join the scans, after making any that are absent or None."""
        done = {block: scan for block, scan in enumerate(scans) if scan is not None}
        scans = [
            done[block] if block in done else self.scan(estimator, settings, prepared, block)
            for block in range(self.n_blocks(X))
        ]
        return self.join(estimator, settings, prepared, scans)

    def refit(self, estimator: Any, X: Any, y: Any, groups: Any, scans: Sequence[Any] = ()) -> None:
        own, prepared = [estimator.get_params(deep=False)], self.prepare(estimator, X, y, groups)
        self.install(estimator, self.finish(estimator, own, X, prepared, scans))
