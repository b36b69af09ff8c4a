"""The best and the worst labels that models near a sweep's could give."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.interface import Swept


@dataclass
class ExtremeLabels(Swept):
    """Each row is labelled `right`, or wrongly, if any of the models does that.

    A nearby model turns some rows right and others wrong, and the two can cancel in its score.
    A plain fit may turn only one kind.
    """

    own: Swept
    others: Sequence[Swept]
    y: Any
    right: bool

    def __post_init__(self) -> None:
        self.classes = self.own.classes

    def predict(self, X: Any, method: str) -> Iterator[Array | None]:
        if method != "predict":
            yield from self.others[self.right].predict(X, method)
            return
        each = (models.predict(X, method) for models in (self.own, *self.others))
        for labels, *others in zip(*each, strict=True):
            for other in others:
                if labels is not None and other is not None:
                    labels = np.where((other == self.y) == self.right, other, labels)
            yield labels
