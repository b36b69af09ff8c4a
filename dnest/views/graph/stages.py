"""Nodes that do the same job form a stage. The edges give each stage a column and a row."""

from dataclasses import dataclass, field

import numpy as np

from dnest.data.rows import Array
from dnest.views.graph.nodes import NONE, Nodes


@dataclass(eq=False)
class DrawnStage:
    kind: str
    title: str
    in_lane: bool
    column: int = 0
    row: int = 0
    before: list["DrawnStage"] = field(default_factory=list)
    after: list["DrawnStage"] = field(default_factory=list)


def find_stages(nodes: Nodes, titles: dict[int, str]) -> tuple[list[DrawnStage], Array]:
    """The stages, and each node's position among them. `titles` set some nodes of a kind apart."""
    found: dict[tuple[str, str, bool], int] = {}
    stage_of = np.zeros(len(nodes), int)
    for family in nodes.families:
        kind, in_lane = family.kind, bool(nodes.lane[family.start] != NONE)
        plain = kind.replace("_", " ")
        members = range(len(nodes))[family.span] if family.start in titles else [family.start]
        stage_of[family.span] = [
            found.setdefault((kind, titles.get(i, plain), in_lane), len(found)) for i in members
        ]
    stages = [DrawnStage(*identity) for identity in found]
    ordered = _link(stages, stage_of, nodes)
    for stage in ordered:
        stage.column = max((earlier.column + 1 for earlier in stage.before), default=0)
    _assign_rows(ordered)
    return stages, stage_of


def _link(stages: list[DrawnStage], stage_of: Array, nodes: Nodes) -> list[DrawnStage]:
    """Orders the stages, and links each to those that feed it from earlier in that order."""
    sources, n = stage_of[nodes.source], len(stages)
    feeders: dict[int, set[int]] = {s: set() for s in range(n)}
    for code in np.unique(sources * n + stage_of[nodes.target]).tolist():
        feeders[code % n].add(code // n)
    placed, ordered = np.zeros(n, bool), []
    while feeders:
        ready = [s for s, fed in feeders.items() if all(placed[f] or f == s for f in fed)]
        if not ready:
            # The rounds of a search feed each other. Go on with a stage that can start.
            can_start = ~placed[stage_of]
            can_start[nodes.target[~placed[sources]]] = False
            ready = stage_of[can_start][:1].tolist() or [next(iter(feeders))]
        for s in ready:
            stages[s].before = [stages[f] for f in sorted(feeders.pop(s)) if placed[f]]
            for earlier in stages[s].before:
                earlier.after.append(stages[s])
            ordered.append(stages[s])
        placed[ready] = True
    return ordered


def _assign_rows(ordered: list[DrawnStage]) -> None:
    """The longest chain takes the top row, and each stage keeps its way to the next one free."""
    to_go: dict[DrawnStage, int] = {}
    for stage in reversed(ordered):
        to_go[stage] = max((to_go[later] + 1 for later in stage.after), default=0)
    taken: set[tuple[bool, int, int]] = set()
    for stage in sorted(ordered, key=lambda stage: (stage.kind == "test", -to_go[stage])):
        # The held-out rows come last and keep their whole way, so they are easy to follow.
        ends = [later.column for later in stage.after] or [stage.column + 1]
        end = max(ends) if stage.kind == "test" else min(ends)
        beside = [s for s in stage.before if s.column == stage.column - 1]
        stage.row = min((s.row for s in beside if s.in_lane == stage.in_lane), default=0)
        while taken & (way := {(stage.in_lane, stage.row, c) for c in range(stage.column, end)}):
            stage.row += 1
        taken |= way
