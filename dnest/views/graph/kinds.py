"""What each kind of node means to a reader. Where a node stands follows from its edges alone."""

from typing import NamedTuple


class Role(NamedTuple):
    legend: str
    fill: str
    line: str


# Hues of Okabe and Ito, which stay apart for colour-blind readers. No meaning rests on hue alone.
ROLES = {
    "training": Role("training rows", "#d5eaf8", "#0072b2"),
    "validation": Role("inner validation rows", "#fbf0b4", "#a87400"),
    "held_out": Role("held-out rows", "#f0cfe2", "#a0457b"),
    "learning": Role("learns or chooses", "#e2e5e9", "#3d4650"),
    "other": Role("scores, combines or passes on", "#ffffff", "#6b7480"),
}
INK, MUTED, WIRE, LEAK, STRIPE = "#1b2027", "#4d5661", "#7a838e", "#c43e00", "#f4f6f8"

_KINDS = {
    "data": ("other", "The whole table. Only nodes that declare their rows may read it."),
    "train": ("training", "Selects the rows for tuning and refitting, and passes on no others."),
    "test": ("held_out", "Selects the rows that this outer fold holds out."),
    "inner_train": ("training", "Selects an inner fold's training rows, and passes on no others."),
    "inner_validation": ("validation", "Selects the rows that an inner fold is scored on."),
    "values": ("training", "The training rows without their column names."),
    "held_values": ("validation", "The validation rows without their column names."),
    "branch": ("training", "Picks the columns of one branch of a composite step."),
    "step": ("learning", "Fits a pipeline step once, for all candidates that share it."),
    "step_sweep": ("learning", "One computation for several settings of a pipeline step."),
    "transform": ("validation", "Applies a fitted step to validation rows, and learns nothing."),
    "part": ("other", "Summarizes one inner fold's rows, for the fits of the other inner folds."),
    "pair": ("other", "Relates two inner folds' rows, for the fits that train on both."),
    "fit": ("learning", "Fits one candidate on an inner fold's training rows."),
    "sweep": ("learning", "One computation that fits several candidates."),
    "score": ("other", "Scores one fitted candidate on the inner validation rows."),
    "scores": ("other", "Scores a sweep's candidates on the inner validation rows."),
    "shortlist": ("learning", "Names the candidates among which a sweep left the winner open."),
    "recheck": ("learning", "Gives the shortlisted candidates plain fits, if there are any."),
    "rescores": ("other", "Scores those plain fits, in place of the sweep's."),
    "propose": ("learning", "Chooses a round's candidates from the inner scores so far."),
    "select": ("learning", "Combines the inner scores and picks the winner."),
    "calibrate": ("learning", "Learns to calibrate the winner's probabilities."),
    "threshold": ("learning", "Tunes the winner's decision threshold."),
    "refit": ("learning", "Fits the winner on all of the training rows."),
    "evaluate": ("other", "Scores the refitted winner, once, on the held-out rows."),
    "importance": ("other", "Scores the refitted winner with features shuffled."),
    "pool": ("other", "Combines the outer folds' scores into the estimate."),
}

SELECTING = frozenset({"data", "train", "test", "inner_train", "inner_validation"})
# Several of these can stand side by side, so their boxes say which is which.
CAPTIONED = frozenset({"step", "transform", "propose", "importance"})
# By what follows the outer fold in the key: an inner fold and a candidate, or an inner fold.
OF_CANDIDATE = frozenset({"fit", "score", "sweep", "scores", "recheck", "rescores"})
OF_INNER_FOLD = OF_CANDIDATE | {
    *("inner_train", "inner_validation", "values", "held_values", "branch"),
    *("step", "step_sweep", "transform", "part", "pair"),
}


def is_known(kind: str) -> bool:
    return kind in _KINDS


def title_of(kind: str) -> str:
    """The word "held" would suggest the held-out rows, which those are not."""
    return "values" if kind == "held_values" else kind.replace("_", " ")


def role_of(kind: str) -> str:
    return _KINDS.get(kind, ("other", ""))[0]


def meaning_of(kind: str) -> str:
    return _KINDS.get(kind, ("other", ""))[1]


def wire_colour(kind: str) -> str:
    """Of the edges that leave a node. Rows that are to be scored on keep their colour."""
    return ROLES[role].line if (role := role_of(kind)) in ("held_out", "validation") else WIRE
