"""Silencing the warnings of a solver that is stopped early on purpose, in this thread alone.

`warnings.catch_warnings` swaps the filters of the whole process, which other fits are using.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from sklearn.exceptions import ConvergenceWarning

_expected = ContextVar("expected", default=False)


class _WhileExpected(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _expected.get() and issubclass(category, ConvergenceWarning)


class _Expected(Warning, metaclass=_WhileExpected):
    """As the category of a filter, it matches nothing outside `stopping_early`."""


@contextmanager
def stopping_early() -> Iterator[None]:
    if not any(category is _Expected for _, _, category, _, _ in warnings.filters[:1]):
        warnings.simplefilter("ignore", _Expected)
    token = _expected.set(True)
    try:
        yield
    finally:
        _expected.reset(token)
