"""Two LAPACK routines, called so that other threads can run meanwhile.

`scipy.linalg.lapack` keeps the interpreter lock throughout a call. The same routines in SciPy's
Cython interface, called through ctypes, do not.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from scipy import LowLevelCallable
from scipy.linalg import cython_lapack

from dnest.data.rows import Array


def tridiagonalize(A: Array) -> tuple[Array, Array, Array, Array]:
    """`dsytrd` on the lower triangle: reflectors, diagonal, off-diagonal and reflector scales."""
    n, packed = len(A), np.array(A.T, dtype=float, order="F")
    diagonal, off, scales, work = np.empty(n), np.empty(n - 1), np.empty(n - 1), np.empty(32 * n)
    _call("dsytrd", b"L", n, packed, n, diagonal, off, scales, work, len(work))
    return packed, diagonal, off, scales


def solve_definite(A: Array, b: Array) -> Array | None:
    """`posv` for one vector, in the precision of A, which it overwrites. None if that fails."""
    A = np.require(A, np.float32 if A.dtype == np.float32 else float, ["C", "W", "A"])
    n, x = len(A), np.array(b, dtype=A.dtype)
    if A.shape != (n, n) or x.shape != (n,):
        raise ValueError(f"Shapes {A.shape} and {x.shape} are not those of a linear system.")
    name = "sposv" if A.dtype == np.float32 else "dposv"
    return x if _call(name, b"L", n, 1, A, n, x, n) == 0 else None


def _call(name: str, *arguments: Any) -> int:
    info = ctypes.c_int()
    _routine(name)(*map(_pointer, arguments), ctypes.byref(info))
    return info.value


def _pointer(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return value if isinstance(value, bytes) else ctypes.byref(ctypes.c_int(value))


@cache
def _routine(name: str) -> Any:
    exported = LowLevelCallable.from_cython(cython_lapack, name)
    opener = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = opener(("PyCapsule_GetPointer", ctypes.pythonapi))
    return ctypes.CFUNCTYPE(None)(address(exported.function, exported.signature.encode()))
