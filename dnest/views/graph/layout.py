"""A scene on a grid, in points from the top left. Wires keep to the gaps between the boxes.

assets/layout.js does the same for whatever is unfolded on the page.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from dnest.views.graph.scene import Band, Box, Scene, Wire

LABELS, GUTTER, BOX_HEIGHT, GAP, LINE, INDENT = 250, 30, 36, 16, 15, 12
# Matplotlib brings this font with it, so a figure is the same everywhere.
PLAIN = FontProperties(family=["DejaVu Sans"], size=12)
TITLE = FontProperties(family=["DejaVu Sans"], size=13, weight="bold")
# Between parameters if that is enough, and otherwise at ever less natural places.
_BREAKS = (r"(?<=, )", r"(?<=\s)|(?<=__)", r"(?<==)", r"(?<=.)")

Point = tuple[float, float]


@lru_cache(maxsize=1024)
def _advance(character: str, is_title: bool) -> float:
    font = TITLE if is_title else PLAIN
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
        self._add_band(scene.root, 0)
        self.widths = [0.0] * (1 + max(box.stage.column for box in scene.boxes))
        for box in scene.boxes:
            needed = [width_of(line, not i) + 14 for i, line in enumerate(box.lines)]
            self.widths[box.stage.column] = max(self.widths[box.stage.column], 48, *needed)
        # The data is usually alone in its column, and then stands above the labels.
        alone = not any(box.stage.in_lane for box in scene.boxes if not box.stage.column)
        start = max(LABELS - 10 - self.widths[0], 100) if alone else LABELS + 6
        self.lefts = list(accumulate((w + GUTTER for w in self.widths), initial=start))
        self.width = self.lefts[-1] - GUTTER / 2
        self.points = {wire: self._level_part(wire) for wire in scene.wires}
        bent: dict[int, list[Wire]] = defaultdict(list)
        for wire, points in self.points.items():
            if len(points) == 1 and self.top[wire.source] == self.top[wire.target]:
                points.append((self.lefts[wire.target.stage.column], points[0][1]))
            else:
                bent[wire.target.stage.column].append(wire)
        for column, wires in bent.items():
            self._add_trunks(wires, self.lefts[column])

    def _add_band(self, band: Band, depth: int) -> None:
        left = 10 + INDENT * max(depth - 1, 0)
        notes = [line for note in band.notes for line in wrapped(note, LABELS - left, 12)]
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
            self.top |= dict.fromkeys(row, self.height + 0.75 * GAP)
            self._row |= dict.fromkeys(row, row)
            self.height += BOX_HEIGHT + GAP

    def _level_part(self, wire: Wire) -> list[Point]:
        """Along the source's row if that is free, and otherwise through the gap beside it."""
        start, end, top = wire.source.stage.column, wire.target.stage.column, self.top[wire.source]
        x, y = self.lefts[start] + self.widths[start], top + BOX_HEIGHT / 2
        if end <= start:
            return [(x, y + 11), (x + 5, y + 11), (x + 5, top + BOX_HEIGHT + 5)]
        if any(start < box.stage.column < end for box in self._row[wire.source]):
            return [(x, y - 11), (x + 5, y - 11), (x + 5, top - 6 - 2.5 * (start % 2))]
        return [(x, y)]

    def _add_trunks(self, wires: list[Wire], right: float) -> None:
        """Wires share a trunk only if they share an end, so no junction suggests a false edge."""
        leaving, arriving = Counter(w.source for w in wires), Counter(w.target for w in wires)
        trunks: dict[tuple[Box, bool], dict[Wire, Point]] = defaultdict(dict)
        for wire in wires:
            fans_out = leaving[wire.source] >= arriving[wire.target]
            level, middle = self.points[wire][-1][1], self.top[wire.target] + BOX_HEIGHT / 2
            entry = middle - 8 if level < middle else middle + 8
            trunks[wire.source if fans_out else wire.target, fans_out][wire] = level, entry
        ends: dict[int, float] = {}
        slots = []
        for trunk in sorted(trunks.values(), key=lambda trunk: min(map(min, trunk.values()))):
            top = min(map(min, trunk.values()))
            slot = next((slot for slot, end in ends.items() if end < top - 4), len(ends))
            ends[slot] = max(map(max, trunk.values()))
            slots.append((slot, trunk))
        for slot, trunk in slots:
            x = right - GUTTER + 7 + (GUTTER - 15) * (slot + 0.5) / len(ends)
            for wire, (level, entry) in trunk.items():
                self.points[wire] += [(x, level), (x, entry), (right, entry)]
