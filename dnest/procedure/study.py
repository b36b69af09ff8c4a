"""A procedure, and the study that it becomes once it is checked against data."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

from dnest.data.checks import CheckedData
from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.procedure import estimators, feasibility
from dnest.procedure.candidates import Candidates, check_grid, count_candidates, list_candidates
from dnest.procedure.design import Design
from dnest.procedure.drawing import draw
from dnest.procedure.folds import DEFAULT_FOLDS, Folds
from dnest.procedure.metrics import catalogue
from dnest.procedure.metrics.base import Metric, Pooling
from dnest.procedure.metrics.scorers import own_score
from dnest.procedure.rules import Best, OneSE, Rule
from dnest.procedure.target import Truth, as_target, find_classes, is_numeric

MAX_FITS = 5_000_000
# Each split is stored as a bit a row, so leave-one-out on large data is costly with few fits.
_SPLIT_ROWS_PER_FIT = 2_000


@dataclass(frozen=True, eq=False)
class Procedure:
    estimator: Any
    param_grid: Any
    _: KW_ONLY
    outer: Any = DEFAULT_FOLDS
    inner: Any = DEFAULT_FOLDS
    repeats: int = 1
    scoring: Any = None
    rule: Rule = Best()  # noqa: RUF009 (it is immutable)
    pooling: Pooling = "rows"
    final: bool = True
    seed: int = 0
    weigh_fits: bool = True
    frozen_is_independent: bool = False
    max_fits: float = MAX_FITS


@dataclass(frozen=True, eq=False)
class Study:
    """Everything that is fixed before the first fit. It holds no X and no y."""

    candidates: Candidates
    design: Design
    metrics: tuple[Metric, ...]
    rule: Rule
    pooling: Pooling
    classes: Array | None
    pairwise: bool
    seed: int

    @property
    def n_fits(self) -> int:
        """Inner fits and refits, the final model's included."""
        return sum(len(b.inner) * len(self.candidates) + 1 for b in self.design.all_branches)


def prepare(procedure: Procedure, data: CheckedData) -> Study:
    """Check the procedure against the data, cheapest checks first, and fix every choice."""
    _check_options(procedure)
    grids = check_grid(procedure.param_grid)
    folds = Folds(
        procedure.outer, procedure.inner, procedure.repeats, procedure.final, procedure.seed, data
    )
    _check_size(procedure, count_candidates(grids), *folds.count(), data.n_rows)
    candidates = list_candidates(
        procedure.estimator,
        grids,
        seed=procedure.seed,
        per_row=[n for n in data.dataset.per_row if procedure.weigh_fits or n != "sample_weight"],
        trust_frozen=procedure.frozen_is_independent,
    )
    if isinstance(procedure.rule, OneSE):
        procedure.rule.check(candidates.params)
    models = [template.estimator for template in candidates.templates]
    pairwise = _check_pairwise(models, data)
    truth, metrics = _metrics(procedure.scoring, models, data)
    _check_methods(metrics, candidates)

    design = draw(folds, classifies=truth.classes is not None)
    feasibility.check_held_out_sets(
        design, truth, metrics, procedure.pooling, isinstance(procedure.rule, OneSE)
    )
    feasibility.check_training_sets(design, truth)
    rule, pooling, seed = procedure.rule, procedure.pooling, procedure.seed
    return Study(candidates, design, metrics, rule, pooling, truth.classes, pairwise, seed)


def _check_options(procedure: Procedure) -> None:
    rule, limit = procedure.rule, procedure.max_fits
    rules = {
        "pooling": (procedure.pooling in ("rows", "folds"), '"rows" or "folds"'),
        "seed": (isinstance(procedure.seed, Integral), "a whole number"),
        "max_fits": (isinstance(limit, Real) and limit > 0, "a positive number"),
        "final": (procedure.final in (True, False), "True or False"),
        "rule": (
            callable(rule) and not isinstance(rule, type),
            "dnest.Best(), dnest.OneSE(...) or a function of dnest.InnerScores",
        ),
    }
    for name, (holds, wanted) in rules.items():
        if not holds:
            raise InputError(f"{name} must be {wanted}; received {getattr(procedure, name)!r:.60}.")


