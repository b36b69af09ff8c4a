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


def cholesky(A: Array, size: int) -> bool:
    """`dpotrf` in place on A[:size, :size], whose upper triangle becomes R. False if it fails."""
    if A.dtype != float or not A.flags.carray or not 0 < size <= min(A.shape):
        raise ValueError(f"An array of {A.dtype} and shape {A.shape} cannot hold the factor.")
    return _call("dpotrf", b"L", size, A, A.shape[1]) == 0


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
