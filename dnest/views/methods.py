"""The procedure in one paragraph, for the methods section of a paper."""

import math
import re
from collections.abc import Iterator

from dnest.results.finished import FinishedRun, baseline_of, first_metric, stability_of
from dnest.views import about, findings
from dnest.views.inner_scores import Subgrid, is_number, subgrids
from dnest.views.words import counted, is_interval, listed, number, p_value, settings, shown, span

_METRICS = {
    "mse": "mean squared error",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "r2": "R²",
    "error": "misclassification rate",
    "log_loss": "log loss",
    "brier": "Brier score",
    "poisson_deviance": "mean Poisson deviance",
    "tweedie_deviance": "mean Tweedie deviance with power 1.5",
    "gamma_deviance": "mean gamma deviance",
    "pearson_r": "Pearson correlation",
    "roc_auc": "area under the ROC curve",
    "roc_auc_ovr": "one-versus-rest area under the ROC curve",
    "average_precision": "average precision",
    "balanced_accuracy": "balanced accuracy",
    "matthews_corrcoef": "Matthews correlation",
    "f1": "F1 score",
}
_COMBINED = {
    "pooled over rows": "pooled over all held-out rows",
    "from pooled counts": "computed from the counts of all held-out rows",
    "from pooled sums": "computed from sums over all held-out rows",
    "mean of folds, weighted by size": "averaged over the folds, weighted by their size",
    "plain mean of folds": "averaged over the folds with equal weights",
}
_MOST_SUBGRIDS = 6


def spelled_out(metric: str) -> str:
    name, _, label = metric.partition(":")
    if label and name == "tweedie_deviance":
        return _METRICS[name].replace("1.5", label)
    if name == "liability_r2":
        return f"R² on the liability scale (Lee et al. 2012) at a prevalence of {label}"
    if label and name in _METRICS:
        return f"{_METRICS[name]} for the class {label}"
    return _METRICS.get(metric, metric)


def describe_methods(result: FinishedRun) -> str:
    parts = (_design, _candidates, _selection, _estimation, _questions, _ending)
    return " ".join(sentence for part in parts for sentence in part(result))


def _design(result: FinishedRun) -> Iterator[str]:
    record = result.record
    yield (
        f"Predictive performance was estimated by nested cross-validation on {record.n_rows:,} "
        f"rows. The outer loop had {findings.outer_design(result)}, with training "
        f"sets of {findings.training_size(result.folds)} rows."
    )
    if subjects := about.subjects(record):
        yield subjects
    yield f"The model was {findings.pipelines(record, ', then ')}."
    polygenic = re.search(r"Clumping|PolygenicLasso|GBLUP", record.estimator)
    if relative := re.search(r"Relative(ElasticNet|Logistic|Poisson|Tweedie)", record.estimator):
        yield "Its penalty is given as a share of the largest useful one for each training set."
    if polygenic:
        yield (
            "Allele frequencies, the filters on frequency and missingness, the means that filled "
            "missing calls, and all effects and linkage were estimated in each training set."
        )
    if record.covariates and (relative or polygenic):
        yield f"The covariates {listed(record.covariates, 30)} were not penalized."
    if any(step["name"] == "dnest.TableEncoder(task)" for one in record.steps for step in one):
        yield (
            "Where a training set called for it, missing numbers got the mean and an indicator, "
            "skewed numbers a shifted logarithm, far-off values a limit, and categories and "
            "whole numbers without a linear effect an indicator for each level."
        )
    if " → " in record.estimator:
        yield "Each of these steps was fitted anew on every training set, in both loops."


def _candidates(result: FinishedRun) -> Iterator[str]:
    if len(result.candidates) == 1:
        params = result.candidates.params.iloc[0]
        yield f"There was one candidate{f' ({settings(params)})' if params else ''}."
        return
    found = subgrids(result)
    found.sort(key=lambda subgrid: min(subgrid.params))  # in the grid's order, not by wins
    search = result.record.search
    ranges = [_ranges(subgrid, search is None) for subgrid in found[:_MOST_SUBGRIDS]]
    if len(found) > _MOST_SUBGRIDS:
        ranges.append(counted(len(found) - _MOST_SUBGRIDS, "further grid"))
    n, values = len(result.candidates), "; or ".join(ranges)
    if search is None:
        yield f"The grid had {n:,} candidates: {values}."
    else:
        yield f"Candidates came from {search['description']}, and covered {values}."
        if drawn := search.get("drawn"):
            yield f"Values were drawn from {listed(drawn, 20)}."


