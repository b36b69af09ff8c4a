"""Writing files: whole or not at all, and never over one that dnest did not write."""

import hashlib
import os
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from dnest.errors import StoreError
from dnest.runtime.seals import is_sealed, sealed


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_replaceable(path: Path, checksums: Collection[str] = ()) -> bool:
    """Whether nothing is there, or only a file that is known to be as dnest wrote it.

    That is known from the file's seal, or from the `checksums` that dnest has recorded for it.
    """
    if not os.path.lexists(path):
        return True
    if path.is_symlink() or not path.is_file():
        return False
    if not path.stat().st_size:  # as `tempfile` leaves it for a writer
        return True
    if checksums:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() in checksums
    return is_sealed(path)


def check_replaceable(path: Path, checksums: Collection[str] = ()) -> None:
    with writing_to(path.parent):
        if not is_replaceable(path, checksums):
            what = (
                "is a link"
                if path.is_symlink()
                else "exists and is not known to be as dnest wrote it"
            )
            raise StoreError(
                f"{path} {what}, so it is not overwritten. Move it away, or write somewhere else."
            )


def write_output(path: Path, content: bytes) -> None:
    """Write a file that the user has named, with a seal."""
    content = sealed(content, path.suffix)
    with writing_to(path.parent):
        check_replaceable(path)
        write_atomically(path, content)


def write_atomically(path: Path, content: bytes, *, durably: bool = False) -> None:
    """A reader finds the old content or the new. The caller has checked whose the file is."""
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
