"""The data set in a file that worker processes map, instead of receiving it with every task."""

import io
import mmap
import pickle
import threading
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from dnest.data.dataset import Dataset
from dnest.data.rows import Array

_ALIGNMENT, _STEP = 64, 2**22
Spans = tuple[tuple[int, int], ...]


class Image:
    """A data set's pickle, with its arrays laid out after it so that they can be used in place.

    It holds no copy of an array of numbers, however that lies in memory.
    """

    def __init__(self, dataset: Dataset, settings: Sequence[Any] = (), ending: bytes = b"") -> None:
        file, arrays = io.BytesIO(), list[Array]()
        _Pickler(file, arrays).dump((dataset, settings))
        self._parts = [_bytes(file.getbuffer()), *arrays, _bytes(ending)]
        self._spans, end = [], 0
        for part in self._parts:
            start = end + -end % _ALIGNMENT
            self._spans.append((start, end := start + part.nbytes))
        self.spans: Spans = tuple(self._spans[:-1])
        self.size = end

    def read(self, offset: int, size: int) -> bytes:
        """Part of the file's content."""
        stop = min(offset + size, self.size)
        piece = np.zeros(stop - offset, np.uint8)
        for at in range(bisect(self._spans, offset, key=itemgetter(1)), len(self._parts)):
            (start, end), part = self._spans[at], self._parts[at]
            if start >= stop:
                break
            low, high = max(start, offset), min(end, stop)
            first, skipped = divmod(low - start, part.itemsize)
            last = -((start - high) // part.itemsize)
            values = part[first:last] if part.ndim == 1 else part.flat[first:last]
            content = np.ascontiguousarray(values).view(np.uint8)
            piece[low - offset : high - offset] = content[skipped : skipped + high - low]
        return piece.tobytes()

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            for (start, _), part in zip(self._spans, self._parts, strict=True):
                file.write(bytes(start - file.tell()))
                if part.flags.c_contiguous:
                    file.write(part.reshape(-1).view(np.uint8).data)
                else:
                    for offset in range(start, start + part.nbytes, _STEP):
                        file.write(self.read(offset, min(_STEP, start + part.nbytes - offset)))


class _Pickler(cloudpickle.Pickler):
    """NumPy would copy strided and memory-mapped arrays into the pickle itself."""

    def __init__(self, file: io.BytesIO, arrays: list[Array]) -> None:
        stand_ins: dict[int, tuple[pickle.PickleBuffer, Array]] = {}

        def set_aside(buffer: pickle.PickleBuffer) -> None:
            is_stand_in = id(buffer) in stand_ins
            arrays.append(stand_ins[id(buffer)][1] if is_stand_in else _bytes(buffer.raw()))

        super().__init__(file, protocol=5, buffer_callback=set_aside)
        self._stand_ins = stand_ins

    def reducer_override(self, thing: Any) -> Any:
        if type(thing).__module__ == "pandas.core.internals.blocks":
            return thing.__reduce_ex__(4)  # under protocol 5, pandas copies strided columns
        if type(thing) not in (np.ndarray, np.memmap) or thing.dtype.kind not in "biufc":
            return super().reducer_override(thing)
        if type(thing) is np.ndarray and thing.flags.forc:
            return NotImplemented
        order = "F" if thing.flags.fnc else "C"
        stand_in, values = pickle.PickleBuffer(b""), np.asarray(thing)
        self._stand_ins[id(stand_in)] = stand_in, values.T if order == "F" else values
        return _array, (stand_in, thing.dtype, thing.shape, order)


def _bytes(buffer: Any) -> Array:
    return np.frombuffer(buffer, np.uint8)


def _array(buffer: Any, dtype: Any, shape: tuple[int, ...], order: Any) -> Array:
    return np.frombuffer(buffer, dtype).reshape(shape, order=order)


@dataclass(frozen=True, eq=False, repr=False)
class MappedDataset(Dataset):
    """Written out when it is first pickled; from then on a pickle is just the file's name."""

    path: Path = Path()
    settings: Sequence[Any] = ()  # on a cluster, what its tasks refer to by position
    spans: list[tuple[int, int]] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            if not self.spans:
                image = Image(Dataset(self.X, self.y, self.per_row))
                image.write(self.path)
                self.spans.extend(image.spans)
        return read_image, (self.path, tuple(self.spans))


@lru_cache(maxsize=1)
def read_image(path: Path, spans: Spans) -> MappedDataset:
    # Touch every page now: loky restarts a worker whose memory grows after its first task.
    return map_image(path, spans, touch=True)


def map_image(path: Path, spans: Spans, touch: bool = False) -> MappedDataset:
    with path.open("rb") as file:
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if touch:
        bytes(mapped[:: mmap.PAGESIZE])
    skeleton, *buffers = (mapped[start:end] for start, end in spans)
    dataset, settings = pickle.loads(skeleton, buffers=buffers)
    return MappedDataset(
        dataset.X, dataset.y, dataset.per_row, path=path, settings=settings, spans=list(spans)
    )
