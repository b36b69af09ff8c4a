"""Saving matplotlib figures in one style, whatever style the user has set."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style

from dnest.process_state import warning_hook

# matplotlib takes its settings from one global, which is changed only under this lock.
_SETTINGS_IN_USE = threading.Lock()
# Text stays text, which an editor can change and a reader can search.
_STYLE = {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "dnest"}


@contextmanager
def default_style(kind: str, **settings: Any) -> Iterator[None]:
    """For figures that are saved in the format `kind`."""
    with _SETTINGS_IN_USE, matplotlib.style.context(["default", _STYLE | settings]), warning_hook:
        if kind == "svg":  # its reader's fonts draw the text
            warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