def _ranges(subgrid: Subgrid, on_grid: bool) -> str:
    parts = [f"{name} = {shown(value)}" for name, value in subgrid.fixed.items()]
    for name in subgrid.varied:
        values = subgrid.values(name)
        if len(values) > 6 and subgrid.is_numeric(name):
            spacing = f" ({len(values):,} values{_spacing(values)})" if on_grid else ""
            parts.append(f"{name} from {span(values[0], values[-1])}{spacing}")
        else:
            texts = [_exact(value) if is_number(value) else value for value in values]
            rest = [f"and {len(texts) - 12:,} more"] if len(texts) > 12 else []
            parts.append(f"{name} in {{{', '.join(texts[:12] + rest)}}}")
    return listed(parts, 20) or "the model as given"


def _exact(value: float) -> str:
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e6 else f"{value:.4g}"


def _spacing(values: list[float]) -> str:
    scales = {", evenly spaced": values}
    if values[0] > 0:
        scales[", evenly spaced on a log scale"] = [math.log(value) for value in values]
    for words, places in scales.items():
        step = (places[-1] - places[0]) / (len(places) - 1)
        if all(abs(place - places[0] - i * step) < 0.05 * step for i, place in enumerate(places)):
            return words
    return ""


def _selection(result: FinishedRun) -> Iterator[str]:
    record, metric = result.record, spelled_out(first_metric(result))
    if len(result.candidates) > 1:
        ties = f" ({about.ties(record)})" if record.rule else ""
        yield (
            f"Within each outer training set, candidates were scored by {metric} on "
            f"{findings.inner_design(record)}{ties}."
        )
    if not result.failures.empty:
        failed = counted(result.failures.candidate.nunique(), "candidate")
        yield f"{failed} failed in at least one inner fit, and could not win there."
    yield from findings.choices(record)
    fitted = "winner was refitted" if len(result.candidates) > 1 else "model was fitted"
    yield f"The {fitted} on the whole outer training set and evaluated once on the held-out fold."
    if weighted := about.weighted(record):
        yield f"Row weights were applied to the {weighted}."


def _estimation(result: FinishedRun) -> Iterator[str]:
    metric, row = first_metric(result), result.metrics.iloc[0]
    repeats = ", and averaged over the repeats" if result.folds.repeat.nunique() > 1 else ""
    yield f"The {spelled_out(metric)} was {_COMBINED.get(row.combined, row.combined)}{repeats}."
    if is_interval(row.low, row.high):
        yield f"Its interval {_interval_method(row.interval)}."
    if math.isnan(row.estimate):
        yield "It was undefined in an outer fold, so there is no estimate."
    else:
        yield "The estimate was {} ({}).".format(*findings.estimate_with_interval(row))
    if (baseline := baseline_of(result, metric)) is not None:
        model = f" ({model})" if (model := about.baseline(result.record, metric)) else ""
        yield f"A no-skill baseline{model} scored {number(baseline.estimate)} on the same folds."
    yield from filter(None, [findings.on_covariates(result)])


def _interval_method(method: str) -> str:
    if method.startswith("corrected t"):
        return "is the corrected t interval over folds of Nadeau and Bengio (2003)"
    return (
        f"rests on the {method} (Bayle et al. 2020), inflated for the overlap of training sets "
        "(Nadeau and Bengio 2003)"
    )


def _questions(result: FinishedRun) -> Iterator[str]:
    if test := result.record.permutation_test:
        yield (
            f"The whole nested procedure was repeated on {test['n_permutations']:,} permutations "
            f"of the target ({test['scheme']}), which gave {p_value(test['p_value'])}."
        )
    if not result.importance.empty:
        yield (
            "The importance of a feature was the worsening of the score on each outer fold's "
            "held-out rows when that feature was shuffled."
        )
    if stability := stability_of(result):
        yield (
            "The stability of feature selection across outer folds (Nogueira et al. 2018) was "
            f"{stability['index']:.2f}."
        )


def _ending(result: FinishedRun) -> Iterator[str]:
    record = result.record
    if final := findings.final_settings(record):
        chosen = "" if final == settings({}) else f" ({final})"
        yield (
            f"The final model came from the same procedure on all rows{chosen}; the estimate "
            "describes the procedure, not this one model."
        )
    versions = sorted(record.versions.items(), key=lambda entry: entry[0] != "dnest")
    software = listed((f"{name} {version}" for name, version in versions), 20)
    yield f"The analysis used {software}, with seed {record.seed}."
