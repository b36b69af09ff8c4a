"""A study's search and costs, as the library takes them."""

import inspect
from typing import Any

import pandas as pd

import dnest
from dnest.cli.study.schema import StudySpec
from dnest.errors import suggest

COST = "cost"
_SEARCHES: dict[str, Any] = {
    "random": dnest.RandomSearch,
    "halving": dnest.HalvingSearch,
    "bayes": dnest.BayesSearch,
}


def draws_candidates(study: StudySpec) -> bool:
    kind = study.search.kind if study.search else "grid"
    return kind in ("random", "bayes") or (kind == "halving" and study.n_iter is not None)


def search_of(study: StudySpec, grid: Any) -> Any:
    options: dict[str, Any] = study.search.model_dump() if study.search else {"kind": "grid"}
    kind = options.pop("kind")
    if kind == "grid":
        if options or study.n_iter:
            extra = next(iter(options), "--n-iter")
            raise dnest.InputError(f"{extra} is for --search random, halving or bayes, not a grid.")
        return grid
    known = list(inspect.signature(_SEARCHES[kind]).parameters)[1:]
    for name in options.keys() - set(known):
        raise dnest.InputError(f"'search.{name}' is no option of {kind}. {suggest(name, known)}")
    if study.n_iter and kind == "halving":
        grid = dnest.RandomSearch(grid, study.n_iter)
    elif study.n_iter:
        options["n_iter"] = study.n_iter
    return _SEARCHES[kind](grid, **options)


def metric_of(name: str, study: StudySpec, y: pd.Series) -> Any:
    if name != COST:
        return name
    if study.costs is None:
        raise dnest.InputError(
            "The metric cost needs `costs` in a study file: for each actual class the cost of each "
            "wrong prediction, as in `costs: {ill: {well: 10}, well: {ill: 1}}`."
        )
    # YAML may read a label as a number where the table has text, or the reverse.
    classes = {str(label): label for label in y.unique().tolist()}
    return dnest.Costs(
        {
            classes.get(str(actual), actual): {
                classes.get(str(said), said): cost for said, cost in row.items()
            }
            for actual, row in study.costs.items()
        }
    )
