"""Counting finished fits, and showing the count to a person who is watching."""

import sys
from typing import Any

from dnest.graph.fused import fused_in
from dnest.graph.keys import Key, ReadGraph, kind_of


class Progress:
    """`show=None` draws a bar in a terminal or a notebook, and nothing when output is piped."""

    def __init__(self, graph: ReadGraph, show: bool | None) -> None:
        self.fits = {key: n for key, node in graph.items() if (n := _fits_in(key, node))}
        self.total, self.done = sum(self.fits.values()), 0
        self._bar = _bar(self.total) if (_is_watched() if show is None else show) else None

    def finished(self, key: Key) -> None:
        if fits := self.fits.get(key):
            self.done += fits
            if self._bar is not None:
                self._bar.update(fits)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _fits_in(key: Key, node: Any) -> int:
    if fused := fused_in(node):
        return fused.n_fits
    # A fit counts once it is scored: on a cluster, watching it would keep its model in memory.
    return kind_of(key) in ("score", "final_score", "evaluate", "final_refit")


def _is_watched() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    in_terminal = all(stream is not None and stream.isatty() for stream in (sys.stdout, sys.stderr))
    return in_terminal or hasattr(shell, "kernel")


def _bar(total: int) -> Any:
    # The text bar serves notebooks too; the widget needs packages that they may lack.
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar}| {n:,}/{total:,} fits, {elapsed} gone, {remaining} left"
    return tqdm(total=total, bar_format=layout, smoothing=0, dynamic_ncols=True)
