"""Counting finished fits, and showing the count to a person who is watching."""

import sys
from typing import Any


class Progress:
    """`show=None` draws a bar in a terminal or a notebook, and nothing when output is piped."""

    def __init__(self, total: int, left: int, show: bool | None) -> None:
        self.wanted, self.done = left, 0  # in this run, without what was stored before
        self._quiet, self._said = show is False, ""
        self._bar = _bar(total, total - left) if (_is_watched() if show is None else show) else None

    def begin_part(self, fits: int, left: int) -> None:
        """For work that is run in parts, of which only this one is known to be stored or not."""
        self.finished(fits - left)
        self.wanted, self.done = left, 0

    def finished(self, fits: int) -> None:
        self.done += fits
        if self._bar is not None and fits:
            self._bar.update(fits)

    def say(self, state: str, *, waiting: bool) -> None:
        """A log gets a line only when the run is held up, and then once for each change."""
        if self._bar is not None:
            self._bar.set_postfix_str(state)
        elif waiting and not self._quiet and state != self._said:
            print(f"dnest: {state}", file=sys.stderr, flush=True)
        self._said = state if waiting else ""

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_watched() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    in_terminal = all(stream is not None and stream.isatty() for stream in (sys.stdout, sys.stderr))
    return in_terminal or hasattr(shell, "kernel")


def _bar(total: int, stored: int) -> Any:
    # The text bar serves notebooks too; the widget needs packages that they may lack.
    from tqdm import tqdm

    layout = (
        "{percentage:3.0f}%|{bar}| {n:,}/{total:,} fits, {elapsed} gone, {remaining} left{postfix}"
    )
    return tqdm(total=total, initial=stored, bar_format=layout, smoothing=0, dynamic_ncols=True)
