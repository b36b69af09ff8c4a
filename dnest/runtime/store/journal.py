"""The journals of a store: what is finished of its work."""

import os
import pickle
import threading
import time
import uuid
from pathlib import Path
from typing import Any

from dnest.errors import Arg, StoreError
from dnest.runtime.events import Address, Event, NodeFinished
from dnest.runtime.files import writing_to
from dnest.runtime.store.frames import frame, unframe

Record = tuple[str, tuple[int, ...], Any]  # an address, and the value

_SYNC_EVERY = 1.0  # seconds of work that a power cut may cost
_PLAIN = ".plain"  # ends the name of a journal that the explicit graph wrote


class Journal:
    """Each run appends to a file of its own, so no file ever has two writers."""

    def __init__(self, work: Path, optimized: bool) -> None:
        self.work, self._optimized = work, optimized
        self._file: int | None = None
        self._synced = time.monotonic()
        self._closed = False
        self._lock = threading.Lock()

    def values(self) -> dict[Address, Any]:
        values: dict[Address, Any] = {}
        for path in self._readable():
            content = path.read_bytes()
            try:
                values |= {record[:2]: record[2] for record, _ in unframe(content)}
            except Exception as error:  # the checksum held, so a class has changed or is gone
                raise StoreError(
                    f"The records in {path} cannot be restored here ({error!r}). Resume with the "
                    "code and library versions that wrote them, or use a new folder",
                    Arg("store", "."),
                ) from error
        return values

    def _readable(self) -> list[Path]:
        """Plain fits never reuse optimized work; optimized work can go on from plain fits.

        Plain work that came later is left out, since its refits may follow other winners.
        """
        paths = sorted(self.work.glob("journal-*"))
        if not self._optimized:
            return [path for path in paths if path.suffix == _PLAIN]
        optimized = [path for path in paths if path.suffix != _PLAIN]
        return paths[: paths.index(optimized[0])] + optimized if optimized else paths

    def __call__(self, event: Event) -> None:
        if isinstance(event, NodeFinished):
            self.keep((*event.address, event.value))

    def keep(self, record: Record) -> None:
        try:
            content = memoryview(frame(record))
        except (pickle.PicklingError, TypeError):
            return  # a final model that cannot be pickled is fitted again
        with self._lock, writing_to(self.work.parent):
            if self._closed:
                return  # from a thread that outlived Ctrl-C
            if self._file is None:
                self._file = self._create()
            while content:
                content = content[os.write(self._file, content) :]
            if time.monotonic() - self._synced >= _SYNC_EVERY:
                os.fsync(self._file)
                self._synced = time.monotonic()

    def _create(self) -> int:
        self.work.mkdir(parents=True, exist_ok=True)
        name = f"journal-{len(list(self.work.glob('journal-*'))):05}-{uuid.uuid4().hex[:8]}"
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
        return os.open(self.work / (name if self._optimized else name + _PLAIN), flags, 0o666)

    def close(self) -> None:
        with self._lock, writing_to(self.work.parent):
            self._closed = True
            if self._file is not None:
                os.close(self._file)
