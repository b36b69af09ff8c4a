"""Taking an object apart into the values that decide how it behaves."""

import copyreg
import io
import pickle
import sys
import threading
import weakref
from collections.abc import ItemsView, KeysView, ValuesView
from functools import cached_property
from types import CodeType, MappingProxyType, MethodType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from dnest.data.digest import PLAIN
from dnest.data.genotypes import Genotypes
from dnest.data.rows import Rows
from dnest.runtime.store.functions import Library, instructions
from dnest.runtime.store.libraries import is_library

_LOCKS = (type(threading.Lock()), type(threading.RLock()))
# Entries of an object's state that decide nothing.
_NOTES = ("__doc__", "__module__", "__annotations__", "_sklearn_version")


def parts_of(thing: Any) -> Any:
    """Raises whatever the object raises if it cannot be taken apart."""
    if isinstance(thing, Rows):
        return thing.fingerprint
    if isinstance(thing, Genotypes):  # by content, so that the files may be moved or copied
        return [one.digest() for one in thing.cohort.sets], thing.rows, thing.table
    if isinstance(thing, CodeType):
        return instructions(thing)
    if isinstance(thing, MethodType):
        return thing.__func__, thing.__self__
    if isinstance(thing, staticmethod | classmethod):
        return thing.__func__
    if isinstance(thing, property):
        return thing.fget, thing.fset, thing.fdel
    if isinstance(thing, cached_property):
        return thing.func
    if isinstance(thing, weakref.ref):
        return thing()
    if isinstance(thing, MappingProxyType):
        return dict(thing)
    if isinstance(thing, KeysView | ValuesView | ItemsView):
        return list(thing)
    if _gives_no_values(thing):
        return None
    reducer = copyreg.dispatch_table.get(type(thing))
    reduced = reducer(thing) if reducer else thing.__reduce_ex__(4)
    # The user's own `__getstate__` may leave out what a fit in this process still reads.
    own = None if is_library(type(thing).__module__) else object.__getstate__(thing)
    if isinstance(reduced, str):
        return _named(thing, reduced), own
    make, arguments, state, items, pairs, *setter = (*reduced, None, None, None, None)[:6]
    state, own = _without_notes(thing, state), _without_notes(thing, own)
    return make, arguments, state, list(items or ()), list(pairs or ()), setter, own


def _gives_no_values(thing: Any) -> bool:
    """A lock, or a stream that is only written to."""
    if isinstance(thing, io.IOBase):
        return thing is sys.stdout or thing is sys.stderr or not thing.readable()
    return isinstance(thing, _LOCKS)


def _named(thing: Any, name: str) -> Any:
    if hasattr(thing, "cache_parameters"):  # functools.lru_cache
        return thing.__wrapped__
    if isinstance(thing, np.ufunc):  # most do not know their module
        for module in ("numpy", "scipy.special"):
            if getattr(sys.modules.get(module), name, None) is thing:
                return Library(f"{module}.{name}")
    pickle.dumps(thing)  # raises unless the name leads to this very object
    module = pickle.whichmodule(thing, name)  # type: ignore[attr-defined]
    if is_library(module):
        return Library(f"{module}.{name}")
    return name, sys.modules[module], _without_notes(thing, getattr(thing, "__dict__", None))


def _without_notes(owner: Any, state: Any) -> Any:
    if type(state) is not dict:
        return state
    state = {name: value for name, value in state.items() if name not in _NOTES}
    if isinstance(owner, np.vectorize):
        state.pop("_ufunc", None)  # a cache
    package = type(owner).__module__.partition(".")[0]
    if package == "scipy" and _is_global_generator(state.get("_random_state")):
        del state["_random_state"]
    if package == "sklearn" and isinstance(owner, BaseEstimator):
        return {name: as_list(value) for name, value in state.items()}
    return state


def _is_global_generator(generator: Any) -> bool:
    """An unseeded scipy distribution holds numpy's global generator, or a copy once cloned."""
    return isinstance(generator, np.random.RandomState) and (
        pickle.dumps(generator.get_state(legacy=False))
        == pickle.dumps(check_random_state(None).get_state(legacy=False))
    )


def as_list(value: Any) -> Any:
    """A flat sequence of plain values as a list, for a reader to whom the container is no matter.

    The user's code is no such reader: `values * 2` repeats a list and doubles an array.
    """
    if type(value) in (list, tuple, range) or (type(value) is np.ndarray and value.ndim == 1):
        items = [as_scalar(item) for item in value]
        return items if all(type(item) in PLAIN for item in items) else value
    return as_scalar(value)


def as_scalar(value: Any) -> Any:
    plain = isinstance(value, np.generic) and value.dtype.kind in "biufcU"
    return value.item() if plain else value
