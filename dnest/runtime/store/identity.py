"""What makes two runs the same work, in parts that a message can name."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

from dnest.data.dataset import Dataset
from dnest.graph.layout import Layout, Sweeping
from dnest.procedure.stopping import TIME
from dnest.procedure.study import Study
from dnest.runtime.store.code import Digester
from dnest.runtime.versions import CORE, versions_of

Identity = dict[str, dict[str, str]]


def identify(study: Study, dataset: Dataset, layout: Layout, config: Mapping[str, Any]) -> Identity:
    digester, design, candidates = Digester(), study.design, study.candidates
    per_row = dict(dataset.per_row)
    times = per_row.pop(TIME, None)
    sweeps: list[Any] = [unit.members.sweep for unit in layout.units if isinstance(unit, Sweeping)]
    sweeps += [variants.sweep for variants, _ in layout.swept_steps.values()]
    parts = {
        "X": dataset.X,
        "y": dataset.y,
        "sample_weight": per_row.pop("sample_weight", None),
        "groups": per_row.pop("groups", None),
        "row_params": per_row,
        "seed": study.seed,
        "the outer splits": [
            (s.repeat, s.train.fingerprint, s.test.fingerprint) for s in design.outer
        ],
        "the inner splits": [
            [(s.repeat, s.train.fingerprint, s.test.fingerprint) for s in branch.inner]
            for branch in design.branches
        ],
        "final": design.final
        and [(s.train.fingerprint, s.test.fingerprint) for s in design.final.inner],
        "param_grid": candidates.params,
        "the search": candidates.rounds and candidates.rounds.identity(),
        "the estimator": [(t.estimator, t.wiring) for t in candidates.templates],
        "early_stopping": ([t.stopping for t in candidates.templates], times),
        "threshold": study.adjusting and study.adjusting.threshold,
        "calibration": study.adjusting and study.adjusting.calibration,
        "importance": study.shuffles,
        "scoring": study.metrics,
        "rule": study.rule,
        "pooling": study.pooling,
        "scikit-learn's configuration": {k: v for k, v in config.items() if k not in _DISPLAY},
    }
    work = {name: digester.digest(part) for name, part in parts.items()}
    digester.digest(list(dict.fromkeys(map(type, sweeps))))  # a user's sweep is user code
    libraries = {*CORE, *digester.libraries} - set(sys.stdlib_module_names)
    return {"work": work, "code": digester.code, "versions": versions_of(libraries)}


_DISPLAY = ("display", "print_changed_only")


def differences(stored: Identity, given: Identity) -> list[str]:
    def changed(section: str) -> Iterable[str]:
        then, now = stored[section], given[section]
        return [name for name in then if name in now and then[name] != now[name]]

    versions = [
        f"the version of {name} ({stored['versions'][name]} then, {given['versions'][name]} now)"
        for name in changed("versions")
    ]
    code = [f"the code of {name.partition('#')[0]}" for name in changed("code")]
    # Another version of a library spells its objects otherwise, so the rest would be noise.
    return versions or [*changed("work"), *code]
