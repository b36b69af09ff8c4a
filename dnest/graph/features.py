"""What a refitted model shows of the features."""

from typing import Any


def read_features(model: Any, X: Any) -> Any:
    return None
