"""Counting finished fits, and showing the count to a person who is watching."""

import sys
from typing import Any

from dnest.runtime.events import ClusterChanged, Event, GraphStarted, NodeFinished


class Progress:
    """`show=None` draws a bar in a terminal or a notebook, and nothing when output is piped."""

    def __init__(self, total: int, show: bool | None) -> None:
        self.wanted, self.done = 0, 0  # of the running graph, without what was stored before
        self._total, self._quiet, self._said = total, show is False, ""
        self._show = _is_watched() if show is None else show
        self._bar: Any = None

    def __call__(self, event: Event) -> None:
        match event:
            case GraphStarted(stored, left):
                self.wanted, self.done = left, 0
                if self._bar is not None:
                    self._bar.update(stored)
                elif self._show:
                    self._bar = _bar(self._total, stored)
            case NodeFinished(fits=fits) if fits:
                self.done += fits
                if self._bar is not None:
                    self._bar.update(fits)
            case ClusterChanged(state, is_waiting):
                # A log gets a line only when the run is held up, and then once for each change.
                if self._bar is not None:
                    self._bar.set_postfix_str(state)
                elif is_waiting and not self._quiet and state != self._said:
                    print(f"dnest: {state}", file=sys.stderr, flush=True)
                self._said = state if is_waiting else ""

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

    class Bar(tqdm):
        monitor_interval = 0  # its thread would keep workers from being forked

    layout = (
        "{percentage:3.0f}%|{bar}| {n:,}/{total:,} fits, {elapsed} gone, {remaining} left{postfix}"
    )
    return Bar(
        total=total, initial=stored, bar_format=layout, smoothing=0, miniters=1, dynamic_ncols=True
    )
