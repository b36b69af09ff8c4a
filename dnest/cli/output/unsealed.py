"""Outputs that carry no checksum, so that only the user can say that one may be replaced."""

from collections.abc import Iterable
from pathlib import Path

from dnest.errors import StoreError
from dnest.runtime.files import checksum_of, is_replaceable, write_atomically, writing_to


def write_unsealed(path: Path, text: str, overwrite: bool, inputs: Iterable[Path | None]) -> None:
    """Writing the same content again loses nothing. `inputs` are the files that were read."""
    content = text.encode()
    with writing_to(path.parent):
        if path.is_symlink() or (path.exists() and not path.is_file()):
            what = "a link" if path.is_symlink() else "no ordinary file"
            raise StoreError(f"{path} is {what}, so it is not overwritten. Write somewhere else.")
        if path.exists() and any(one and one.exists() and one.samefile(path) for one in inputs):
            raise StoreError(
                f"{path} is an input of this command, so it is not overwritten. Write somewhere "
                "else."
            )
        if not (overwrite or is_replaceable(path, [checksum_of(content)])):
            raise StoreError(
                f"{path} exists with other content, so it is not overwritten. Give --overwrite to "
                "replace it, or write somewhere else."
            )
        write_atomically(path, content)