def _check_size(procedure: Procedure, candidates: int, outer: int, inner: int, rows: int) -> None:
    splits = (outer + procedure.final) * inner
    if splits * candidates > procedure.max_fits:
        raise InputError(
            f"This plan has {splits * candidates:,} fits ({outer:,} outer folds"
            f"{' and the final model' * procedure.final} × {inner:,} inner folds × "
            f"{candidates:,} candidates), over the limit of {procedure.max_fits:,.0f}. Use a "
            "smaller grid or fewer folds, or raise max_fits."
        )
    if splits * rows > procedure.max_fits * _SPLIT_ROWS_PER_FIT:
        raise InputError(
            f"This plan has {splits:,} splits of {rows:,} rows, over the limit of "
            f"{procedure.max_fits * _SPLIT_ROWS_PER_FIT:,.0f} for their product. Use fewer "
            "folds, or raise max_fits, which raises this limit with it."
        )


def _check_pairwise(models: list[Any], data: CheckedData) -> bool:
    pairwise = {estimators.takes_pairwise(model) for model in models}
    if len(pairwise) > 1:
        raise InputError(
            "param_grid mixes candidates that take a precomputed kernel or distance matrix with "
            "ones that take features; X can be only one of the two. Use separate studies."
        )
    shape = getattr(data.dataset.X, "shape", (data.n_rows, data.n_rows))
    if True in pairwise and shape != (data.n_rows, data.n_rows):
        raise InputError(
            f"The estimator takes a precomputed kernel or distance matrix, so X must be square; "
            f"its shape is {shape}."
        )
    return True in pairwise


def _metrics(
    scoring: Any, models: list[Any], data: CheckedData
) -> tuple[Truth, tuple[Metric, ...]]:
    kinds = {estimators.kind(model) for model in models}
    if kinds >= {"classifier", "regressor"}:
        raise InputError("param_grid mixes classifiers and regressors. Tune one kind at a time.")
    y = as_target(data.dataset.y)
    if y is None and kinds & {"classifier", "regressor"}:
        raise InputError("y is None, but a classifier or regressor needs a target. Give y.")
    entries = catalogue.listed(_default_scoring(kinds, models, y) if scoring is None else scoring)
    for_classes = [name for name, entry in entries if catalogue.is_for_classes(entry)]
    if for_classes and kinds == {"regressor"}:
        raise InputError(
            f"scoring {for_classes[0]!r} is for classifiers, but the estimator is a regressor. "
            "Use a classifier, or a metric such as 'mse'."
        )
    classifies = "classifier" in kinds or bool(for_classes)
    truth = Truth.of(data.dataset, find_classes(y) if classifies else None)
    replay = truth.classes is not None or (kinds == {"regressor"} and is_numeric(y))
    return truth, tuple(catalogue.resolve(*entry, truth, replay=replay) for entry in entries)


def _default_scoring(kinds: set[str | None], models: list[Any], y: Array | None) -> Any:
    if "classifier" in kinds:
        return "accuracy"
    predicts = y is not None and not y.dtype.names and all(hasattr(m, "predict") for m in models)
    if predicts and kinds <= {"regressor", None}:
        return "mse" if "regressor" in kinds or is_numeric(y) else "accuracy"
    if not all(hasattr(model, "score") for model in models):
        raise InputError(
            "scoring is needed: neither 'mse' nor 'accuracy' suits this estimator and y, and the "
            "estimator has no score method."
        )
    return {"score": own_score}


def _check_methods(metrics: tuple[Metric, ...], candidates: Candidates) -> None:
    """Refuse a metric that no candidate could supply; single ones that cannot simply fail."""
    last = list(estimators.steps(candidates.templates[0].estimator))[-1][1]
    if getattr(last, "final_estimator", last) is None:
        return  # a stack shows its methods only once it has fitted its default final estimator
    for metric in metrics:
        models = (recipe.build() for recipe in candidates.recipes)
        if metric.methods and not any(hasattr(m, name) for m in models for name in metric.methods):
            raise InputError(
                f"scoring {metric.name!r} needs {' or '.join(metric.methods)}, which "
                f"{type(last).__name__} does not offer with these settings. Choose another "
                "metric, or an estimator that has it."
            )
