"""A scene in Graphviz's language, for those who want to restyle it."""

import textwrap
from collections.abc import Iterator
from itertools import count

from dnest.views.graph.figure.scene import Band, Box, Scene
from dnest.views.graph.style import LEAK, ROLES, SELECTING, WIRE, role_of, wire_colour


def as_dot(scene: Scene, caption: list[str]) -> str:
    names = {box: f"n{i}" for i, box in enumerate(scene.boxes)}
    caption = [line for text in caption for line in textwrap.wrap(text, 160)]
    lines = [
        f"graph [label={_quoted(caption)}, labelloc=t, fontname=Helvetica];",
        "graph [rankdir=LR, newrank=true];",
        'node [shape=box, style="rounded,filled", fontname=Helvetica];',
        *_contents(scene.root, names, count()),
    ]
    for wire in scene.wires:
        colour = LEAK if wire.leaking else wire_colour(wire.source.stage.kind)
        style = f'color="{colour}"' + (", penwidth=3" if wire.leaking else "")
        style += ", constraint=false" if wire.leads_back else ""
        # Or Graphviz moves the held-out rows to the right, and their edge crosses the lane's name.
        style += ", weight=10" if wire.target.stage.kind in SELECTING else ""
        lines.append(f"{names[wire.source]} -> {names[wire.target]} [{style}];")
    return "digraph dnest {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _contents(band: Band, names: dict[Box, str], numbers: Iterator[int]) -> Iterator[str]:
    for box in (box for row in (*band.rows, *band.rows_after) for box in row):
        role = ROLES[role_of(box.stage.kind)]
        line = f'color="{LEAK}", penwidth=3' if box.leaking else f'color="{role.line}"'
        texts = f"label={_quoted(box.lines)}, tooltip={_quoted([box.name])}"
        yield f'{names[box]} [{texts}, fillcolor="{role.fill}", {line}];'
    for child in band.children:
        yield f"subgraph cluster_{next(numbers)} {{"
        yield f'  graph [label={_quoted([child.title, *child.notes])}, color="{WIRE}"];'
        yield from (f"  {line}" for line in _contents(child, names, numbers))
        yield "}"


def _quoted(lines: list[str]) -> str:
    """Graphviz reads backslashes and HTML entities in a label."""
    text = "\n".join(lines).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + text.replace("\n", "\\n") + '"'
