"""The data set in a file that worker processes map, instead of receiving it with every task."""

import mmap
import pickle
import threading
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle

from dnest.data.dataset import Dataset

_ALIGNMENT = 64
Span = tuple[int, int]


@dataclass(frozen=True, eq=False, repr=False)
class MappedDataset(Dataset):
    """Written out when it is first pickled; from then on a pickle is just the file's name."""

    path: Path = Path()
    _spans: list[Span] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            if not self._spans:
                self._spans.extend(_write(Dataset(self.X, self.y, self.per_row), self.path))
        return _read, (self.path, tuple(self._spans))


def _write(dataset: Dataset, path: Path) -> list[Span]:
    buffers: list[pickle.PickleBuffer] = []
    skeleton = cloudpickle.dumps(dataset, protocol=5, buffer_callback=buffers.append)
    spans = []
    with path.open("wb") as file:
        for piece in (skeleton, *(buffer.raw() for buffer in buffers)):
            file.write(bytes(-file.tell() % _ALIGNMENT))
            spans.append((file.tell(), file.tell() + file.write(piece)))
    return spans


@lru_cache(maxsize=1)
def _read(path: Path, spans: tuple[Span, ...]) -> Dataset:
    with path.open("rb") as file:
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    # Touch every page now: loky restarts a worker whose memory grows after its first task.
    bytes(mapped[:: mmap.PAGESIZE])
    skeleton, *buffers = (mapped[start:end] for start, end in spans)
    dataset: Dataset = pickle.loads(skeleton, buffers=buffers)
    return dataset
