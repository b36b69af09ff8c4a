"""From the outputs of a graph, whichever scheduler ran it, to the tables and record of a run."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from dnest.graph import kinds
from dnest.graph.keys import Key
from dnest.graph.kinds import Kind, kind_of
from dnest.graph.nodes.node_results import Evaluation, Fit, Selection
from dnest.procedure import rules
from dnest.procedure.estimators.traits import preset_encoder
from dnest.procedure.metrics.r2 import R2
from dnest.procedure.splits.subjects import share_of_known_subjects
from dnest.procedure.study import Study
from dnest.process_state import Caught
from dnest.results import tables
from dnest.results.covariate_gain import gain_over_covariates
from dnest.results.data_summary import DataSummary
from dnest.results.feature_table import summarize_features
from dnest.results.finished import FinishedRun, LiveMetrics
from dnest.results.fold_layout import lay_out_folds
from dnest.results.model_file import HeldModel
from dnest.results.record import RunRecord
from dnest.results.steps import distinct_pipelines
from dnest.results.trials import Trials
from dnest.runtime.versions import CORE, versions_of
from dnest.stats.baseline import against_baseline


def assemble(
    study: Study, data: DataSummary, values: Iterable[tuple[Key, Any]]
) -> tuple[FinishedRun, list[Caught]]:
    """The run, and the warnings that its fits gave. `values` are those of `Blueprint.outputs`."""
    design, truth, of = study.design, data.truth, defaultdict[Kind, list[Any]](list)
    for key, value in values:
        of[kind_of(key)].append(value)
    (pooled,), evaluations = of[kinds.POOL], of[kinds.EVALUATE]
    importances, final = of[kinds.IMPORTANCE], next(iter(of[kinds.REFIT]), None)
    tuned = of[kinds.SELECT]  # the final model's comes last
    trials = Trials(study, tuned)

    caught = _warnings(tuned, [*evaluations, final] if final else evaluations)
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
    baseline, baselines = against_baseline(study, pooled, metrics, truth)
    layout, layout_keys = lay_out_folds(design, None if truth.classes is None else truth.codes)
    features, stability = summarize_features([fold.features for fold in evaluations], data)
    record = _record(
        study,
        data,
        trials,
        final,
        baselines=baselines,
        layout_keys=layout_keys,
        stability=stability,
        covariates_only=gain_over_covariates(study, pooled, of[kinds.COVARIATES_ONLY]),
    )
    run = FinishedRun(
        metrics=metrics,
        folds=tables.folds(study, pooled, trials, evaluations),
        inner=trials.inner(),
        predictions=tables.predictions(study, evaluations, of[kinds.COVARIATES_ONLY], data),
        candidates=trials.candidates(),
        failures=trials.log_table(failed, ["error", "traceback"]),
        warnings=trials.log_table(warned, ["category", "message"]),
        baseline=baseline,
        layout=layout,
        features=features,
        influence=tables.influence(study, pooled),
        importance=tables.importance(study, importances, data.feature_names),
        null_scores=tables.empty({"permutation": int, "score": float}),
        profile=data.profile,
        record=record,
        declined=dict(sum((chosen.declined for chosen in tuned), Counter[str]())),
        _model=HeldModel(_with_users_threads(final, study) if final else None),
        _live_metrics=LiveMetrics({metric.name: metric for metric in study.metrics}),
    )
    return run, [warning for *_, warning in caught]


def _record(
    study: Study, data: DataSummary, trials: Trials, final: Fit | None, **from_tables: Any
) -> RunRecord:
    design, truth, adjusting = study.design, data.truth, study.adjusting
    grouped = design.separation.groups is not None
    tunes = adjusting.threshold if adjusting else None
    stopping = next((t.stopping for t in study.candidates.templates if t.stopping), None)
    encoder = study.covariates_only and preset_encoder(study.covariates_only.template.estimator)
    pooled_r2 = [m.name for m in study.metrics if type(m) is R2 and study.pooling == "rows"]
    return RunRecord(
        n_rows=design.separation.n_rows,
        task=study.task.recorded_name,
        classes=None if truth.classes is None else truth.classes.tolist(),
        y_fields=None if truth.y is None else list(truth.y.dtype.names or ()) or None,
        grouped=grouped,
        weighted=truth.weighted,
        digests=data.digests(),
        outer=design.outer_kind,
        inner=design.inner_kind,
        n_inner=len(design.branches[0].inner),
        partitions=bool(design.partitions),
        time_ordered=bool(design.time_ordered),
        known_subjects=share_of_known_subjects(design, data.subjects),
        estimator=study.candidates.description,
        steps=distinct_pipelines(study.candidates),
        n_candidates=study.candidates.n_tried,
        search=study.search,
        rule=rules.name_of(study.rule),
        weigh_fits=truth.weighted and data.weigh_fits,
        calibration=adjusting.calibration if adjusting else None,
        threshold_metric=tunes.name if tunes else None,
        positive=study.task.label_at(study.task.positive),
        threshold_class=study.task.label_at(study.task.threshold_class if tunes else None),
        covariates=list(map(str, encoder.covariates)) if encoder else [],
        stops_early=bool(stopping),
        stopping_share=(stopping.fraction or None) if stopping else None,
        scoring=data.scoring,
        pooling=study.pooling,
        seed=study.seed,
        versions=versions_of(CORE),
        credits_fold_differences=pooled_r2 if grouped or design.time_ordered else [],
        final_params=dict(trials.params[trials.winners[-1]]) if final else None,
        final_inner_score=trials.selections[-1].score if final else None,
        final_threshold=final.model.threshold if final and adjusting else None,
        n_rechecked=sum(chosen.n_rechecked for chosen in trials.selections),
        **from_tables,
    )


def _warnings(
    tuned: Sequence[Selection], refits: Sequence[Evaluation | Fit]
) -> list[tuple[int, int | None, int, Caught]]:
    """Each distinct warning of each fit, after its branch, inner fold and slot."""
    found: list[tuple[int, int | None, int, Caught]] = []
    for k, (chosen, refit) in enumerate(zip(tuned, refits, strict=True)):
        for j, c in sorted(chosen.warnings):
            found += [(k, j, c, warning) for warning in dict.fromkeys(chosen.warnings[j, c])]
        found += [(k, None, chosen.winner, warning) for warning in dict.fromkeys(refit.warnings)]
    return found


def _with_users_threads(final: Fit, study: Study) -> Any:
    """Every fit has one thread. The delivered model gets back the number that the user set."""
    if threads := final.recipe.template.threads:
        (final.model.estimator if study.adjusting else final.model).set_params(**threads)
    return final.model
