"""Seeds for everything that the user left unseeded, derived from one seed and a path."""

import copy
import hashlib
import inspect
from collections.abc import Iterator
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils.metadata_routing import get_routing_for_object

from dnest.procedure.estimators.estimator_types import kind
from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.estimators.traits import is_estimator, parts


def derive_seed(seed: int, *path: object) -> int:
    digest = hashlib.blake2b("/".join(map(str, (seed, *path))).encode(), digest_size=4).digest()
    return int.from_bytes(digest, "big") >> 1  # some libraries take signed 32-bit seeds only


def is_splitter(thing: Any) -> bool:
    return hasattr(thing, "split") and not isinstance(thing, str | bytes | type)


def uses_groups(splitter: Any) -> bool:
    """A splitter that does not describe its routing is assumed to."""
    describes = hasattr(splitter, "get_metadata_routing")
    return not describes or bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def seeded_splitter(splitter: Any, seed: int) -> Any:
    """A copy of the splitter, seeded if it shuffles without a seed."""
    splitter = copy.deepcopy(splitter)
    if _is_unset(getattr(splitter, "random_state", 0)) and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    return splitter


def seed_estimator(estimator: Any, seed: int) -> None:
    """Set, in place, every unset seed in the estimator, its parts and their splitters."""
    classifies = kind(estimator) == "classifier"
    for prefix, part in parts(estimator):
        if isinstance(part, FrozenEstimator):
            continue
        changes: dict[str, Any] = {}
        for name, value in part.get_params(deep=False).items():
            derived = derive_seed(seed, prefix + name)
            if name == "random_state" and _is_unset(value):
                changes[name] = derived
            elif is_splitter(value) and hasattr(value, "random_state"):
                changes[name] = seeded_splitter(value, derived)
            elif _takes_unset_seed(value):
                changes[name] = partial(value, random_state=derived)
            elif name == "cv" and _shuffles_unseeded(part):
                stratified = classifies and part.target_type != "continuous"
                folds = StratifiedKFold if stratified else KFold
                changes[name] = folds(value, shuffle=True, random_state=derived)
        if changes:
            part.set_params(**changes)
        for listed in searched_estimators(part):
            seed_estimator(listed, derive_seed(seed, prefix))


def searched_estimators(search: Any) -> Iterator[Any]:
    """Those that a search lists as values. `get_params` hides them, but `clone` copies them."""
    for name in ("param_grid", "param_distributions"):
        yield from _estimators_among(search.get_params(deep=False).get(name))


def _estimators_among(values: Any) -> Iterator[Any]:
    if is_estimator(values):
        yield values
    elif isinstance(values, dict | list | tuple):
        for value in values.values() if isinstance(values, dict) else values:
            yield from _estimators_among(value)


def _is_unset(seed: Any) -> bool:
    # A generator object counts as unset: its state depends on what else has drawn from it.
    return seed is None or isinstance(seed, np.random.RandomState | np.random.Generator)


def _takes_unset_seed(value: Any) -> bool:
    """A function such as mutual_info_classif, given as a parameter."""
    if not inspect.isfunction(getattr(value, "func", value)) or not callable(value):
        return False
    parameter = inspect.signature(value).parameters.get("random_state")
    return parameter is not None and _is_unset(parameter.default)


def _shuffles_unseeded(part: Any) -> bool:
    """From scikit-learn 1.9, TargetEncoder takes its seed only inside a splitter."""
    return (
        class_name(part) == "sklearn.TargetEncoder"
        and isinstance(part.cv, Integral)
        and getattr(part, "random_state", "deprecated") == "deprecated"
        and getattr(part, "shuffle", True) is not False
    )
