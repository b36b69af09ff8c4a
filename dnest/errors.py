"""What dnest raises and warns of, and the wording that its messages share."""

import difflib
import inspect
import itertools
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self


class Arg(str):
    """The words of a message that name an argument, or a part of Python's interface.

    They are `text` if that is given, and otherwise the name. `value` is the one that is advised.
    """

    name: str
    value: Any

    def __new__(cls, name: str, text: str | None = None, value: Any = None) -> Self:
        self = super().__new__(cls, name if text is None else text)
        self.name, self.value = name, value
        return self


class Message(str):
    """Text that keeps its `Arg` parts apart, so that another interface can use its own words.

    A message or an exception among the parts keeps its own parts. An f-string would lose them.
    """

    parts: list[str]

    def __new__(cls, *parts: object) -> Self:
        flat: list[str] = []
        for part in parts:
            if isinstance(part, DnestError | Warning) and len(part.args) == 1:
                part = part.args[0] if isinstance(part.args[0], Message) else part
            if isinstance(part, Message):
                flat += part.parts
            else:
                flat.append(part if isinstance(part, Arg) else str(part))
        self = super().__new__(cls, "".join(flat))
        self.parts = flat
        return self

    def worded(self, word: Callable[[Arg], str]) -> "Message":
        return Message(*(word(part) if isinstance(part, Arg) else part for part in self.parts))

    def naming(self, name: str, instead: str) -> "Message":
        """For a check of the argument `name` that was applied to another one."""
        return self.worded(lambda arg: instead if arg.name == name else arg)


class DnestError(Exception):
    """Base class of everything that dnest refuses. It takes the parts of a `Message`."""

    def __init__(self, *parts: object) -> None:
        super().__init__(Message(*parts))

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names that the message marks, in order."""
        return tuple(part.name for part in Message(self).parts if isinstance(part, Arg))


class InputError(DnestError, ValueError):
    """An argument breaks a rule. Raised before any fitting."""


class LeakageError(DnestError, ValueError):
    """Held-out rows could reach a fit or a choice that is later scored on them.

    `path` has the keys of the nodes that they would pass, where the audit found the fault.
    """

    def __init__(self, message: str, path: Iterable[object] = ()) -> None:
        super().__init__(message)
        self.path = list(path)


class FitError(DnestError, RuntimeError):
    """A fold has no usable candidate, or its refit or evaluation failed."""


class WorkerError(DnestError, RuntimeError):
    """The machinery that runs the graph failed, whatever the candidates did."""


class StoreError(DnestError, OSError):
    """A folder cannot be used: it holds other work, is in use, is damaged or cannot be written."""


class DnestWarning(UserWarning):
    """The design is legal but risky, or some candidates failed."""


class DnestNote(DnestWarning):
    """A default was adapted to the data, or the design has a cost. Nothing needs to be done."""


def warn(message: str, category: type[Warning] = DnestWarning) -> None:
    """Warn at the user's own line, however deep in dnest the cause was found."""
    modules = (
        frame.f_globals.get("__name__", "")
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    inside = itertools.takewhile(lambda name: name.startswith("dnest."), modules)
    warnings.warn(message, category, stacklevel=1 + len(list(inside)))


def joined(separator: str, messages: Iterable[str]) -> Message:
    return Message(*[part for message in messages for part in (separator, message)][1:])


def suggest(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `word`, or lists some."""
    names = sorted(known)
    # A pipeline's parameter given without its step is a commoner slip than a typo.
    nearest = [name for name in names if name.endswith(f"__{word}")]
    nearest = nearest or difflib.get_close_matches(str(word), names, n=1)
    if nearest:
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from {some(names, 12)}."


def some(values: Iterable[object], most: int = 5) -> str:
    """The first few values, for a message."""
    shown = [repr(getattr(value, "item", lambda value=value: value)()) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Begin every refusal with the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}: ", error) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
