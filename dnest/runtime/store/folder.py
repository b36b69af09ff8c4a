"""The store's folder: what work it is for, and a journal of what is finished of it."""

import json
import os
import pickle
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from dnest.errors import StoreError
from dnest.runtime.files import write_atomically, writing_to
from dnest.runtime.frames import frame, unframe
from dnest.runtime.ledger import Record
from dnest.runtime.store.claim import claimed
from dnest.runtime.store.identity import Identity, differences

_SYNC_EVERY = 1.0  # seconds of work that a power cut may cost


class Store:
    """Each run appends to a journal of its own, so no file ever has two writers."""

    def __init__(self, work: Path, after_death: bool) -> None:
        self.work, self.after_death = work, after_death
        self._journal: int | None = None
        self._synced = time.monotonic()
        self._closed = False
        self._lock = threading.Lock()

    def records(self) -> Iterator[Record]:
        for path in sorted(self.work.glob("journal-*")):
            yield from (record for record, _ in unframe(path.read_bytes()))

    def keep(self, record: Record) -> None:
        try:
            content = memoryview(frame(record))
        except (pickle.PicklingError, TypeError):
            return  # a final model that cannot be pickled is fitted again
        with self._lock, writing_to(self.work.parent):
            if self._closed:
                return  # from a thread that outlived Ctrl-C
            if self._journal is None:
                name = f"journal-{len(list(self.work.glob('journal-*'))):05}-{uuid.uuid4().hex[:8]}"
                flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
                self._journal = os.open(self.work / name, flags, 0o666)
            while content:
                content = content[os.write(self._journal, content) :]
            if time.monotonic() - self._synced >= _SYNC_EVERY:
                os.fsync(self._journal)
                self._synced = time.monotonic()

    def close(self) -> None:
        with self._lock, writing_to(self.work.parent):
            self._closed = True
            if self._journal is not None:
                os.close(self._journal)


@contextmanager
def opened(folder: Path, identity: Identity, reserved: list[str]) -> Iterator[Store]:
    """Claim the folder for this work. `reserved` are the other files that the run will write."""
    work = folder / "work"
    _check(folder, identity, reserved)  # first, so that a refusal leaves no trace
    with ExitStack() as stack:
        with writing_to(folder):
            work.mkdir(parents=True, exist_ok=True)
            after_death = stack.enter_context(claimed(work))
            if not _check(folder, identity, reserved):
                write_atomically(
                    work / "identity.json", json.dumps(identity, indent=1).encode(), durably=True
                )
        store = Store(work, after_death)
        stack.callback(store.close)
        yield store


def _check(folder: Path, identity: Identity, reserved: list[str]) -> bool:
    """Whether the folder already is a store of this work; raises if it holds anything else."""
    path = folder / "work" / "identity.json"
    if not path.is_file():
        taken = [name for name in reserved if (folder / name).exists()]
        if taken or any(path.parent.glob("journal-*")):
            raise StoreError(
                f"{folder} holds {taken[0] if taken else 'a journal'} but no record of what work "
                "that belongs to, and nothing is overwritten. Use a new folder as the store."
            )
        return False
    try:
        stored: Any = json.loads(path.read_bytes())
        found = differences(stored, identity)
    except (ValueError, KeyError, TypeError) as error:
        raise StoreError(
            f"{path} is damaged, so the work in {folder} cannot be matched to this study. Restore "
            "the file, or use a new folder as the store."
        ) from error
    if found:
        raise StoreError(
            f"The store {folder} holds other work. What differs: {'; '.join(found)}. Nothing was "
            "changed. Undo the difference to resume, or use a new folder."
        )
    return True
