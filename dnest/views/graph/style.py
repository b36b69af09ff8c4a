"""How each kind of node is drawn. Where a node stands follows from its edges alone."""

from typing import NamedTuple

from dnest.graph.kinds import KINDS, TRAIN, UNKNOWN, Role


class Look(NamedTuple):
    legend: str
    fill: str
    line: str


# Hues of Okabe and Ito, which stay apart for colour-blind readers. No meaning rests on hue alone.
ROLES = {
    "training": Look("training rows", "#d5eaf8", "#0072b2"),
    "validation": Look("inner validation rows", "#fbf0b4", "#a87400"),
    "held_out": Look("held-out rows", "#f0cfe2", "#a0457b"),
    "learning": Look("learns or chooses", "#e2e5e9", "#3d4650"),
    "other": Look("scores, combines or passes on", "#ffffff", "#6b7480"),
}
INK, MUTED, WIRE, LEAK, STRIPE = "#1b2027", "#4d5661", "#7a838e", "#c43e00", "#f4f6f8"

SELECTING = {"data", *(name for name, kind in KINDS.items() if kind.function is TRAIN.function)}
# Several of these can stand side by side, so their boxes say which is which.
CAPTIONED = frozenset({"step", "transform", "propose", "importance"})


def role_of(name: str) -> str:
    """One of `ROLES`."""
    kind = KINDS.get(name, UNKNOWN)
    return kind.rows or ("learning" if kind.role in (Role.LEARNS, Role.CHOOSES) else "other")


def wire_colour(kind: str) -> str:
    """Of the edges that leave a node. Rows that are to be scored on keep their colour."""
    return ROLES[role].line if (role := role_of(kind)) in ("held_out", "validation") else WIRE
