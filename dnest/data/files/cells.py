"""What a format's reader returns: names and columns, whose types are still to be inferred."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from dnest.errors import InputError


@dataclass
class Cells:
    names: list[str]
    columns: list[pa.ChunkedArray]
    place: Callable[[int], str]  # a row's position as the user would find it: "line 12"
    notes: list[str]
    row_names: list[str] = field(default_factory=list)
    # The decimal mark of a column of values like 1.234 or 1,234, by the sign that they hold.
    decimals: dict[str, str] = field(default_factory=dict)
    typed: bool = False  # the format stores each column's type


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Begin every refusal with the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}: ", error) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
