"""What the optimizer does with a plan, in words."""

from collections import Counter
from collections.abc import Iterable, Iterator

from dnest.errors import Arg, Message
from dnest.graph.keys import Key, ReadGraph
from dnest.graph.kinds import kind_of
from dnest.graph.optimize.fit_plan import FitPlan, Plain, Sweeping
from dnest.graph.optimize.fused import fused_in
from dnest.procedure.estimators.recipe import Recipe
from dnest.runtime.sizing import Needs
from dnest.views.words import counted


def explain(explicit: ReadGraph, optimized: ReadGraph, fit_plan: FitPlan, needs: Needs) -> str:
    before = _kinds(explicit)
    after = _kinds(
        {k: None for task in optimized.values() if (f := fused_in(task)) for k in f.nodes}
    )
    after = after or before  # a graph that was edited by hand runs as it stands
    lines = [
        f"{before['fit']:,} inner fits: {fit_plan.candidates.n_tried:,} candidates on "
        f"{before['inner_train']:,} training sets.",
        *_section("Shared across outer folds", _shared(before, after)),
        *_section("Merged, on each training set", _merged(fit_plan)),
        *_section("Swept, on each training set", _swept(fit_plan)),
        *_section("Not swept", _plain(fit_plan)),
        *_section("Later rounds of the search", _later(fit_plan)),
        "",
        f"Real work: {after['fit']:,} plain fits, {after['sweep']:,} sweeps, "
        f"{after['step']:,} pipeline steps and {after['refit']:,} refits, in "
        f"{len(optimized) - 1:,} tasks.",
        f"On a cluster: up to {counted(needs.workers, 'worker')}, each with "
        f"{needs.memory / 1e9:,.1f} GB of memory and whatever a model itself takes.",
    ]
    if after["recheck"]:
        lines.append("Where a sweep's tolerance leaves the winner open, contenders get plain fits.")
    declines = "\nWhere a sweep declines the data itself, result.declined says so."
    return Message("\n".join(lines), Arg("result.declined", declines) if after["sweep"] else "")


def _kinds(keys: Iterable[Key]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, n in Counter(key[0] for key in keys).items():
        counts[kind_of((name,)).name] += n
    return counts


def _section(title: str, entries: Iterator[str]) -> list[str]:
    lines = [f"  {entry}" for entry in entries]
    return ["", title, *lines] if lines else []


def _name(recipe: Recipe) -> str:
    return type(recipe.template.estimator).__name__


def _shared(before: Counter[str], after: Counter[str]) -> Iterator[str]:
    if 0 < after["inner_train"] < before["inner_train"]:
        yield f"Only {after['inner_train']:,} of the training sets differ; each is fitted once."


def _merged(fit_plan: FitPlan) -> Iterator[str]:
    fits: Counter[str] = Counter()
    uses: Counter[str] = Counter()
    for step in fit_plan.steps:
        if step.recipe is not None and step not in fit_plan.swept_steps:
            fits[_name(step.recipe)] += 1
            uses[_name(step.recipe)] += step.sharers
    for name, n in fits.items():
        if n < uses[name]:
            yield f"{name}: {counted(n, 'fit')} in place of {uses[name]:,}"


def _swept(fit_plan: FitPlan) -> Iterator[str]:
    sizes: dict[str, list[int]] = {}
    for variants in dict.fromkeys(variants for variants, _ in fit_plan.swept_steps.values()):
        what = f"{_name(variants.shared)} over {', '.join(variants.sweep.varies)}"
        sizes.setdefault(what, []).append(len(variants.settings))
    for unit in fit_plan.units:
        if isinstance(unit, Sweeping):
            members = unit.members
            varied = [n for n in members.sweep.varies if len({s[n] for s in members.settings}) > 1]
            what = f"{_name(members.shared)} over {', '.join(varied or members.sweep.varies)}"
            what += f", with {_name(members.absorbed)} folded in" if members.absorbed else ""
            what += ", from summaries of the inner folds" if unit.parts else ""
            what += f", in {counted(unit.n_blocks, 'block')} of markers" if unit.n_blocks else ""
            sizes.setdefault(what, []).append(len(members.candidates))
    for what, served in sizes.items():
        yield f"{what}: {counted(len(served), 'sweep')} in place of {sum(served):,} fits"


def _later(fit_plan: FitPlan) -> Iterator[str]:
    if (rounds := fit_plan.candidates.rounds) and len(rounds.sizes) > 1:
        shared = ", which share the steps before the model" if fit_plan.before_slots else ""
        yield f"{counted(sum(rounds.sizes[1:]), 'slot')} for plain fits{shared}"


def _plain(fit_plan: FitPlan) -> Iterator[str]:
    reasons = Counter(unit.reason for unit in fit_plan.units if isinstance(unit, Plain))
    for reason, n in reasons.most_common(10):
        yield f"{reason} ({counted(n, 'candidate')})"
    if len(reasons) > 10:
        yield f"and {len(reasons) - 10:,} more reasons"
