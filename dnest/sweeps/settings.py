"""Parameter values: reading them, and the tests by which a sweep says which it covers."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.interface import Family, Setting


def unknown_setting(sweep: Family, estimator: Any, params: Mapping[str, Any]) -> str | None:
    """Which of these parameters the sweep does not cover, if any."""
    if sweep.knows is None:
        return None
    for name, value in params.items():
        if not (name in sweep.knows and sweep.knows[name](value)):
            default = _defaults(estimator.__class__).get(name)
            if name in sweep.varies or repr(value) != repr(default):
                return f"the sweep does not cover {name}={value!r:.40}"
    return None


@cache
def _defaults(cls: type) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(cls).parameters.items()}


def values_of(settings: Sequence[Setting], name: str) -> Array:
    return np.array([setting[name] for setting in settings], dtype=float)


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def is_positive(value: Any) -> bool:
    return is_number(value) and value > 0


def is_fraction(value: Any) -> bool:
    return is_number(value) and 0 <= value <= 1


def is_count(value: Any) -> bool:
    return is_whole(value) and value >= 1


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0


def is_seed(value: Any) -> bool:
    return isinstance(value, Integral) and 0 <= int(value) < 2**32


def is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def is_class_weight(value: Any) -> bool:
    return isinstance(value, dict) or value == "balanced"


def one_of(*known: Any) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str | int | float | None) and value in known
