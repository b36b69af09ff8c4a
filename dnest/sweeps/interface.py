"""The interface that every sweep implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from dnest.data.rows import Array

Setting = Mapping[str, Any]


class Declined(Exception):
    """Raised by a sweep that cannot vouch for its answer on this data. Plain fits take over."""


class Swept(ABC):
    """What a sweep learned from one training set."""

    #: A classifier's sorted labels, as in ``classes_``.
    classes: Array | None = None

    @abstractmethod
    def predict(self, X: Any, method: str) -> Iterable[Array | None]:
        """For each setting in turn, what ``getattr(model, method)(X)`` would return.

        None in place of an array sends that one candidate to a plain fit.
        """


class Sweep(ABC):
    """One computation for candidates that differ only in the parameters named in `varies`.

    A sweep must not write into X, y or the weights, nor keep them between calls.
    """

    #: Exact classes, as "package.Class". Subclasses may behave otherwise, and never match.
    estimators: tuple[str | type, ...]
    varies: tuple[str, ...]
    #: A test of the value of each parameter that the sweep takes into account. If this is given,
    #: a candidate is served only if it passes them and has every other parameter at its default.
    knows: Mapping[str, Callable[[Any], bool]] | None = None

    def declines(self, estimator: Any, setting: Setting) -> str | None:
        """Any further reason to give this candidate a plain fit. `setting` has what varies."""
        return None

    @abstractmethod
    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        """Learn every setting from these training rows. `estimator` has the other parameters."""

    def __repr__(self) -> str:
        return type(self).__name__
