"""A sequence of row positions, compact enough to travel with every task."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


class Rows:
    """Positions in the user's data. Order counts, because it does to many estimators."""

    __slots__ = ("_fingerprint", "_length", "_stored")

    def __init__(self, positions: ArrayLike) -> None:
        positions = np.asarray(positions, dtype=np.int64)
        self._length = len(positions)
        self._stored = positions
        # Most folds are ascending and dense: a bit a row is 1/64 of the index array.
        ascending = self._length > 0 and bool(np.all(positions[1:] > positions[:-1]))
        if ascending and positions[-1] < 64 * self._length:
            mask = np.zeros(positions[-1] + 1, dtype=bool)
            mask[positions] = True
            self._stored = np.packbits(mask)
        content = self._stored.dtype.char.encode() + self._stored.tobytes()
        self._fingerprint = hashlib.blake2b(content, digest_size=16).digest()

    @property
    def positions(self) -> Array:
        if self._stored.dtype == np.uint8:
            return np.flatnonzero(np.unpackbits(self._stored).view(bool))
        return self._stored.copy()

    @property
    def fingerprint(self) -> bytes:
        return self._fingerprint

    def mask(self, n_rows: int) -> Array:
        if self._stored.dtype == np.uint8:
            return np.unpackbits(self._stored, count=n_rows).view(bool)
        mask = np.zeros(n_rows, dtype=bool)
        mask[self._stored] = True
        return mask

    def __len__(self) -> int:
        return self._length

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rows) and self._fingerprint == other._fingerprint

    def __hash__(self) -> int:
        return hash(self._fingerprint)

    def __repr__(self) -> str:
        return f"<{self._length:,} rows>"
