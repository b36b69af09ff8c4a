"""Writing files so that a reader finds the old content or the new, and never half of either."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dnest.errors import StoreError


def write_atomically(path: Path, content: bytes, *, durably: bool = False) -> None:
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            if durably:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise
    except OSError as error:
        raise StoreError(
            f"Cannot write to {folder}: {error.strerror or error}. What it already holds is "
            "intact. Free some space or mend the cause, and run again."
        ) from error
