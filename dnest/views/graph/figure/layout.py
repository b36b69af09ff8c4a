"""A scene on a grid, in points from the top left. Wires keep to the gaps between the boxes.

assets/layout.js does the same for whatever is unfolded on the page.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from unicodedata import east_asian_width

from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path

from dnest.views.graph.figure.scene import Band, Box, Scene, Wire

GUTTER, BOX_HEIGHT, GAP, LINE, INDENT = 30, 36, 19, 15, 12
_WIDEST_LABELS = 360
# Matplotlib brings the first font with it. The others, where installed, have what that lacks.
_EAST_ASIAN = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
_FONTS = ["DejaVu Sans", *sorted(set(_EAST_ASIAN).intersection(fontManager.get_font_names()))]
PLAIN = FontProperties(family=[*_FONTS, "sans-serif"], size=12)
TITLE = FontProperties(family=[*_FONTS, "sans-serif"], size=13, weight="bold")
# Between parameters if that is enough, and otherwise at ever less natural places.
_BREAKS = (r"(?<=, )", r"(?<=\s)|(?<=__)", r"(?<==)", r"(?<=.)")

Point = tuple[float, float]


@lru_cache(maxsize=1024)
def _advance(character: str, is_title: bool) -> float:
    font = TITLE if is_title else PLAIN
    if east_asian_width(character) in "WF":
        return font.get_size_in_points()
    between, bare = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character}|", "||")
    )
    return float(between - bare)


def width_of(text: str, is_title: bool = False) -> float:
    return sum(_advance(character, is_title) for character in text)


def wrapped(text: str, width: float, most_lines: int, is_title: bool = False) -> list[str]:
    def fits(line: str) -> bool:
        return width_of(line.rstrip(), is_title) <= width

    def pieces(part: str, breaks: tuple[str, ...]) -> Iterator[str]:
        if fits(part) or not breaks:
            yield part
        else:
            for piece in re.split(breaks[0], part):
                yield from pieces(piece, breaks[1:])

    lines = [""]
    for piece in pieces(text, _BREAKS):
        if lines[-1] and not fits(lines[-1] + piece):
            lines.append("")
        lines[-1] += piece
    if len(lines) > most_lines:
        lines[most_lines - 1] = f"{lines[most_lines - 1][:-1]}…"
    return [line.rstrip() for line in lines[:most_lines]]


@dataclass
class Label:
    depth: int
    left: float
    top: float
    lines: list[str]  # the first is the title
    bottom: float = 0


class Layout:
    def __init__(self, scene: Scene) -> None:
        self.height: float = 0
        self.labels: list[Label] = []
        self.top: dict[Box, float] = {}
        self._row: dict[Box, list[Box]] = {}
        self.label_width = min(max(_label_widths(scene.root, 0)), _WIDEST_LABELS)
        self._add_band(scene.root, 0)
        self.widths = [0.0] * (1 + max(box.stage.column for box in scene.boxes))
        for box in scene.boxes:
            needed = [width_of(line, not i) + 14 for i, line in enumerate(box.lines)]
            self.widths[box.stage.column] = max(self.widths[box.stage.column], 48, *needed)
        self._overhead = {wire.source for wire in scene.wires if self._is_blocked(wire)}
        self._levels = {wire: self._level(wire) for wire in scene.wires}
        bent: list[list[Wire]] = [[] for _ in self.widths]
        for wire, level in self._levels.items():
            if level != self._middle(wire.target):
                bent[wire.target.stage.column].append(wire)
        self._slots: dict[Wire, float] = {}
        self._gutters = [self._add_trunks(wires) for wires in bent]
        # The data is usually alone in its column, and then stands above the labels.
        alone = not any(box.stage.in_lane for box in scene.boxes if not box.stage.column)
        start = max(self.label_width - self.widths[0], 100) if alone else self.label_width + GUTTER
        steps = map(sum, zip(self.widths, [*self._gutters[1:], GUTTER / 2], strict=True))
        *self.lefts, self.width = accumulate(steps, initial=start)

    def _add_band(self, band: Band, depth: int) -> None:
        left = _indent(depth)
        notes = [line for note in band.notes for line in wrapped(note, self.label_width - left, 12)]
        label = Label(depth, left, self.height, [band.title, *notes])
        self.labels.append(label)
        self._add_rows(band.rows)
        self.height = max(self.height, label.top + GAP + LINE * len(label.lines) + 6)
        for child in band.children:
            self._add_band(child, depth + 1)
        self._add_rows(band.rows_after)
        self.height += GAP / 2 * (depth == 1)
        label.bottom = self.height

    def _add_rows(self, rows: list[list[Box]]) -> None:
        for row in rows:
            self.top |= dict.fromkeys(row, self.height + GAP - 4)
            self._row |= dict.fromkeys(row, row)
            self.height += BOX_HEIGHT + GAP

    def _middle(self, box: Box) -> float:
        return self.top[box] + BOX_HEIGHT / 2

    def _level(self, wire: Wire) -> float:
        """Along the source's row if that is free, and otherwise through the gap beside it."""
        source = wire.source
        if wire.leads_back:
            return self.top[source] + BOX_HEIGHT + 5
        if not self._is_blocked(wire):
            return self._middle(source)
        earlier = (box for box in self._row[source] if box.stage.column < source.stage.column)
        return self.top[source] - 11 + 3.5 * (len(self._overhead.intersection(earlier)) % 3)

    def _is_blocked(self, wire: Wire) -> bool:
        start, end = wire.source.stage.column, wire.target.stage.column
        return any(start < box.stage.column < end for box in self._row[wire.source])

    def _entry(self, wire: Wire) -> float:
        middle = self._middle(wire.target)
        return middle - 8 if self._levels[wire] < middle else middle + 8

    def _add_trunks(self, wires: list[Wire]) -> float:
        """Places the upright parts of the wires into one column, and returns the room they need.

        Wires share a trunk only if they share an end, so no junction suggests a false edge.
        """
        leaving, arriving = Counter(w.source for w in wires), Counter(w.target for w in wires)
        trunks: dict[tuple[Box, bool], list[Wire]] = defaultdict(list)
        for wire in wires:
            fans_out = leaving[wire.source] >= arriving[wire.target]
            trunks[wire.source if fans_out else wire.target, fans_out].append(wire)
        spans = [
            (sorted(y for wire in trunk for y in (self._levels[wire], self._entry(wire))), trunk)
            for trunk in trunks.values()
        ]
        ends: dict[int, float] = {}
        slots: dict[Wire, int] = {}
        for levels, trunk in sorted(spans, key=lambda span: span[0][0]):
            slot = next((slot for slot, end in ends.items() if end < levels[0] - 4), len(ends))
            ends[slot] = levels[-1]
            slots |= dict.fromkeys(trunk, slot)
        self._slots |= {wire: (slot + 0.5) / len(ends) for wire, slot in slots.items()}
        return min(max(18 + 6 * len(ends), GUTTER), 4 * GUTTER)

    def points(self, wire: Wire) -> list[Point]:
        start, end = wire.source.stage.column, wire.target.stage.column
        x, y = self.lefts[start] + self.widths[start], self._middle(wire.source)
        level, right, gutter = self._levels[wire], self.lefts[end], self._gutters[end]
        if wire not in self._slots:
            return [(x, y), (right, y)]
        leaves = y - 11 if level < y else y + 11
        first = [(x, y)] if level == y else [(x, leaves), (x + 6, leaves), (x + 6, level)]
        trunk, entry = right - gutter + 8 + (gutter - 17) * self._slots[wire], self._entry(wire)
        return [*first, (trunk, level), (trunk, entry), (right, entry)]


def _indent(depth: int) -> float:
    return 10 + INDENT * max(depth - 1, 0)


def _label_widths(band: Band, depth: int) -> Iterator[float]:
    """Wide enough, if it can be, for each parameter to stay on one line."""
    pieces = [piece for note in band.notes for piece in re.split(_BREAKS[0], note)]
    yield _indent(depth) + 1 + max([width_of(band.title, True), *map(width_of, pieces)])
    for child in band.children:
        yield from _label_widths(child, depth + 1)
