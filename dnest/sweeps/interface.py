"""The interface that every sweep implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from dnest.data.rows import Array

Setting = Mapping[str, Any]
UNCONVERGED = "The solver stopped at max_iter before it converged."


class Declined(Exception):
    """Raised by a sweep that cannot vouch for its answer on this data. Plain fits take over."""


class Swept(ABC):
    """What a sweep learned from one training set."""

    #: A classifier's sorted labels, as in ``classes_``.
    classes: Array | None = None
    #: Positions of the settings whose fits stopped at their limit of iterations.
    unconverged: Collection[int] = ()

    @abstractmethod
    def predict(self, X: Any, method: str) -> Iterable[Array | None]:
        """For each setting in turn, what ``getattr(model, method)(X)`` would return.

        None in place of an array sends that one candidate to a plain fit.
        """

    def nearby(self) -> "Sequence[Swept]":
        """Of an iterative sweep: two sets of models, on opposite sides of these.

        Each model is as far from its counterpart here as the estimator's own `fit` may stop.
        """
        return ()


class Family(ABC):
    """Says which candidates one computation serves: those that differ only in `varies`.

    It must not write into X, y or the weights, nor keep them between calls.
    """

    #: Exact classes, or their names as "package.Class". Subclasses never match.
    estimators: tuple[str | type, ...]
    varies: tuple[str, ...]
    #: A test of the value of each parameter that the sweep takes into account. If this is given,
    #: a candidate is served only if it passes them and has every other parameter at its default.
    knows: Mapping[str, Callable[[Any], bool]] | None = None
    #: False if the sweep would only decline a sparse X, which the plan can then say at once.
    takes_sparse = True

    def declines(self, estimator: Any, setting: Setting) -> str | None:
        """Any further reason to give this candidate a plain fit. `setting` has what varies."""
        return None

    def __repr__(self) -> str:
        return type(self).__name__


class Sweep(Family):
    """A sweep of a model: an estimator on its own, or the last step of a pipeline."""

    #: True if each column of a 2-D y is fitted as it would be alone. A permutation test then
    #: fits many permutations in one call.
    fits_targets_apart = False
    #: True if the sweep only comes near the estimator's own `fit`. `Swept.nearby` says how near,
    #: and candidates between which that leaves the choice open get plain fits.
    iterative = False

    @abstractmethod
    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        """Learn every setting from these training rows. `estimator` has the other parameters."""

    def after(self, step: Any, estimator: Any) -> "Sweep | None":
        """A sweep that also does the work of `step`, the transformer just before the model."""
        return None

    def exact(self, estimator: Any) -> "Sweep | None":
        """A sweep that gives the very models of the estimator's own `fit`, for rechecks."""
        return None

    def on_sparse(self) -> "Sweep":
        """The sweep to use if X may be sparse."""
        return self

    def in_parts(self, n_rows: int, n_features: int) -> "InParts | None":
        """A way to fit on dense training sets of this shape that is cheaper from their parts."""
        return None


class InParts(ABC):
    """Fits from summaries of the inner folds that make up a training set.

    Each fold is summarized once and serves every training set that contains it. Equal objects
    share their summaries.
    """

    #: A function of two summaries, for what cannot be known from one part alone.
    relate: Callable[[Any, Any], Any] | None = None

    @abstractmethod
    def summarize(self, X: Any, y: Any, weights: Array | None) -> Any: ...

    @abstractmethod
    def fit(
        self,
        sweep: Any,
        estimator: Any,
        settings: Sequence[Setting],
        parts: Sequence[Any],
        pairs: Mapping[tuple[int, int], Any],
    ) -> Swept:
        """`pairs[a, b]`, for a < b, relates `parts[a]` to `parts[b]`."""


class StepSweep(Family):
    """A sweep of a transformer, anywhere before the last step of a pipeline."""

    @abstractmethod
    def fit(self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any) -> Sequence[Any]:
        """A fitted transformer for each setting, or None for one that needs a plain fit."""
