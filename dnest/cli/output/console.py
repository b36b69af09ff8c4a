"""The two streams: the answer goes to standard output, and all else to standard error."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from dnest.cli.output.wording import in_flags
from dnest.errors import DnestNote, DnestWarning


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def answer(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII terminal must not cost the result
        sys.stdout.reconfigure(errors="backslashreplace")
    if text:
        print(text, flush=True)


@contextmanager
def everything_to_stderr() -> Iterator[None]:
    """Verbose estimators print from Python, from C and from worker processes."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


@contextmanager
def warnings_kept(notes: list[str], others: list[str]) -> Iterator[None]:
    """The library's notes and warnings are shown as ever, and added to these lists too."""

    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        _show_warning(message)
        if isinstance(message, DnestWarning):
            (notes if isinstance(message, DnestNote) else others).append(in_flags(message))

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    say(("" if isinstance(message, DnestNote) else "Warning: ") + in_flags(message))
