"""What a figure shows: bands of boxes, and a wire wherever real edges join two boxes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dnest.data.rows import Array
from dnest.graph.keys import describe
from dnest.views.graph import style
from dnest.views.graph.form import Form, lane_names
from dnest.views.graph.nodes import NONE
from dnest.views.graph.stages import DrawnStage
from dnest.views.words import counted, number, shortened

_MOST_LANES = 12


@dataclass(eq=False)
class Box:
    nodes: Array
    stage: DrawnStage
    name: str
    lines: list[str]
    leaking: bool


@dataclass(eq=False)
class Band:
    """Drawn as `rows` of boxes, then its `children`, then `rows_after`."""

    title: str
    notes: list[str] = field(default_factory=list)
    rows: list[list[Box]] = field(default_factory=list)
    children: list["Band"] = field(default_factory=list)
    rows_after: list[list[Box]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Wire:
    source: Box
    target: Box
    leaking: bool

    @property
    def leads_back(self) -> bool:
        return self.target.stage.column <= self.source.stage.column


def nodes_for(form: Form, fold: int) -> Array:
    """An outer fold's nodes, the paths of leaks, all that those depend on, and the pool."""
    nodes = form.nodes
    shown = (nodes.lane == fold) | form.leaking
    while not shown[needed := nodes.source[shown[nodes.target]]].all():
        shown[needed] = True
    fed = nodes.target[nodes.lane[nodes.source] == fold]
    shown[fed[nodes.lane[fed] == NONE]] = True
    return np.flatnonzero(shown)


class Scene:
    """All outer folds folded, or the nodes in `unfolded` with a box each."""

    def __init__(self, form: Form, unfolded: Array | None) -> None:
        self._form, self._in_full = form, unfolded is not None
        self.boxes: list[Box] = []
        self._levels = [(noun, getattr(form.nodes, name)) for name, noun in form.levels[1:]]
        shown = np.arange(len(form.nodes)) if unfolded is None else unfolded
        lanes = _grouped(shown, form.nodes.lane)
        self.root = Band("all folds", rows=self._rows(lanes.pop(NONE, shown[:0]), True))
        self.root.children = list(self._lanes(lanes))
        self.wires = self._wires()

    def _lanes(self, lanes: dict[int, Array]) -> Iterator[Band]:
        form, names = self._form, lane_names(self._form.study.design)
        outer = [k for k in lanes if k < form.nodes.n_outer]
        rest = [] if self._in_full or len(outer) <= _MOST_LANES else outer[3:]
        rest = [k for k in rest if not form.leaking[lanes[k]].any() or form.leaks[_MOST_LANES:]]
        merged = set(rest)
        for k, nodes in lanes.items():
            if k not in merged:
                chosen = form.outcomes.chosen[nodes].max() if form.outcomes else 0
                notes = [counted(len(nodes), "node"), f"★ {form.texts.all[chosen]}"]
                yield self._band(names[k], notes[: 1 + bool(chosen)], nodes, 0)
            elif k == rest[-1]:
                nodes = np.concatenate([lanes[k] for k in rest])
                title = counted(len(rest), "more outer fold")
                yield self._band(title, [counted(len(nodes), "node")], nodes, 0)

    def _band(self, title: str, notes: list[str], nodes: Array, level: int) -> Band:
        form = self._form
        if not self._in_full or level == len(self._levels):
            return Band(title, notes, self._rows(nodes, self._in_full))
        noun, column = self._levels[level]
        parts = _grouped(nodes, column)
        own = parts.pop(NONE, nodes[:0])
        rows = np.array([stage.row for stage in form.stages])[form.stage_of[own]]
        # The main chain comes before the bands within, and the rows that it is scored on after.
        first = rows == (rows.min() if own.size else 0)
        band = Band(title, notes, self._rows(own[first], True))
        for key, part in parts.items():
            about = form.about[part[0]]
            notes = [form.texts.all[about]] if column is form.nodes.item else []
            title = "sweep" if notes and about in form.texts.members else f"{noun} {key}"
            band.children.append(self._band(title, notes, part, level + 1))
        band.rows_after = self._rows(own[~first], True)
        return band

    def _rows(self, nodes: Array, singly: bool) -> list[list[Box]]:
        rows: dict[tuple[int, int], list[Box]] = defaultdict(list)
        for s, alike in _grouped(nodes, self._form.stage_of).items():
            stage = self._form.stages[s]
            for i, members in enumerate(alike[:, None] if singly else [alike]):
                name = describe(self._form.nodes.keys[members[0]]) if singly else stage.title
                leaking = bool(self._form.leaking[members].any())
                box = Box(members, stage, name, _caption(self._form, stage, members), leaking)
                rows[stage.row, i].append(box)
                self.boxes.append(box)
        return [rows[place] for place in sorted(rows)]

    def _wires(self) -> list[Wire]:
        nodes, n = self._form.nodes, len(self.boxes)
        box_of = np.full(len(nodes), NONE)
        for position, box in enumerate(self.boxes):
            box_of[box.nodes] = position
        source, target = box_of[nodes.source], box_of[nodes.target]
        codes, shown = source * n + target, (source != NONE) & (target != NONE)
        leaking = set(codes[shown & self._form.leaking_edges].tolist())
        return [
            Wire(self.boxes[code // n], self.boxes[code % n], code in leaking)
            for code in np.unique(codes[shown]).tolist()
        ]


def _grouped(nodes: Array, column: Array) -> dict[int, Array]:
    nodes = nodes[np.argsort(column[nodes], kind="stable")]
    keys, starts = np.unique(column[nodes], return_index=True)
    return dict(zip(keys.tolist(), np.split(nodes, starts[1:]), strict=False))


def _caption(form: Form, stage: DrawnStage, nodes: Array) -> list[str]:
    """As `captionOf` words it on the page."""
    lines = [f"{stage.title} ×{len(nodes):,}" if len(nodes) > 1 else stage.title]
    rows = form.exposure.counts["rows"][nodes]
    if stage.kind in style.SELECTING and rows.min() != NONE:
        least = f"{rows.min():,}–" if rows.min() < rows.max() else ""
        lines.append(least + counted(rows.max(), "row"))
    if stage.kind in style.CAPTIONED and len(nodes) == 1 and (about := form.about[nodes[0]]):
        lines.append(shortened(form.texts.all[about], 24, keep_end=False))
    if not (outcomes := form.outcomes):
        return lines
    if len(nodes) == 1 and outcomes.winner[nodes[0]]:
        lines[0] = f"★ {lines[0]}"
    told, seconds = [], outcomes.seconds[nodes]
    scores = np.r_[outcomes.score[nodes], outcomes.highest[nodes]]
    if not np.isnan(seconds).all():
        told.append(_duration(np.nansum(seconds)))
    if scored := not np.isnan(scores).all():
        low, high = np.nanmin(scores), np.nanmax(scores)
        told.append(number(low) if low == high else f"{number(low, 3)} to {number(high, 3)}")
    if (failed := int(outcomes.failed[nodes].sum())) and not scored:
        told.append(f"✕ {failed:,} failed" if failed > 1 else "✕ failed")
    return [*lines, ", ".join(told)] if told else lines


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{number(seconds, 3)} s"
    return f"{number(seconds * 1000, 2 if seconds < 0.1 else 3)} ms"
