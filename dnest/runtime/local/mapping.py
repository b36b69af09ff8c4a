"""The data set in a file that worker processes map, instead of receiving it with every task."""

import mmap
import pickle
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle

from dnest.data.dataset import Dataset

_ALIGNMENT = 64
Spans = tuple[tuple[int, int], ...]


class Image:
    """A data set's pickle, with its arrays laid out after it so that they can be used in place."""

    def __init__(self, dataset: Dataset, settings: Sequence[Any] = ()) -> None:
        buffers: list[pickle.PickleBuffer] = []
        skeleton = cloudpickle.dumps(
            (dataset, settings), protocol=5, buffer_callback=buffers.append
        )
        self._pieces = [memoryview(skeleton), *(buffer.raw() for buffer in buffers)]
        spans, end = [], 0
        for piece in self._pieces:
            start = end + -end % _ALIGNMENT
            spans.append((start, end := start + len(piece)))
        self.spans: Spans = tuple(spans)

    def chunks(self, size: int) -> Iterator[bytes]:
        """The file's content, in pieces of about this size."""
        chunk, written = bytearray(), 0
        for (start, _), piece in zip(self.spans, self._pieces, strict=True):
            chunk += bytes(start - written - len(chunk))
            for offset in range(0, len(piece), size):
                chunk += piece[offset : offset + size]
                if len(chunk) >= size:
                    yield bytes(chunk)
                    chunk, written = bytearray(), written + len(chunk)
        yield bytes(chunk)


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
                with self.path.open("wb") as file:
                    file.writelines(image.chunks(2**22))
                self.spans.extend(image.spans)
        return read_image, (self.path, tuple(self.spans))


@lru_cache(maxsize=1)
def read_image(path: Path, spans: Spans) -> MappedDataset:
    with path.open("rb") as file:
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    # Touch every page now: loky restarts a worker whose memory grows after its first task.
    bytes(mapped[:: mmap.PAGESIZE])
    skeleton, *buffers = (mapped[start:end] for start, end in spans)
    dataset, settings = pickle.loads(skeleton, buffers=buffers)
    return MappedDataset(
        dataset.X, dataset.y, dataset.per_row, path=path, settings=settings, spans=list(spans)
    )
