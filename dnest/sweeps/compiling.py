"""Compiling loops with Numba, and keeping them for later runs.

Importing this module imports Numba, so only code that is about to use a kernel does.
"""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, wraps
from typing import Any

import locket
import numba
from numba import types
from numba.core import event

# Sums may be reordered, so that they use vector instructions. NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def read_only(dtype: Any, n_axes: int = 1) -> Any:
    """The type of a contiguous array that a kernel only reads. It also accepts writable ones."""
    return types.Array(dtype, n_axes, "C", readonly=True)


VECTOR, INDICES, OUTPUT = read_only(types.float64), read_only(types.intp), types.float64[::1]

ANY_MATRIX, SAME_MATRIX = object(), object()

# For a function that only kernels call. A cached kernel does not notice a change in one.
helper: Any = numba.njit(**_OPTIONS)


def kernel(*argument_types: Any) -> Callable[[Any], Any]:
    """Compile a function, or load it, when it is first called.

    If the first type is `ANY_MATRIX`, that happens for each dtype that the first argument has.
    `SAME_MATRIX` is then a writable matrix of that dtype.
    """

    def lazily(function: Any) -> Any:
        @cache
        def version(dtype: Any) -> Any:
            if dtype is None:
                return _compile(function, argument_types)
            item = numba.from_dtype(dtype)
            rest = (item[:, ::1] if one is SAME_MATRIX else one for one in argument_types[1:])
            return _compile(function, (read_only(item, 2), *rest))

        @wraps(function)
        def call(first: Any, *rest: Any) -> Any:
            return version(first.dtype if argument_types[0] is ANY_MATRIX else None)(first, *rest)

        return call

    return lazily


def _compile(function: Any, signature: tuple[Any, ...]) -> Any:
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with ExitStack() as stack:
        kept = False
        # There may be no writable folder, and some clusters' file systems have no locks.
        with suppress(RuntimeError, OSError):
            dispatcher.enable_caching()  # beside the source, or else in the user's cache folder
            kept = True
            # Workers that start together wait for the first, and then load what it has compiled.
            stack.enter_context(locket.lock_file(os.path.join(dispatcher.stats.cache_path, "lock")))
        with event.install_listener("numba:compile", _Notice(kept)):
            dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


class _Notice(event.Listener):
    def __init__(self, kept: bool) -> None:
        self.kept = kept

    def on_start(self, started: Any) -> None:
        _explain_wait(self.kept)

    def on_end(self, ended: Any) -> None:
        pass


@cache
def _explain_wait(kept: bool) -> None:
    later = (
        "Later runs reuse it." if kept else "Set NUMBA_CACHE_DIR to a writable folder to keep it."
    )
    print(f"dnest is compiling its solvers, which takes a few seconds. {later}", file=sys.stderr)


@helper
def coordinate_step(
    w: float, slope: float, bend: float, l1: float, l2: float, goal: float
) -> float:
    """How far one coefficient is from its minimum. Rounding alone moves none off zero."""
    pull = bend * w - slope
    excess = abs(pull) - l1
    if excess <= (goal / 2 if w == 0 else 0.0):
        return -w
    return (excess if pull > 0 else -excess) / (bend + l2) - w
