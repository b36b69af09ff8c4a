"""Making a Result from the outputs of a graph, whichever scheduler ran it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dnest.api.result import Result
from dnest.api.setup import Setup
from dnest.errors import Arg, Message, warn
from dnest.graph.nodes.node_results import Evaluation, Fit, Selection
from dnest.procedure.metrics.r2 import R2
from dnest.procedure.study import Study
from dnest.process_state import Caught
from dnest.results import tables
from dnest.results.choices import describe_choices
from dnest.results.evidence import Evidence
from dnest.results.saving import HeldModel
from dnest.results.stored import LiveMetrics
from dnest.results.trials import Trials
from dnest.runtime.versions import CORE, versions_of


@dataclass(frozen=True, eq=False)
class Assembler:
    study: Study
    ids: pd.Index
    weigh_fits: bool
    evidence: Evidence

    @classmethod
    def of(cls, setup: Setup) -> "Assembler":
        evidence = Evidence.of(setup.study, setup.data.dataset)
        return cls(setup.study, setup.data.ids, setup.procedure.weigh_fits, evidence)

    def __call__(self, values: Sequence[Any]) -> Result:
        """`values` are those of `Outputs.keys`."""
        study, n = self.study, len(self.study.design.outer)
        pooled, selections, evaluations = values[0], values[1 : n + 1], values[n + 1 : 2 * n + 1]
        end = len(values) - (2 if study.design.final else 0)
        importances = values[2 * n + 1 : end]
        final_selection, final_fit = values[end:] or (None, None)
        tuned = [*selections, final_selection] if final_selection else selections
        trials = Trials(study, tuned)
        caught = _warnings(tuned, [*evaluations, final_fit] if final_fit else evaluations)
        failed = [
            (k, j, c, failure.error, failure.trace)
            for k, chosen in enumerate(tuned)
            for (j, c), failure in chosen.failures.items()
        ]
        warned = [(k, j, c, category.__name__, text) for k, j, c, (category, text) in caught]
        warned += [
            (k, None, tuned[k].winner, "DnestWarning", f"{study.metrics[m].name} is NaN. {cause}")
            for k, fold in enumerate(evaluations)
            for m, cause in fold.causes.items()
        ]
        metrics = tables.metrics(study, pooled, evaluations)
        gathered, facts = self.evidence.gather(study, pooled, evaluations, metrics)
        result = Result(
            metrics=metrics,
            folds=tables.folds(study, pooled, trials, evaluations),
            inner=trials.inner(),
            predictions=tables.predictions(
                study, evaluations, self.ids, self.evidence.target_names, self.evidence.groups
            ),
            candidates=trials.candidates(),
            failures=trials.incidents(failed, ["error", "traceback"]),
            warnings=trials.incidents(warned, ["category", "message"]),
            **gathered,
            importance=tables.importance(study, importances, self.evidence.feature_names),
            null_scores=tables.null_scores(),
            _live_metrics=LiveMetrics({metric.name: metric for metric in study.metrics}),
            _model=HeldModel(_with_own_threads(final_fit, study) if final_fit else None),
            about=self._about(trials, final_fit) | describe_choices(study) | facts,
            declined=dict(sum((chosen.declined for chosen in tuned), Counter[str]())),
        )
        _announce(result, [warning for *_, warning in caught])
        return result

    def _about(self, trials: Trials, final: Fit | None) -> dict[str, Any]:
        study, design, weighted = self.study, self.study.design, self.evidence.truth.weighted
        structured = design.separation.groups is not None or design.time_ordered
        pooled_r2 = [m.name for m in study.metrics if isinstance(m, R2) and study.pooling == "rows"]
        weighed = "fits and scores" if self.weigh_fits else "scores alone"
        return {
            "estimator": study.candidates.description,
            "n_rows": design.separation.n_rows,
            "n_candidates": study.candidates.n_tried,
            "n_inner": len(design.branches[0].inner),
            "outer": design.outer_description,
            "inner": design.inner_description,
            "rule": getattr(study.rule, "description", "picked by a rule of the user's"),
            "weighted": weighed if weighted else None,
            "seed": study.seed,
            "versions": versions_of(CORE),
            "credits_fold_differences": pooled_r2 if structured else [],
            "final_params": final and dict(trials.params[trials.winners[-1]]),
            "final_inner_score": final and trials.selections[-1].score,
            "final_threshold": final.model.threshold if final and study.adjusting else None,
            "n_rechecked": sum(chosen.n_rechecked for chosen in trials.selections),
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


def _with_own_threads(final: Fit, study: Study) -> Any:
    if threads := final.recipe.template.threads:
        (final.model.estimator if study.adjusting else final.model).set_params(**threads)
    return final.model


def _announce(result: Result, caught: list[Caught]) -> None:
    """One warning for all failures, and one for each kind that the fits gave."""
    if note := result.failure_note():
        warn(note)
    for metric, row in result.metrics.iterrows():
        if cause := row.get("cause"):
            lost = (
                "is NaN, so it has no estimate"
                if pd.isna(row.estimate)
                else "lacks its usual interval"
            )
            warn(f"{metric} {lost}. {cause}")
    by_category: dict[type[Warning], list[str]] = {}
    for category, text in caught:
        by_category.setdefault(category, []).append(text)
    for category, texts in by_category.items():
        message = Message(
            f"{texts[0]} ({len(texts):,} such warnings; see ", Arg("result.warnings"), ".)"
        )
        # Not every category can be made from a message alone.
        plain = next(
            c for c in category.__mro__ if "__init__" not in vars(c) or c.__module__ == "builtins"
        )
        warn(message, plain)
