"""A scene as SVG, PNG or PDF."""

import io
import math
from typing import Any

from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon, Rectangle
from matplotlib.path import Path

from dnest.views.graph import style
from dnest.views.graph.figure.layout import (
    BOX_HEIGHT,
    GAP,
    LINE,
    PLAIN,
    TITLE,
    Label,
    Layout,
    Point,
    width_of,
    wrapped,
)
from dnest.views.graph.figure.scene import Box, Scene, Wire
from dnest.views.graph.style import INK, LEAK, MUTED, ROLES, STRIPE, WIRE
from dnest.views.rendering import default_style

_MOST_PIXELS, _LONGEST_SIDE = 40e6, 60_000
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def as_picture(scene: Scene, title: str, notes: list[str], kind: str) -> bytes:
    with default_style(kind):
        figure = _Painter(scene, title, notes).figure
        width, height = figure.get_size_inches()
        dpi = min(144, math.sqrt(_MOST_PIXELS / width / height), _LONGEST_SIDE / max(width, height))
        content = io.BytesIO()
        figure.savefig(content, format=kind, dpi=dpi, metadata=_UNDATED.get(kind))
    return content.getvalue()


class _Painter:
    """Draws in points, with the caption above zero and the legend below the last lane."""

    def __init__(self, scene: Scene, title: str, notes: list[str]) -> None:
        layout = self._layout = Layout(scene)
        self._shapes: list[Any] = []
        self.figure = Figure()
        self._axes = axes = self.figure.add_axes((0, 0, 1, 1))
        self._width = max(layout.width, 20 + width_of(title, True), 900)
        lines = [line for note in notes for line in wrapped(note, self._width - 20, 6)]
        top = -(LINE + 2) * len(lines) - 32
        self._text(10, top + 22, title, True)
        for i, line in enumerate(lines):
            self._text(10, top + 41 + (LINE + 2) * i, line)
        lanes = [label for label in layout.labels if label.depth == 1]
        for lane in lanes[::2]:
            stripe = Rectangle((0, lane.top), self._width, lane.bottom - lane.top, fc=STRIPE, lw=0)
            self._shapes.append(stripe)
        for label in layout.labels:
            self._label(label)
        for wire in sorted(scene.wires, key=lambda wire: wire.leaking):
            self._wire(wire)
        for box in scene.boxes:
            self._box(box)
        bottom = self._legend(scene, layout.height + 22) + 12
        axes.add_collection(PatchCollection(self._shapes, match_original=True))
        axes.set(xlim=(0, self._width), ylim=(bottom, top))
        axes.set_axis_off()
        self.figure.set_size_inches(self._width / 72, (bottom - top) / 72)

    def _text(self, x: float, y: float, text: str, is_title: bool = False, **style: Any) -> None:
        style = {"color": INK if is_title else MUTED, **style}
        font = TITLE if is_title else PLAIN
        self._axes.text(x, y, text, fontproperties=font, parse_math=False, **style)

    def _line(self, points: list[Point], colour: str, width: float, dashed: bool = False) -> None:
        path = _rounded(points)
        self._shapes.append(
            PathPatch(path, fc="none", ec=colour, lw=width, ls="--" if dashed else "-")
        )

    def _frame(self, x: float, y: float, width: float, height: float, **style: Any) -> None:
        self._shapes.append(
            FancyBboxPatch((x, y), width, height, "round,pad=0,rounding_size=4", **style)
        )

    def _label(self, label: Label) -> None:
        if label.depth:
            start = label.left if label.depth > 1 else 0
            end = self._layout.label_width if label.depth > 2 else self._width
            colour = WIRE if label.depth == 1 else "#d3d8de"
            self._line([(start, label.top), (end, label.top)], colour, 0.8)
        for i, line in enumerate(label.lines):
            self._text(label.left, label.top + GAP + 10 + LINE * i, line, not i)

    def _wire(self, wire: Wire) -> None:
        *points, (x, y) = self._layout.points(wire)
        colour = LEAK if wire.leaking else style.wire_colour(wire.source.stage.kind)
        self._line([*points, (x - 4, y)], colour, 3 if wire.leaking else 1.2, wire.leads_back)
        self._shapes.append(Polygon([(x, y), (x - 7, y - 3.5), (x - 7, y + 3.5)], fc=colour, lw=0))

    def _box(self, box: Box) -> None:
        layout, role = self._layout, ROLES[style.role_of(box.stage.kind)]
        x, width = layout.lefts[box.stage.column], layout.widths[box.stage.column]
        y = layout.top[box]
        if len(box.nodes) > 1:
            self._frame(x + 2.5, y + 2.5, width, BOX_HEIGHT, fc=role.fill, ec=role.line)
        edge = {"ec": LEAK, "lw": 3} if box.leaking else {"ec": role.line}
        self._frame(x, y, width, BOX_HEIGHT, fc=role.fill, **edge)
        first = y + (15 if len(box.lines) > 1 else 22.5)
        for i, line in enumerate(box.lines):
            colour = {"color": LEAK} if "✕" in line else {}
            self._text(x + width / 2, first + 14 * i, line, not i, ha="center", **colour)

    def _legend(self, scene: Scene, y: float) -> float:
        """Returns the level of its last line."""
        keys: dict[str, Any] = {role.legend: role for role in ROLES.values()}
        if any(len(box.nodes) > 1 for box in scene.boxes):
            keys["×12: so many nodes, folded"] = None
        if any(wire.leads_back for wire in scene.wires):
            keys["to a later round or step"] = WIRE, 1.2, True
        if any(box.leaking for box in scene.boxes):
            keys["path that the audit refuses"] = LEAK, 3, False
        x = 10.0
        for text, key in keys.items():
            if x + 26 + width_of(text) > self._width:
                x, y = 10, y + LINE + 4
            if isinstance(key, style.Look):
                self._frame(x, y - 10, 20, 12, fc=key.fill, ec=key.line)
            elif key:
                self._line([(x, y - 4), (x + 20, y - 4)], *key)
            x += 26 * bool(key)
            self._text(x, y, text)
            x += width_of(text) + 18
        return y


def _rounded(points: list[Point]) -> Path:
    def towards(start: Point, end: Point) -> Point:
        share = min(5 / (math.dist(start, end) or 1), 0.5)
        return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share

    vertices, codes = [points[0]], [Path.MOVETO]
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        vertices += [towards(corner, before), corner, towards(corner, after)]
        codes += [Path.LINETO, Path.CURVE3, Path.CURVE3]
    return Path([*vertices, points[-1]], [*codes, Path.LINETO])
