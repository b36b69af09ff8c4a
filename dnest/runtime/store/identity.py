"""What makes two runs the same work, in parts that a message can name."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from dnest.data.dataset import Dataset
from dnest.graph.nodes import node_results
from dnest.graph.optimize.fit_plan import FitPlan, Sweeping
from dnest.procedure.estimators.early_stopping import TIME
from dnest.procedure.searches.candidates import Candidates
from dnest.procedure.splits.design import Split
from dnest.procedure.study import Study
from dnest.runtime.store.code import Digester
from dnest.runtime.store.libraries import library_versions
from dnest.runtime.store.objects import as_list


class Entry(NamedTuple):
    """Stored records mean nothing once a "fixed" entry differs. An "unknown" one always differs."""

    kind: Literal["fixed", "work", "code", "unknown", "version"]
    description: str
    digest: str


# By the name under which the user can accept a difference.
Identity = dict[str, Entry]

_DISPLAY = ("display", "print_changed_only")
# What the user calls a field. A field that is not listed counts under its own name.
_NAMES = {
    "metrics": "scoring",
    "shuffles": "importance",
    "stopping": "early_stopping",
    "wiring": "fit_params",
    "read_only": "estimator",
    "rounds_train_on": "search",
}
_DESCRIPTIONS = {
    "estimator": "the estimator",
    "search": "the search",
    "task": "the classes, or which is positive",
    "fit_params": "the arguments of fit",
    "adjusting": "the metric of the threshold",
    "config": "scikit-learn's configuration",
}


def identify(
    study: Study, dataset: Dataset, fit_plan: FitPlan, config: Mapping[str, Any]
) -> Identity:
    digester, parts = Digester(), dict[str, list[Any]]()
    settings = {name: value for name, value in config.items() if name not in _DISPLAY}
    for field, part in [*_of_data(dataset), *_of_study(study), ("config", settings)]:
        parts.setdefault(_NAMES.get(field, field), []).append(part)
    identity = {
        name: Entry("work", _DESCRIPTIONS.get(name, name), digester.digest(name, part))
        for name, part in parts.items()
    }
    grid = _grid(study.candidates, digester)
    identity["param_grid"] = Entry("work", "param_grid", digester.digest("param_grid", grid))
    sweeps: list[Any] = [
        unit.members.sweep for unit in fit_plan.units if isinstance(unit, Sweeping)
    ]
    sweeps += [variants.sweep for variants, _ in fit_plan.swept_steps.values()]
    digester.digest("sweeps", list(dict.fromkeys(map(type, sweeps))))  # a user's sweep is user code
    for name, part in _fixed(study, dataset).items():
        identity[f"({name})"] = Entry("fixed", name, digester.digest(name, part))
    for name, version in library_versions(digester.libraries).items():
        unique = f"version:{name}" if name in identity else name
        identity[unique] = Entry("version", f"the version of {name}", version)
    for name, digests in digester.code.items():
        unique = f"code:{name}" if name in identity else name  # the user's global `seed`, or `X`
        identity[unique] = Entry("code", digester.descriptions[name], " ".join(digests))
    return identity | {name: Entry("unknown", what, "") for name, what in digester.unknown.items()}


def _of_data(dataset: Dataset) -> Iterable[tuple[str, Any]]:
    per_row = {name: _as_array(given) for name, given in sorted(dataset.per_row.items())}
    yield from {"X": dataset.X, "y": _as_array(dataset.y)}.items()
    yield from ((name, per_row.pop(name, None)) for name in ("sample_weight", "groups"))
    yield from {"stopping": per_row.pop(TIME, None), "row_params": per_row}.items()


def _as_array(given: Any) -> Any:
    """One value for each row is the same in an array, a list or a Series with no labels."""
    if type(given) is pd.Series and isinstance(given.dtype, np.dtype):
        plain = given.name is None and not given.attrs and given.index.name is None
        return (
            given.to_numpy() if plain and given.index.equals(pd.RangeIndex(len(given))) else given
        )
    if type(given) in (list, tuple, range) and type(listed := as_list(given)) is list:
        kinds = set(map(type, listed))
        return np.asarray(listed) if len(kinds) == 1 and kinds <= {bool, int, float, str} else given
    return given


def _of_study(study: Study) -> Iterable[tuple[str, Any]]:
    """Every field of the study and of its templates, so that a new one cannot be forgotten."""
    for field in fields(study):
        if field.name not in ("candidates", "design"):
            yield field.name, getattr(study, field.name)
    # The splits count apart, and how they were described or drawn decides nothing more.
    undrawn: Any = dict.fromkeys(["outer", "branches", "final", "separation"])
    yield "design", replace(study.design, **undrawn, outer_kind="", inner_kind="")
    for template in study.candidates.templates:
        for field in fields(template):
            if field.name != "threads":  # every fit has one thread, whatever was asked for
                yield field.name, getattr(template, field.name)
    if rounds := study.candidates.rounds:
        yield "search", _with_lists([rounds.identity(), getattr(rounds, "grids", None)])


def _with_lists(given: Any) -> Any:
    if type(given) is dict:
        return {name: _with_lists(part) for name, part in given.items()}
    listed = as_list(given)
    return list(map(_with_lists, listed)) if type(listed) in (list, tuple) else listed


def _grid(candidates: Candidates, digester: Digester) -> Any:
    """To libraries, a value that is itself a sequence is the same in any container."""

    def plain(value: Any) -> Any:
        return value if digester.code and not isinstance(value, np.generic) else as_list(value)

    places = {id(template): at for at, template in enumerate(candidates.templates)}
    return [
        (
            places[id(recipe.template)],
            [(k, plain(v)) for k, v in (params | {**recipe.params}).items()],
        )
        for params, recipe in zip(candidates.params, candidates.recipes, strict=True)
    ]


def _fixed(study: Study, dataset: Dataset) -> dict[str, Any]:
    """What gives a stored record its place and its shape."""
    design, candidates, adjusting = study.design, study.candidates, study.adjusting
    return {
        "the number of rows": design.separation.n_rows,
        "the number of columns": [getattr(one, "shape", ())[1:] for one in (dataset.X, dataset.y)],
        "the classes": None if study.task.classes is None else study.task.classes.tolist(),
        "the outer splits": _fingerprints(design.outer),
        "the inner splits": [_fingerprints(branch.inner) for branch in design.branches],
        "final": design.final and _fingerprints(design.final.inner),
        "the number of candidates": (
            len(candidates),
            candidates.rounds and candidates.rounds.sizes,
        ),
        # A record names its candidate by position, and would be shown under the new settings.
        "the candidates of param_grid": (
            candidates.description,
            [[(k, as_list(v)) for k, v in recipe.params.items()] for recipe in candidates.recipes],
        ),
        "the choice of metrics": [(m.name, type(m), m.methods) for m in study.metrics],
        "threshold": adjusting and adjusting.threshold and adjusting.threshold.name,
        "calibration": adjusting and adjusting.calibration,
        "the shuffles for importance": study.shuffles,
        "dnest's layout of records": _layout_of_records(),
    }


def _fingerprints(splits: Iterable[Split]) -> bytes:
    return b"".join(
        b"%d %b%b" % (s.repeat, s.train.fingerprint, s.test.fingerprint) for s in splits
    )


def _layout_of_records() -> list[str]:
    """Records are pickles of these classes, which another version of dnest may have changed."""
    found: dict[Any, str] = {}
    waiting: list[Any] = [
        node_results.Scores,
        node_results.Selection,
        node_results.Evaluation,
        node_results.Fit,
    ]
    waiting += [node_results.Proposal, node_results.Adjustment]
    while waiting:
        kind = waiting.pop()
        waiting += kind if isinstance(kind, list) else get_args(kind)
        if isinstance(kind, type) and is_dataclass(kind) and kind not in found:
            found[kind] = f"{kind.__module__}.{kind.__name__}{[f.name for f in fields(kind)]}"
            waiting += [field.type for field in fields(kind)]
    return sorted(found.values())
