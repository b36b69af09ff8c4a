"""Subjects that recur over time: either known to the model, or kept from it as new groups."""

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.errors import Arg, DnestNote, DnestWarning, Message, warn
from dnest.procedure.splits.design import Design


def share_of_known_subjects(design: Design, subjects: Array | None) -> float | None:
    """The share of held-out rows whose subject is also in their fold's training set."""
    if subjects is None:
        return None
    codes = pd.factorize(subjects)[0]
    known = [np.isin(codes[s.test.positions], codes[s.train.positions]) for s in design.outer]
    return float(np.concatenate(known).mean())


def tell_cost_of_new_groups(design: Design) -> None:
    """With groups and time, the earlier rows of the groups under test cannot be trained on."""
    times, groups = design.separation.times, design.separation.groups
    if times is None or groups is None or design.outer_kind != "time-ordered":
        return
    past = sum(np.count_nonzero(times < times[s.test.positions].min()) for s in design.outer)
    lost = 1 - sum(len(split.train) for split in design.outer) / past
    if not lost:
        return
    message = Message(
        "With both ",
        Arg("groups"),
        " and ",
        Arg("time"),
        f", the estimate is for new groups at a later time. That costs {lost:.0%} of the past "
        "rows, which belong to the groups under test: the largest training set has "
        f"{max(len(split.train) for split in design.outer):,} of the {len(times):,} rows. If the "
        "model is to predict known ones too, as at a renewal, give that column as ",
        Arg("subjects"),
        " instead.",
    )
    warn(message, DnestWarning if lost > 0.5 else DnestNote)
