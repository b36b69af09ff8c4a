"""What dnest's wrappers of a user's estimator have in common, and how they are put in place."""

import copy
import operator
from collections.abc import Callable
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dnest.procedure.estimators.estimator_types import tags_of


class Wrapper(BaseEstimator):
    """Fits `wrapped` in place, as a pipeline does, and shows its tags and public attributes."""

    # Not `estimator`: `set_params` could not tell it from an ensemble's parameter of that name.
    wrapped: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "wrapped" or hasattr(type(self), name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.wrapped, name)

    def set_params(self, **params: Any) -> Self:
        """The estimator's parameters need no prefix, so a grid that names them still applies."""
        own = self.get_params(deep=False)
        inner = {k: v for k, v in params.items() if k.partition("__")[0] not in own}
        super().set_params(**{k: v for k, v in params.items() if k not in inner})
        if inner:
            self.wrapped.set_params(**inner)
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.wrapped)

    def __sklearn_tags__(self) -> Tags:
        return tags_of(self.wrapped) or super().__sklearn_tags__()

    def __sklearn_is_fitted__(self) -> bool:
        if tags_of(self.wrapped) is None:
            return True  # it has no way to say
        try:
            check_is_fitted(self.wrapped)
        except NotFittedError:
            return False
        return True


def forwarding(method: str) -> Any:
    """A method that goes through the wrapper's `_call`, and exists if the wrapped one does."""

    def forward(self: Any, X: Any, **params: Any) -> Any:
        return self._call(method, X, **params)

    forward.__name__ = method  # scorers tell probabilities from decisions by this
    return available_if(lambda self: hasattr(self.wrapped, method))(forward)


def without(kind: type[Wrapper], model: Any) -> Any:
    """The model with every wrapper of this kind taken off."""
    return replace_parts(model, lambda part: part.wrapped if isinstance(part, kind) else part)


def replace_parts(model: Any, replacement: Callable[[Any], Any]) -> Any:
    """The model with `replacement(part)` for each estimator in it, innermost first.

    Attributes are searched, not parameters, because an ensemble or a search keeps its fitted
    members in attributes of its own naming. `model` is left as it is: whatever holds a replaced
    part is copied, and everything else is shared.
    """
    seen: dict[int, Any] = {}

    def visit(value: Any) -> Any:
        if type(value) in (list, tuple):
            items = [visit(item) for item in value]
            return value if all(map(operator.is_, items, value)) else type(value)(items)
        if isinstance(value, dict):
            if changes := changed(value):
                value = copy.copy(value)
                value.update(changes)
            return value
        if not _is_model(value):
            return value
        if id(value) not in seen:
            part = seen[id(value)] = value  # entered now, in case a member refers back to it
            if not isinstance(value, FrozenEstimator) and (changes := changed(vars(value))):
                part = copy.copy(value)
                vars(part).update(changes)
            seen[id(value)] = replacement(part)
        return seen[id(value)]

    def changed(values: dict[Any, Any]) -> dict[Any, Any]:
        return {key: new for key, old in values.items() if (new := visit(old)) is not old}

    return visit(model)


def _is_model(value: Any) -> bool:
    # The members of a CalibratedClassifierCV predict, but have no parameters.
    kind = type(value)
    is_model = hasattr(kind, "get_params") or hasattr(kind, "predict_proba")
    return is_model and hasattr(value, "__dict__")
