"""The node that names the swept candidates whose plain fits could change a branch's winner.

An iterative sweep stops near the model that the estimator's own `fit` gives, not at it. Each swept
score therefore has a margin, found by scoring other models that are as near. Where the margins
leave the winner open, the candidates involved are fitted plainly, and those scores count instead.
"""

import numpy as np

from dnest.data.rows import Array
from dnest.graph.nodes.node_results import Context, Scores, Tuning
from dnest.graph.nodes.selection import ScoreTable
from dnest.procedure.estimators.traits import last_step
from dnest.procedure.rules import TIE, Best, InnerScores, OneSE
from dnest.sweeps.refitting import exact_sweep

Shortlist = frozenset[int]

_MOST_BLOCKS = 5  # of inner folds whose errors are taken to add up, with no cancelling
# Relative to the score: a winner whose own margin is wider than this is fitted plainly.
_WIDE_MARGIN = 1e-2
# So is any candidate with this margin, which is then itself no more than a rough guess.
_MEANINGLESS = 0.25
# Contenders that agree this well in every inner fold are one model for practical purposes.
_INTERCHANGEABLE = 2e-3


def shortlist(context: Context, tuning: Tuning, *given: Scores) -> Shortlist:
    slots, repeats = range(tuning.candidates.n_slots), tuning.repeats
    table = ScoreTable(context, repeats, slots, (), given)
    if not (eligible := np.flatnonzero(table.usable)).size:
        return Shortlist()
    sides = [
        ScoreTable(context, repeats, slots, (), [b.nearby[side] if b.nearby else b for b in given])
        for side in (0, 1)
    ]
    margins, fold_margins = (m[eligible] for m in _margins(table, sides, context, repeats))
    inner = table.for_rule(eligible, [tuning.candidates.params[c] for c in eligible], context)

    if isinstance(tuning.rule, Best | OneSE):
        winners, deciding = tuning.rule.open_choices(inner, margins, fold_margins)
    else:  # a rule of the user's may hinge on any score
        winners = deciding = np.arange(len(inner))
    are_alike = len(winners) > 1 and tuning.fits_are_costly and _agree(inner, fold_margins, winners)
    if are_alike:  # unless a sweep repeats their fits, which then cost little
        are_alike = not exact_sweep(
            last_step(tuning.candidates.recipes[eligible[winners[0]]].build())
        )
    if len(winners) == 1 or are_alike:
        # A threshold lies between two of the winner's predictions, so it needs the real ones.
        needs_predictions = context.adjusting and context.adjusting.threshold
        is_vague = margins[winners] > _WIDE_MARGIN * abs(inner.scores[winners])
        deciding = winners if needs_predictions else winners[is_vague]
    else:
        deciding = deciding[margins[deciding] > 0]
    if context.adjusting and context.adjusting.threshold:
        deciding = np.union1d(deciding, winners)
    scale = np.maximum(abs(inner.scores), abs(inner.scores[winners[0]]))
    unknown = np.flatnonzero(margins > _MEANINGLESS * scale)
    return Shortlist(eligible[np.union1d(deciding, unknown)].tolist())


def _margins(
    table: ScoreTable, sides: list[ScoreTable], context: Context, repeats: Array
) -> tuple[Array, Array]:
    """How far each candidate's combined score may be off, and its score in each inner fold."""
    metric, n_folds = context.metrics[0], len(repeats)
    margins = np.zeros(len(table.scores))
    with np.errstate(invalid="ignore"):
        for block in range(min(n_folds, _MOST_BLOCKS)):
            moved = (np.arange(n_folds) % _MOST_BLOCKS == block)[:, None, None]
            scores = [
                metric.pool(np.where(moved, side.sums, table.sums), repeats, context.pooling)
                for side in sides
            ]
            margins += abs(scores - table.scores).max(axis=0)
        by_fold = abs([side.fold_scores for side in sides] - table.fold_scores).max(axis=0)
    margins[margins <= TIE * abs(table.scores)] = 0
    return np.nan_to_num(margins, nan=np.inf), np.nan_to_num(by_fold.T, nan=np.inf)


def _agree(inner: InnerScores, fold_margins: Array, contenders: Array) -> bool:
    scores, margins = inner.fold_scores[contenders], fold_margins[contenders]
    spread = (scores + margins).max(axis=0) - (scores - margins).min(axis=0)
    return bool((spread <= _INTERCHANGEABLE * abs(inner.scores[contenders]).min()).all())
