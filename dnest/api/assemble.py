"""Making a Result from the outputs of a graph, whichever scheduler ran it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dnest.api import tables
from dnest.api.evidence import Evidence
from dnest.api.result import Result
from dnest.api.saving import HeldModel
from dnest.api.stored import LiveMetrics
from dnest.errors import warn
from dnest.graph.environment import Caught
from dnest.graph.values import Evaluation, Fit, Selection
from dnest.procedure.estimators import steps
from dnest.procedure.metrics.r2 import R2
from dnest.procedure.study import Study
from dnest.runtime.versions import CORE, versions_of


@dataclass(frozen=True, eq=False)
class Assembler:
    study: Study
    ids: pd.Index
    target_names: Sequence[Any] | None
    weigh_fits: bool
    evidence: Evidence

    def __call__(self, values: Sequence[Any]) -> Result:
        """`values` are those of `Outputs.keys`."""
        study, n = self.study, len(self.study.design.outer)
        pooled, selections, evaluations = values[0], values[1 : n + 1], values[n + 1 : 2 * n + 1]
        final_selection, final_fit = values[2 * n + 1 :] or (None, None)
        tuned = [*selections, final_selection] if final_selection else selections
        caught = _warnings(tuned, [*evaluations, final_fit] if final_fit else evaluations)
        failed = [
            (k, j, c, failure.error, failure.trace)
            for k, chosen in enumerate(tuned)
            for (j, c), failure in chosen.failures.items()
        ]
        warned = [(k, j, c, category.__name__, text) for k, j, c, (category, text) in caught]
        metrics = tables.metrics(study, pooled, evaluations)
        gathered, facts = self.evidence.gather(study, pooled, evaluations, metrics)
        result = Result(
            metrics=metrics,
            folds=tables.folds(study, pooled, selections),
            inner=tables.inner(study, selections),
            predictions=tables.predictions(
                study, evaluations, self.ids, self.target_names, self.evidence.groups
            ),
            candidates=tables.candidates(study, selections),
            failures=tables.incidents(study, failed, ["error", "traceback"]),
            warnings=tables.incidents(study, warned, ["category", "message"]),
            **gathered,
            importance=tables.importance(),
            null_scores=tables.null_scores(),
            _live_metrics=LiveMetrics({metric.name: metric for metric in study.metrics}),
            _model=HeldModel(_with_own_threads(final_fit) if final_fit else None),
            about=self._about(final_selection, evaluations[0].truth.weighted) | facts,
            declined=dict(sum((chosen.declined for chosen in tuned), Counter[str]())),
        )
        _announce(result, [warning for *_, warning in caught])
        return result

    def _about(self, final: Selection | None, weighted: bool) -> dict[str, Any]:
        study, design = self.study, self.study.design
        chains = (
            " → ".join(type(step).__name__ for _, step in steps(template.estimator))
            for template in study.candidates.templates
        )
        structured = design.separation.groups is not None or design.time_ordered
        pooled_r2 = [m.name for m in study.metrics if isinstance(m, R2) and study.pooling == "rows"]
        weighed = "fits and scores" if self.weigh_fits else "scores alone"
        return {
            "estimator": " or ".join(dict.fromkeys(chains)),
            "n_rows": design.separation.n_rows,
            "n_candidates": len(study.candidates),
            "n_inner": len(design.branches[0].inner),
            "outer": design.outer_description,
            "inner": design.inner_description,
            "rule": getattr(study.rule, "description", "picked by a rule of the user's"),
            "weighted": weighed if weighted else None,
            "seed": study.seed,
            "versions": versions_of(CORE),
            "credits_fold_differences": pooled_r2 if structured else [],
            "final_params": final and dict(study.candidates.params[final.winner]),
            "final_inner_score": final and final.score,
            "search": None,
            "threshold": None,
            "final_threshold": None,
            "calibration": None,
            "early_stopping": None,
            "permutation_test": None,
        }


def _warnings(
    tuned: Sequence[Selection], refits: Sequence[Evaluation | Fit]
) -> list[tuple[int, int | None, int, Caught]]:
    found: list[tuple[int, int | None, int, Caught]] = []
    for k, (chosen, refit) in enumerate(zip(tuned, refits, strict=True)):
        for j, c in sorted(chosen.warnings):
            found += [(k, j, c, warning) for warning in dict.fromkeys(chosen.warnings[j, c])]
        found += [(k, None, chosen.winner, warning) for warning in dict.fromkeys(refit.warnings)]
    return found


def _with_own_threads(final: Fit) -> Any:
    threads = final.recipe.template.threads
    return final.model.set_params(**threads) if threads else final.model


def _announce(result: Result, caught: list[Caught]) -> None:
    """One warning for all failures, and one for each kind that the fits gave."""
    if note := result.failure_note():
        warn(note)
    for metric in result.metrics.index[result.metrics["estimate"].isna()]:
        warn(f"{metric} is NaN in an outer fold, so it has no estimate; see result.folds.")
    by_category: dict[type[Warning], list[str]] = {}
    for category, text in caught:
        by_category.setdefault(category, []).append(text)
    for category, texts in by_category.items():
        message = f"{texts[0]} ({len(texts):,} such warnings; see result.warnings.)"
        # Not every category can be made from a message alone.
        plain = next(
            c for c in category.__mro__ if "__init__" not in vars(c) or c.__module__ == "builtins"
        )
        warn(message, plain)
