"""Parameter values as JSON, and back, without pickling."""

import json
import math
from typing import Any

import numpy as np


class Described(str):
    """A value that JSON cannot hold, such as an estimator, known only by its description."""

    def __repr__(self) -> str:
        return str(self)


def to_json(value: Any, **options: Any) -> str:
    return json.dumps(_encoded(value), allow_nan=False, **options)


def from_json(text: str | bytes) -> Any:
    return json.loads(text, object_hook=_decoded)


def _encoded(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": repr(value)}
    if isinstance(value, str | int | float | None) and not isinstance(value, Described):
        return value
    if isinstance(value, list | tuple):
        items = [_encoded(item) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encoded(item) for key, item in value.items()}
        return {"$dict": [[_encoded(key), _encoded(item)] for key, item in value.items()]}
    return {"$repr": " ".join(repr(value).split())}


_TAGS: dict[str, Any] = {"$float": float, "$tuple": tuple, "$dict": dict, "$repr": Described}


def _decoded(entries: dict[str, Any]) -> Any:
    if len(entries) == 1 and (tag := next(iter(entries))) in _TAGS:
        return _TAGS[tag](entries[tag])
    return entries
