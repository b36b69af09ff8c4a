"""Changing a setting of the whole process for a while, when several threads may do so at once.

If each thread saved and restored the setting itself, one could restore what another had set.
"""

import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

Caught = tuple[type[Warning], str]


class SharedSetting:
    """The first thread in enters the context that `make` gives, and the last one out leaves it."""

    def __init__(self, make: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make = make
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._make())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


class _ThreadWarnings(threading.local):
    caught: list[Caught] | None = None


_thread = _ThreadWarnings()


class _InCollectingThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _thread.caught is not None


class _AnyCollected(Warning, metaclass=_InCollectingThread):
    """As the category of a filter, it matches the warnings of collecting threads alone."""


@contextmanager
def _hooked() -> Iterator[None]:
    with warnings.catch_warnings():
        # The user's filter "error" would fail a candidate here, but not in another process.
        warnings.simplefilter("always", _AnyCollected)
        show = warnings.showwarning

        def collect(message: Warning | str, category: type[Warning], *rest: Any) -> None:
            if _thread.caught is None:
                show(message, category, *rest)
            else:
                _thread.caught.append((category, str(message)))

        warnings.showwarning = collect  # type: ignore[assignment]
        yield


warning_hook = SharedSetting(_hooked)


@contextmanager
def collected_warnings() -> Iterator[list[Caught]]:
    """This thread's warnings go into the list and are not shown. Other threads' are untouched."""
    before, _thread.caught = _thread.caught, []
    try:
        with warning_hook:
            yield _thread.caught
    finally:
        _thread.caught = before
