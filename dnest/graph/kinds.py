"""Every kind of node. The builders, the audit, the ledger and the drawings read this one table."""

from dataclasses import KW_ONLY, dataclass
from enum import Enum, IntEnum, auto
from functools import lru_cache
from typing import Any, Literal

from dask.task_spec import Task, TaskRef

from dnest.graph.keys import FINAL, Key, label_of
from dnest.graph.nodes import (
    adjustment,
    branches,
    covariates,
    fitting,
    fold_summaries,
    importance,
    marker_blocks,
    outer,
    permuted,
    scoring,
    selection,
    shortlist,
    sweeping,
)


class Role(Enum):
    """The rule that the audit holds a node to."""

    PASSES = auto()  # none of its own: whatever reaches it counts against the nodes that read it
    LEARNS = auto()  # no validation row of its inner fold may reach it, and no held-out row
    SCORES = auto()  # validation rows may come through its second argument alone
    CHOOSES = auto()  # no held-out row of its outer fold may reach it
    ASSESSES = auto()  # held-out rows may come through its second argument alone
    POOLS = auto()  # it may read only nodes that assess


class Level(IntEnum):
    """What the indices of a key count, after the outer fold."""

    BRANCH = auto()
    INNER_FOLD = auto()
    CANDIDATE = auto()  # an inner fold, and then a candidate


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    function: Any  # the usual one; a node may run a variant with the same role
    role: Role
    level: Level
    meaning: str  # for the reader of a drawing
    _: KW_ONLY
    # The rows that it hands on, which give it its colour.
    rows: Literal["training", "validation", "held_out"] | None = None
    # "by step": it reads y if the pipeline step that it fits does. A node that does not read y is
    # computed once for all permutations.
    reads_y: Literal["never", "by step", "always"] = "always"
    # Whether a store keeps its value, and how many fits that then stands for in the progress bar.
    stored: Literal["never", "in the final branch", "always"] = "never"
    fits: Literal["none", "one", "its sweep's", "a whole branch's"] = "none"
    # It hands on settings alone, so the rows that it read steer later fits but do not train them.
    steers: bool = False

    def task(self, key: Key, *arguments: Any) -> Task:
        return Task(key, self.function, *arguments)


KINDS: dict[str, Kind] = {}


def _kind(name: str, *fields: Any, **options: Any) -> Kind:
    return KINDS.setdefault(name, Kind(name, *fields, **options))


PASSES, LEARNS, SCORES, CHOOSES, ASSESSES, POOLS = Role
BRANCH, INNER_FOLD, CANDIDATE = Level

# fmt: off
# Rows.
DATA = _kind("data", None, PASSES, BRANCH,
    "The whole table. Only nodes that declare their rows may read it.")
TRAIN = _kind("train", fitting.select_rows, PASSES, BRANCH,
    "Selects the rows for tuning and refitting, and passes on no others.",
    rows="training", reads_y="never")
TEST = _kind("test", fitting.select_rows, PASSES, BRANCH,
    "Selects the rows that this outer fold holds out.",
    rows="held_out", reads_y="never")
INNER_TRAIN = _kind("inner_train", fitting.select_rows, LEARNS, INNER_FOLD,
    "Selects an inner fold's training rows, and passes on no others.",
    rows="training", reads_y="never")
INNER_VALIDATION = _kind("inner_validation", fitting.select_rows, PASSES, INNER_FOLD,
    "Selects the rows that an inner fold is scored on.",
    rows="validation", reads_y="never")

# The explicit graph.
FIT = _kind("fit", fitting.fit, LEARNS, CANDIDATE,
    "Fits one candidate on an inner fold's training rows.")
SCORE = _kind("score", scoring.score, SCORES, CANDIDATE,
    "Scores one fitted candidate on the inner validation rows.",
    stored="always", fits="one")
PROPOSE = _kind("propose", selection.propose, CHOOSES, BRANCH,
    "Chooses a round's candidates from the inner scores so far.",
    stored="always", steers=True)
SELECT = _kind("select", selection.select, CHOOSES, BRANCH,
    "Combines the inner scores and picks the winner.",
    stored="always")
CALIBRATE = _kind("calibrate", adjustment.calibrate, CHOOSES, BRANCH,
    "Learns to calibrate the winner's probabilities.")
THRESHOLD = _kind("threshold", adjustment.tune_threshold, CHOOSES, BRANCH,
    "Tunes the winner's decision threshold.")
REFIT = _kind("refit", outer.refit, CHOOSES, BRANCH,
    "Fits the winner on all of the training rows.",
    stored="in the final branch", fits="one")
EVALUATE = _kind("evaluate", outer.evaluate, ASSESSES, BRANCH,
    "Scores the refitted winner, once, on the held-out rows.",
    stored="always", fits="one")
IMPORTANCE = _kind("importance", importance.importance, ASSESSES, BRANCH,
    "Scores the refitted winner with features shuffled.",
    stored="always", fits="one")
