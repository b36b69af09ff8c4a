"""The nodes that choose: the candidates of a search's next round, and the winner."""

from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.errors import FitError
from dnest.graph.nodes.adjustment import sums_at_own_thresholds, with_least_log_loss
from dnest.graph.nodes.node_results import Context, Proposal, Scores, Selection, Tuning
from dnest.graph.user_code.environment import Failure
from dnest.graph.user_code.required import must_succeed
from dnest.procedure.rules import Best, InnerScores
from dnest.process_state import Caught


def propose(context: Context, tuning: Tuning, *given: Scores | Proposal) -> Proposal:
    """Fill the next round's slots, from the last proposal and the scores of its round."""
    rounds, last = tuning.candidates.rounds, _last_proposal(tuning, given)
    assert rounds is not None
    slots = rounds.slots(last.round)
    table = ScoreTable(context, tuning.repeats, slots, last.points, given)
    signed = -table.scores if context.metrics[0].greater_is_better else table.scores
    losses = np.concatenate([last.losses, np.where(table.usable, signed, np.nan)])
    following = last.round + 1
    points = must_succeed(
        f"Proposing candidates in {tuning.where}",
        context,
        rounds.propose,
        following,
        last.points,
        losses,
    ).value
    if not points and not np.isfinite(losses[rounds.contenders.start :]).any():
        raise _none_left(table.failures, tuning, last.points)
    empty = [None] * (rounds.sizes[following] - len(points))
    return Proposal(following, (*last.points, *points, *empty), losses)


def select(context: Context, tuning: Tuning, *given: Scores | Proposal) -> Selection:
    """Combine the inner scores and apply the rule."""
    candidates, points = tuning.candidates, _last_proposal(tuning, given).points
    table = ScoreTable(context, tuning.repeats, range(candidates.n_slots), points, given)
    first = candidates.rounds.contenders.start if candidates.rounds else 0
    eligible = first + np.flatnonzero(table.usable[first:])
    if not eligible.size:
        raise _none_left(table.failures, tuning, points)
    # Copies, because the rule may write into them.
    params = [dict(candidates.in_slot(c, points)[0]) for c in eligible.tolist()]
    inner = table.for_rule(eligible, params, context)
    winner = int(eligible[_choice(tuning, inner, context)])
    if (
        context.adjusting
        and context.adjusting.calibration == "logistic"
        and type(tuning.rule) is Best
    ):
        # With rare cases, a model that gives all rows one risk is as accurate as any.
        tied = eligible[np.isclose(table.scores[eligible], table.scores[winner], 1e-12, 0)]
        winner = with_least_log_loss(table.blocks, tied.tolist())
    kept = {b.fold: (b.labels, b.outputs[winner]) for b in table.blocks if winner in b.outputs}
    return Selection(
        winner,
        candidates.in_slot(winner, points)[1],
        float(table.scores[winner]),
        table.fold_scores,
        table.seconds,
        table.failures,
        table.warnings,
        table.declined,
        points,
        [kept[j] for j in sorted(kept)],
        sum(len(block.candidates) for block in table.blocks if block.rechecked),
    )


def _last_proposal(tuning: Tuning, given: Sequence[Any]) -> Proposal:
    if isinstance(given[0], Proposal):
        return given[0]
    rounds = tuning.candidates.rounds
    return Proposal(0, tuple(rounds.first) if rounds else (), np.empty(0))


class ScoreTable:
    """The scores of some slots. Arrays have the shape (inner folds, slots), or (slots,).

    A later block of scores replaces an earlier one, as a plain fit's does a sweep's.
    """

    def __init__(
        self,
        context: Context,
        repeats: Array,
        slots: range,
        points: Sequence[Any],
        given: Sequence[Scores | Proposal],
    ) -> None:
        self.blocks = [block for block in given if isinstance(block, Scores)]
        self.failures: dict[tuple[int, int], Failure] = {}
        self.warnings: dict[tuple[int, int], tuple[Caught, ...]] = {}
        self.declined: Counter[str] = Counter()
        metric, shape = context.metrics[0], (len(repeats), len(slots))
        width = next((len(s) for block in self.blocks for s in block.sums if s is not None), 0)
        sums, missing = np.full((*shape, width or 1), np.nan), np.full(width or 1, np.nan)
        self.seconds, self.weights = np.zeros(shape), np.ones(len(repeats))
        for block in self.blocks:
            if block.declined:
                self.declined.update(block.declined)
            j, at = block.fold, [c - slots.start for c in block.candidates]
            sums[j, at] = [missing if s is None else s for s in block.sums]
            self.seconds[j, at] += block.seconds
            self.weights[j] = block.weight if context.pooling == "rows" else 1
            self.failures |= {(j, c): failure for c, failure in block.failures.items()}
            self.warnings |= {(j, c): caught for c, caught in block.warnings.items()}
        if context.adjusting and context.adjusting.threshold and metric.methods == ("predict",):
            for c, tuned in sums_at_own_thresholds(self.blocks, len(repeats), context):
                sums[:, c - slots.start] = tuned
        self.failures = dict(sorted(self.failures.items(), key=lambda item: item[0][::-1]))
        self.sums = sums
        unusable = ~np.isfinite(sums).all(axis=2)
        for j, i in np.argwhere(unusable).tolist():
            if not points or points[slots[i]] is not None:
                self.failures.setdefault(
                    (j, slots[i]), Failure(f"{metric.name} is NaN or infinite")
                )
        self.scores, self.fold_scores = np.full(len(slots), np.nan), np.full(shape, np.nan)
        if width:
            with np.errstate(invalid="ignore"):
                self.scores = metric.pool(sums, repeats, context.pooling)
                self.fold_scores = np.where(unusable, np.nan, metric.value(sums))
        self.usable = ~unusable.any(axis=0) & np.isfinite(self.scores)

    def for_rule(self, slots: Array, params: Sequence[Any], context: Context) -> InnerScores:
        higher = context.metrics[0].greater_is_better
        return InnerScores(
            params, self.scores[slots], self.fold_scores.T[slots], self.weights, higher
        )


def _none_left(
    failures: dict[tuple[int, int], Failure], tuning: Tuning, points: Sequence[Any]
) -> FitError:
    if not failures:
        return FitError(
            f"No candidate can win in {tuning.where}: the combined score of each is NaN."
        )
    (j, c), failure = next(iter(failures.items()))
    params, _ = tuning.candidates.in_slot(c, points)
    error = FitError(
        f"No candidate can win in {tuning.where}: each failed or scored NaN in an inner fold. "
        f"The first cause, for {params} in inner fold {j}: {failure.error}"
    )
    if failure.trace:
        error.add_note(failure.trace)
    return error


def _choice(tuning: Tuning, inner: InnerScores, context: Context) -> int:
    choice = must_succeed(f"The rule in {tuning.where}", context, tuning.rule, inner).value
    if (
        not isinstance(choice, Integral)
        or isinstance(choice, bool)
        or not 0 <= int(choice) < len(inner)
    ):
        raise FitError(
            f"The rule returned {choice!r:.60} in {tuning.where}; it must return a position "
            f"among the candidates that it was given, from 0 to {len(inner) - 1}."
        )
    return int(choice)
