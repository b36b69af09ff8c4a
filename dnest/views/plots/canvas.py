"""What all plots share: sizes, colours, axes, legends and labels."""

import io
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from dnest.data.rows import Array
from dnest.results.finished import FinishedRun, first_metric
from dnest.views.words import number, shortened

# The palette of Okabe and Ito, which colour-blind readers can tell apart.
BLUE, ORANGE, SKY, RED = "#0072B2", "#E69F00", "#56B4E9", "#D55E00"
SERIES = (BLUE, ORANGE, "#009E73", RED, "#CC79A7", SKY, "#000000")
DASHES = ("-", "--", "-.", ":")
INK, GREY, PALE = "#222222", "#767676", "#C4C9CE"
WIDE, HALF = 9.0, 4.4  # inches
WINNER: dict[str, Any] = {"marker": "D", "color": ORANGE, "mec": INK, "ls": "", "zorder": 5}
GUIDE: dict[str, Any] = {"color": GREY, "ls": "--", "lw": 1}


class Plot(NamedTuple):
    figure: Figure
    title: str
    caption: str


class NothingToPlot(Exception):
    """This kind does not apply to the result. The message says why."""


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Without pyplot, a notebook would show only the figure's name."""
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def panels(
    n: int = 1, width: float = WIDE, height: float = 3.6, columns: int = 3
) -> tuple[Figure, list[Axes]]:
    """`height` is that of one row."""
    columns = 2 if n == 4 else min(n, columns)
    rows = math.ceil(n / columns)
    figure = _Figure(figsize=(width, height * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, i + 1) for i in range(n)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        for axis in (ax.xaxis, ax.yaxis):
            plain_numbers(axis)
    return figure, axes


def plain_numbers(axis: Axis, **locator: Any) -> None:
    """No offsets, and no mathematical text, whose parser is slow to start."""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10], **locator))
    axis.set_major_formatter(FuncFormatter(_tick))


def _tick(value: float, position: int | None = None) -> str:
    return (f"{value:.6g}" if abs(value) >= 1e7 else number(value + 0.0, 7)).replace("-", "−")


def log_x(ax: Axes, low: float, high: float, most: int) -> None:
    ax.set_xscale("log")
    narrow = high < low * 10 ** (most / 3)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,), numticks=most))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_locator(NullLocator())


def name_ticks(axis: Axis, names: Sequence[str], most: int, room: int | None = None) -> None:
    """Names at 0, 1, ...; slanted where they would pass `room` characters side by side."""
    places = range(0, len(names), math.ceil(len(names) / most))
    labels = [shortened(names[i], 30 if room else 44) for i in places]
    crowded = room is not None and (max(map(len, labels)) + 1) * len(labels) > room
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(places, labels, **(slant if crowded else {}))


def legend(figure: Figure, entries: Sequence[tuple[Any, str]], columns: int = 4) -> None:
    """Under the axes, where it hides nothing."""
    handles = [handle for handle, _ in entries]
    # matplotlib leaves out labels that start with an underscore, so they are set afterwards.
    box = figure.legend(
        handles, ["."] * len(handles), loc="outside lower center", ncols=columns, frameon=False
    )
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set_text(label)


def disable_math_text(figure: Figure) -> None:
    """So that a dollar sign in a name is drawn as it is."""
    for text in figure.findobj(Text):
        text.set_parse_math(False)
        text.set_usetex(False)


def score_label(result: FinishedRun, prefix: str = "") -> str:
    direction = result.metrics["direction"].iloc[0]
    return f"{prefix}{shortened(first_metric(result), 30)}\n({direction} is better)"


def thinned(n: int, most: int) -> Array:
    """At most `most` evenly spread positions out of `n`."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(int)
