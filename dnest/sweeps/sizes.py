"""Sweeps of an ensemble's size: the largest is fitted, and its first members stand for the rest."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from dnest.data.rows import Array
from dnest.procedure.estimators.wrappers.labels import accepting_labels, needs_codes
from dnest.sweeps.inputs import weight_keyword
from dnest.sweeps.interface import Declined, Setting, Sweep, Swept
from dnest.sweeps.settings import is_count


class SizeSweep(Sweep):
    """The estimator's own `fit` does the work, so any input and any other setting will do."""

    @abstractmethod
    def responses(self, model: Any, sizes: Sequence[int], X: Any, method: str) -> Iterable[Array]:
        """The model's output at each of `sizes`, which are in ascending order."""

    def declines(self, estimator: Any, setting: Setting) -> str | None:
        (name,) = self.varies
        size = setting[name]
        return None if is_count(size) else f"the sweep does not cover {name}={size!r}"

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        (name,) = self.varies
        sizes = [setting[name] for setting in settings]
        model = estimator.set_params(**{name: max(sizes)})
        model = accepting_labels(model, y) if needs_codes(model) else model
        model.fit(X, y, **weight_keyword(weights))
        classes = getattr(model, "classes_", None)
        if isinstance(classes, list):
            raise Declined("y has several columns of labels")
        return _Largest(self, model, sizes, classes)


@dataclass
class _Largest(Swept):
    sweep: SizeSweep
    model: Any
    sizes: Sequence[int]
    classes: Array | None

    def predict(self, X: Any, method: str) -> list[Array | None]:
        rising = sorted(set(self.sizes))
        by_size = dict(
            zip(rising, self.sweep.responses(self.model, rising, X, method), strict=True)
        )
        return [by_size[size] for size in self.sizes]
