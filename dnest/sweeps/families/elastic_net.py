"""Lasso and elastic net: one warm path for each mixing ratio serves every penalty."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dnest.sweeps.interface import Setting
from dnest.sweeps.least_squares import LeastSquaresSweep, Problem, Solution, Tall
from dnest.sweeps.settings import (
    is_count,
    is_flag,
    is_fraction,
    is_positive,
    is_seed,
    one_of,
    values_of,
)
from dnest.sweeps.solvers.lasso_path import FromGram, FromRows, solve_path


class ElasticNetSweep(LeastSquaresSweep):
    estimators = ("sklearn.ElasticNet",)
    varies: tuple[str, ...] = ("alpha", "l1_ratio")
    iterative = True
    knows = {
        "alpha": is_positive,
        "l1_ratio": lambda ratio: is_fraction(ratio) and ratio > 0,
        "fit_intercept": is_flag,
        "precompute": is_flag,
        "copy_X": is_flag,
        "warm_start": is_flag,
        "selection": one_of("cyclic", "random"),
        "random_state": is_seed,
        # Stopping early is a choice of model, which a path that converges would override.
        "max_iter": lambda passes: is_count(passes) and passes >= 1000,
        "tol": lambda tol: is_positive(tol) and tol <= 1e-3,
    }

    def solve(self, estimator: Any, settings: Sequence[Setting], problem: Problem) -> Solution:
        return solve_elastic_net(settings, problem, estimator.tol, estimator.max_iter, cold=True)


def solve_elastic_net(
    settings: Sequence[Setting], problem: Problem, tol: float, max_iter: int, *, cold: bool
) -> Solution:
    """`cold`: the estimator's own fit is coordinate descent from zero, and not a path."""
    columns = FromGram(problem.gram) if isinstance(problem, Tall) else FromRows(problem.X)
    alphas = problem.weight * values_of(settings, "alpha")
    ratios = np.array([setting.get("l1_ratio", 1) for setting in settings], dtype=float)
    coefs, errors = np.empty((2, len(settings), *problem.Xy.shape))
    for ratio in np.unique(ratios):
        members = np.flatnonzero(ratios == ratio)
        negated, back = np.unique(-alphas[members], return_inverse=True)
        penalties = -negated * ratio, -negated * (1 - ratio)
        for t, (Xy, yy) in enumerate(zip(problem.Xy.T, problem.yy, strict=True)):
            path, off = solve_path(columns, Xy, yy, *penalties, tol, max_iter, cold)
            coefs[members, :, t], errors[members, :, t] = path[back], off[back]
    return Solution(coefs, errors)


class LassoSweep(ElasticNetSweep):
    estimators = ("sklearn.Lasso",)
    varies = ("alpha",)


SWEEPS = [ElasticNetSweep(), LassoSweep()]