FIT_COVARIATES = _kind("fit_covariates", covariates.fit, CHOOSES, BRANCH,
    "Fits the covariates alone on all of the training rows.")
COVARIATES_ONLY = _kind("covariates_only", covariates.evaluate, ASSESSES, BRANCH,
    "Scores the covariates alone on the held-out rows.",
    stored="always", fits="one")
POOL = _kind("pool", outer.pool, POOLS, BRANCH,
    "Combines the outer folds' scores into the estimate.")

# The optimized graph.
VALUES = _kind("values", fitting.drop_names, PASSES, INNER_FOLD,
    "The training rows without their column names.",
    rows="training", reads_y="never")
SCORED_VALUES = _kind("scored_values", fitting.drop_names, PASSES, INNER_FOLD,
    "The rows to be scored, without their column names.",
    rows="validation", reads_y="never")
COLUMNS = _kind("branch", branches.enter_branch, PASSES, INNER_FOLD,
    "Picks the columns of one branch of a composite step.",
    rows="training", reads_y="never")
STEP = _kind("step", fitting.fit_step, LEARNS, INNER_FOLD,
    "Fits a pipeline step once, for all candidates that share it.",
    reads_y="by step")
STEP_SWEEP = _kind("step_sweep", sweeping.sweep_step, LEARNS, INNER_FOLD,
    "One computation for several settings of a pipeline step.",
    reads_y="by step")
TRANSFORM = _kind("transform", fitting.transform, PASSES, INNER_FOLD,
    "Applies a fitted step to validation rows, and learns nothing.",
    rows="validation", reads_y="never")
PART = _kind("part", fold_summaries.summarize, PASSES, INNER_FOLD,
    "Summarizes one inner fold's rows, for the fits of the other inner folds.")
PAIR = _kind("pair", fold_summaries.relate, PASSES, INNER_FOLD,
    "Relates two inner folds' rows, for the fits that train on both.")
NULL_MODEL = _kind("null_model", marker_blocks.null_model, LEARNS, CANDIDATE,
    "Fits the covariates alone, which the test of every marker starts from.")
MARKERS = _kind("markers", marker_blocks.scan, LEARNS, CANDIDATE,
    "Filters, tests and clumps one block of markers on an inner fold's training rows.",
    stored="always")
REFIT_MARKERS = _kind("refit_markers", marker_blocks.scan_for_refit, CHOOSES, BRANCH,
    "Filters, tests and clumps one block of markers for the winner's refit.",
    stored="always")
SWEEP = _kind("sweep", sweeping.sweep, LEARNS, CANDIDATE,
    "One computation that fits several candidates.")
SWEEP_SCORES = _kind("scores", sweeping.score_sweep, SCORES, CANDIDATE,
    "Scores a sweep's candidates on the inner validation rows.",
    stored="always", fits="its sweep's")
SHORTLIST = _kind("shortlist", shortlist.shortlist, CHOOSES, BRANCH,
    "Names the candidates among which a sweep left the winner open.",
    steers=True)
RECHECK = _kind("recheck", sweeping.recheck, LEARNS, CANDIDATE,
    "Gives the shortlisted candidates plain fits, if there are any.")
RESCORES = _kind("rescores", sweeping.rescore, SCORES, CANDIDATE,
    "Scores those plain fits, in place of the sweep's.",
    stored="always")

# A permutation test.
PERMUTED = _kind("permuted", permuted.permute, PASSES, BRANCH,
    "The targets of all rows under a permutation.")
TARGETS = _kind("targets", permuted.retarget, PASSES, BRANCH,
    "Gives some rows their permuted targets.")
PICK = _kind("pick", permuted.pick, PASSES, BRANCH,
    "One permutation's scores, from a sweep that fitted many.")
NULL = _kind("null", permuted.pick, PASSES, BRANCH,
    "An outer fold's score under one permutation.",
    stored="always", fits="a whole branch's")
# fmt: on

# What `kind_of` gives for a node that is not in the table, and for a task of many nodes.
UNKNOWN = Kind("unknown", None, PASSES, BRANCH, "")


def kind_of(key: Key) -> Kind:
    return _kind_named(key[0] if isinstance(key, tuple) and key else key)


@lru_cache(maxsize=1024)
def _kind_named(name: Any) -> Kind:
    return KINDS.get(label_of(name).removeprefix(FINAL), UNKNOWN)


def is_stored(key: Key) -> bool:
    stored = kind_of(key).stored
    return stored == "always" or (stored != "never" and key[0].startswith(FINAL))


def inputs_of(node: Task) -> list[Key]:
    """The nodes that it reads, in the order of its arguments."""
    return [argument.key for argument in node.args if type(argument) is TaskRef]


def setting_of(node: Any, wanted: Any) -> Any:
    """The node's argument of this type, or None."""
    return next((one for one in getattr(node, "args", ()) if isinstance(one, wanted)), None)
