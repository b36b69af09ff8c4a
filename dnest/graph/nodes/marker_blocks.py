"""Nodes that fit a sweep, or refit its winner, from blocks of markers that run apart.

A block that fails gives None. It is tried again where the blocks are joined, which reports why.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

from sklearn.pipeline import Pipeline

from dnest.data.dataset import Dataset
from dnest.graph.nodes.fitting import as_stage
from dnest.graph.nodes.node_results import Adjustment, Context, Fit, Selection, Stage
from dnest.graph.nodes.outer import refit_with
from dnest.graph.nodes.sweeping import Members, SweptFits, attempt
from dnest.graph.nodes.swept_refit import fit_last_steps
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.estimators.traits import steps
from dnest.sweeps.blocks import BlockSweep
from dnest.sweeps.interface import Declined
from dnest.sweeps.registry import sweep_for


@dataclass(frozen=True, eq=False)
class Scanned:
    """What a block gave for these candidates."""

    candidates: Sequence[int]
    scan: Any
    seconds: float


def null_model(train: Dataset, members: Members, context: Context) -> Any:
    """May be Declined."""
    rows = train.X, train.y, _groups(members.shared, train)
    return attempt(context, _sweep_of(members).prepare, members.shared.build(), *rows)


def scan(prepared: Any, members: Members, context: Context, block: int) -> Scanned | None:
    if isinstance(prepared, Declined):
        return None
    given = members.shared.build(), members.settings, prepared, block
    return _timed(members.candidates, context, _sweep_of(members).scan, *given)


def sweep_blocks(
    train: Dataset, prepared: Any, members: Members, context: Context, *blocks: Scanned | None
) -> SweptFits:
    swept, start = prepared, perf_counter()
    if not isinstance(prepared, Declined):
        scans = [block and block.scan for block in blocks]
        given = members.shared.build(), members.settings, train.X, prepared, scans
        swept = attempt(context, _sweep_of(members).finish, *given)
    seconds = perf_counter() - start + sum(block.seconds for block in blocks if block)
    return SweptFits(members, swept, partial(as_stage, train), Stage(train), seconds)


def scan_for_refit(
    train: Dataset, selection: Selection, context: Context, block: int
) -> Scanned | None:
    """None if the winner is not fitted in blocks."""
    recipe = selection.recipe
    sweep, model = _in_blocks(recipe, recipe.build())
    if sweep is None:
        return None

    def own_scan() -> Any:
        prepared = sweep.prepare(model, train.X, train.y, _groups(recipe, train))
        return sweep.scan(model, [model.get_params(deep=False)], prepared, block)

    return _timed([selection.winner], context, own_scan)


def refit_from_blocks(
    train: Dataset, selection: Selection, context: Context, where: str, *inputs: Any
) -> Fit:
    """`inputs` are the blocks, and then the adjustment if there is one."""
    adjusted = [given for given in inputs if isinstance(given, Adjustment)]
    scans = [block and block.scan for block in inputs[: len(inputs) - len(adjusted)]]

    def fit(recipe: Recipe, rows: Dataset) -> Any:
        sweep, model = _in_blocks(recipe, whole := recipe.build())
        if sweep is None:
            return fit_last_steps(recipe, rows)
        sweep.refit(model, rows.X, rows.y, _groups(recipe, rows), scans)
        return whole

    return refit_with(fit, train, selection, context, where, adjusted)


def _in_blocks(recipe: Recipe, whole: Any) -> tuple[BlockSweep | None, Any]:
    """The last step, and its sweep if fitting that step in blocks is all there is to do."""
    *before, (prefix, model) = steps(whole)
    sweep, wiring = sweep_for(model, BlockSweep), recipe.template.wiring
    alone = not before and (not prefix or type(whole) is Pipeline) and not wiring.routed
    if alone and isinstance(sweep, BlockSweep) and wiring.below(prefix).passes_only_groups:
        return sweep, model
    return None, model


def _sweep_of(members: Members) -> BlockSweep:
    assert isinstance(members.sweep, BlockSweep)
    return members.sweep


def _groups(recipe: Recipe, train: Dataset) -> Any:
    return train.per_row["groups"] if recipe.template.wiring.keywords else None


def _timed(candidates: Sequence[int], context: Context, *call: Any) -> Scanned | None:
    start = perf_counter()
    found = attempt(context, *call)
    if isinstance(found, Declined):
        return None
    return Scanned(candidates, found, perf_counter() - start)
