"""A fitted linear model as a table of coefficients in the units of the data."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from dnest.data.genotypes.matching import ALLELES
from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.inspection.affine import Affine, through
from dnest.models.adjusted import AdjustedClassifier
from dnest.models.encoding.terms import LOG, PADDING, levels_of, suffixes, terms_of
from dnest.models.polygenic.score import PolygenicScore
from dnest.models.recalibration import Recalibration
from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.estimators.traits import first_step, steps

INTERCEPT, OTHER = "(intercept)", "(other)"
_LINKS = {
    "identity": """RelativeElasticNet LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet
        ElasticNetCV Lars LassoLars BayesianRidge ARDRegression HuberRegressor QuantileRegressor
        SGDRegressor OrthogonalMatchingPursuit LinearSVR LinearSVC RidgeClassifier""",
    "logit": "RelativeLogistic LogisticRegression LogisticRegressionCV",
    "log": "RelativePoisson RelativeTweedie PoissonRegressor GammaRegressor TweedieRegressor",
}
_RATIOS = {"logit": "odds_ratio", "log": "relativity"}
_DETAILS = ["column", "level", "transform", "shift", "lower", "upper", "if_missing"]


def polygenic_score(model: Any) -> PolygenicScore | None:
    """That of a fitted model which is one, and has no steps before it."""
    first = first_step(model._model if isinstance(model, AdjustedClassifier) else model)
    return score if isinstance(score := getattr(first, "score_", None), PolygenicScore) else None


def coefficient_table(model: Any, positive: Any = None) -> pd.DataFrame:
    """docs/final-model.md describes it. With two classes it speaks for the `positive` one."""
    adjusted = model if isinstance(model, AdjustedClassifier) else None
    *before, last = (step for _, step in steps(adjusted._model if adjusted else model))
    if (score := polygenic_score(model)) is not None:
        link, before = str(score.link), [score.encoder] if score.encoder is not None else []
        slopes, intercept, weights = score.coefficients, score.intercept, score.markers["weight"]
        names = _input_names(before[0]) if before else []
    else:
        link, names = _link(last), _input_names([*before, last][0])
        slopes, intercept, weights = last.coef_, last.intercept_, pd.Series(dtype=float)
    columns = Affine.of(terms_of(range(len(names))))
    for step in before:
        columns = through(step, columns)
    slopes = np.atleast_2d(slopes).astype(float)
    # A row for each term, then the intercept; a column for each class or target.
    values = np.vstack([columns.matrix @ slopes.T, slopes @ columns.constants + intercept])
    if adjusted and adjusted.calibrator is not None:
        slope, intercepts = _calibration(adjusted.calibrator, intercept)
        values, weights, link = values * slope, weights * slope, "logit"
        values[-1] += intercepts
    classes = np.asarray(getattr(last, "classes_", ())).tolist()
    if len(classes) == 2 and positive == classes[0]:
        values, weights = -values, -weights
    used = np.flatnonzero(np.asarray(abs(columns.matrix).sum(axis=1)).ravel())
    terms, values = columns.terms.iloc[used], values[[*used, -1]]
    tables = [_table(terms, one, columns.references, names) for one in values.T]
    if len(tables) > 1:
        key = "class" if classes else "target"
        table = pd.concat(tables, keys=classes or range(len(tables)), names=[key])
        return table.reset_index(key).reset_index(drop=True)
    if score is not None:
        tables = [pd.concat([tables[0], _markers(score, weights)], ignore_index=True)]
    if ratio := _RATIOS.get(link):
        with np.errstate(over="ignore"):
            tables[0].insert(2, ratio, np.exp(tables[0].coefficient))
    return tables[0]


def _input_names(step: Any) -> Any:
    return getattr(step, "feature_names_in_", [f"x{i}" for i in range(step.n_features_in_)])


def _markers(score: PolygenicScore, weights: pd.Series) -> pd.DataFrame:
    markers = score.markers
    terms = {"feature": markers["id"], "coefficient": weights, "column": markers["id"]}
    table = pd.DataFrame(terms).assign(transform="", if_missing=2 * markers["frequency"])
    return table.join(markers[[*ALLELES, "chromosome"]]).join(markers["position"].astype("Int64"))


def _link(model: Any) -> str:
    package, _, name = class_name(model).partition(".")
    link = next((link for link, names in _LINKS.items() if name in names.split()), None)
    if link is None or package not in ("sklearn", "dnest"):
        raise InputError(
            f"The final model is a {name}, which has no coefficients that dnest can read. Use a "
            "linear model, such as the presets ridge, lasso and elastic_net."
        )
    if name == "TweedieRegressor" and model.link != "log":
        return "log" if model.link == "auto" and model.power > 0 else "identity"
    return link


def _calibration(calibrator: Any, typical: Any) -> tuple[float, Array]:
    """The slope and intercepts that turn the model's scores into calibrated log odds."""
    if isinstance(calibrator, Recalibration):
        intercepts = calibrator.intercepts
        return calibrator.slope, np.diff(intercepts) if len(intercepts) == 2 else intercepts
    if np.size(typical) > 1 or calibrator.estimator.method == "isotonic":
        raise InputError(
            f"The final model's {calibrator.estimator.method} calibration is not linear in the log "
            "odds, so no coefficients give its risks. Use the calibration 'logistic'."
        )
    scores = np.ravel(typical) + np.array([0, 0.01])
    low, high = logit(calibrator.predict_proba(scores)[:, 1])
    slope = (high - low) / (scores[1] - scores[0])
    return slope, low - slope * scores[:1]


def _table(
    terms: pd.DataFrame, values: Array, references: dict[int, Any], names: Sequence[str]
) -> pd.DataFrame:
    terms, intercept = terms.assign(coefficient=values[:-1]), values[-1]
    parts = [terms[~terms.is_level & (terms.position != PADDING)]]
    for levels, moved in _against_references(terms[terms.is_level], references):
        parts.append(levels)
        intercept += moved
    table = pd.concat(parts).sort_values("position", kind="stable")
    table["column"] = np.array(list(map(str, names)), object)[table.position]
    table["feature"] = table.column.to_numpy(object) + suffixes(table)
    logged = table["transform"] == LOG
    shifts = (f" {'-' if x < 0 else '+'} {abs(x):.6g}" if x else "" for x in table["shift"][logged])
    table.loc[logged, "feature"] = [
        f"log({name}{shift})" for name, shift in zip(table.feature[logged], shifts, strict=True)
    ]
    table.loc[table.is_level & table.level.isna(), "transform"] = "missing"
    first = pd.DataFrame({"feature": [INTERCEPT], "coefficient": [intercept]})
    table = pd.concat([first, table[["feature", "coefficient", *_DETAILS]]], ignore_index=True)
    return table.assign(coefficient=table.coefficient + 0.0).fillna({"transform": ""})  # no -0.0


def _against_references(
    levels: pd.DataFrame, references: dict[int, Any]
) -> Iterator[tuple[pd.DataFrame, float]]:
    """Each category with its reference level at 0, and what that adds to the intercept."""
    for position, own in levels.groupby("position"):
        if position in references:
            own = pd.concat([levels_of(position, [references[position]]), own])
            own = own.fillna({"coefficient": 0.0}).assign(if_missing=own.if_missing.iloc[-1])
        own = pd.concat([own, levels_of(position, [OTHER]).assign(coefficient=0.0)])
        base = own.coefficient.iloc[0]
        transforms = np.where(np.arange(len(own)) == 0, "reference", "")
        yield own.assign(coefficient=own.coefficient - base, transform=transforms), base
