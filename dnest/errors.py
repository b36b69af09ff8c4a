"""What dnest raises and warns of, and the wording that its messages share."""

import difflib
import inspect
import itertools
import traceback
import warnings
from collections.abc import Iterable


class DnestError(Exception):
    """Base class of everything that dnest refuses."""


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


def warn(message: str, category: type[Warning] = DnestWarning) -> None:
    """Warn at the user's own line, however deep in dnest the cause was found."""
    modules = (
        frame.f_globals.get("__name__", "")
        for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    inside = itertools.takewhile(lambda name: name.startswith("dnest."), modules)
    warnings.warn(message, category, stacklevel=1 + len(list(inside)))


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
