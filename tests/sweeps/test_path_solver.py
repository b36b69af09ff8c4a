"""The compiled path solver against independent ones, for each likelihood and kind of column."""

import importlib.util
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from dnest.sweeps import compiling
from dnest.sweeps.columns import compiled
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.solvers import likelihoods
from dnest.sweeps.solvers.path import active_set, solver

N, P, L1, L2 = 90, 24, 0.02, 0.01
rng = np.random.default_rng(0)
X = rng.choice([0.0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2], (N, P))
X[:, 1] = np.maximum(X[:, 0], X[:, 1])
SIGNAL = X[:, :4] @ [0.8, -0.5, 0.6, -0.7] + rng.normal(size=N) / 2
SHARES = rng.dirichlet(np.full(N, 3))
FACTORS = np.append(0, rng.uniform(0.5, 2, P - 1))
OFFSETS = rng.normal(size=N) / 3
COUNTS = rng.poisson(np.exp(SIGNAL)).astype(float)
# y and the likelihood, by glum's names.
FAMILIES = {
    "normal": (SIGNAL, likelihoods.gaussian(SIGNAL, SHARES)),
    "binomial": (SIGNAL > 0, likelihoods.logistic(np.arange(2), 1 * (SIGNAL > 0), SHARES)),
    "poisson": (COUNTS, likelihoods.tweedie(COUNTS, SHARES, 1)),
    "tweedie(1.5)": (COUNTS, likelihoods.tweedie(COUNTS, SHARES, 1.5)),
    "gamma": (np.exp(SIGNAL), likelihoods.tweedie(np.exp(SIGNAL), SHARES, 2)),
}
# What is stored is X times the second number, so that it is not always whole.
KINDS = {
    "dense by row": (X / 8, 1 / 8),
    "dense by column": (np.asfortranarray(X / 8), 1 / 8),
    "single precision": ((X / 8).astype(np.float32), 1 / 8),
    "small integers": (np.asfortranarray(X, np.int8), 1),
    "whole floats": (X, 1),
    "sparse": (sparse.csr_matrix(X / 8), 1 / 8),
    "mostly zeros": (X / 8, 1 / 8),
}


@pytest.fixture(params=["Hessian", "rough Hessian", "no Hessian"])
def method(request, monkeypatch):
    if request.param != "Hessian":
        monkeypatch.setattr(solver, "_LARGE" if "rough" in request.param else "_MOST_IN_MATRIX", 0)


def solve(kind, likelihood, factors, monkeypatch):
    """Coefficients of X, and intercepts."""
    stored, unit = KINDS[kind]
    monkeypatch.setattr(compiled, "_LEAST_SPARSE_ROWS", 0 if kind == "mostly zeros" else 1000)
    data = Standardized.of(stored, SHARES, compiled=True)
    start, factors = np.zeros((len(likelihood.intercepts), P + 1)), np.append(0, factors)
    path = solver.Path(data.matrix, likelihood, start, data.squares)
    for times in (4, 2, 1):
        assert path.solve(times * L1 * unit * factors, L2 * unit**2 * factors, 1e-10)
    coefs, intercepts = data.models(path.coefs[None]).first()
    return coefs * unit, intercepts


@cache
def by_glum(family):
    model = pytest.importorskip("glum").GeneralizedLinearRegressor(
        family=family,
        alpha=L1 + L2,
        l1_ratio=L1 / (L1 + L2),
        P1=FACTORS,
        P2=FACTORS,
        gradient_tol=1e-10,
    )
    return model.fit(X, FAMILIES[family][0] * 1.0, SHARES, offset=OFFSETS)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_coefficients_are_glums(family, kind, method, monkeypatch):
    likelihood = replace(FAMILIES[family][1], offsets=OFFSETS)
    coefs, intercepts = solve(kind, likelihood, FACTORS, monkeypatch)
    expected = by_glum(family)
    assert 2 < np.count_nonzero(expected.coef_) < P
    np.testing.assert_allclose(coefs[0], expected.coef_, atol=1e-7)
    np.testing.assert_allclose(intercepts[0], expected.intercept_, atol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_multinomial_coefficients_are_sagas(kind, method, monkeypatch):
    codes = np.digitize(SIGNAL, [-0.3, 0.3])
    coefs, _ = solve(
        kind, likelihoods.logistic(np.arange(3), codes, SHARES), np.ones(P), monkeypatch
    )
    expected = LogisticRegression(
        C=1 / (L1 + L2) / N, l1_ratio=L1 / (L1 + L2), solver="saga", tol=1e-11, max_iter=10_000
    ).fit(X, codes, SHARES * N)
    np.testing.assert_allclose(coefs, expected.coef_, atol=1e-7)


def test_a_large_support_among_more_columns_than_rows_is_optimal():
    """Large enough for LAPACK's factors, and for columns that the working set never sees."""
    rng = np.random.default_rng(1)
    wide = rng.normal(size=(220, 1500)) + rng.normal(size=(220, 1))
    y, shares = wide[:, :50].sum(axis=1) + rng.normal(size=220), np.full(220, 1 / 220)
    data = Standardized.of(wide, shares, compiled=True)
    path = solver.Path(
        data.matrix, likelihoods.gaussian(y, shares), np.zeros((1, 1501)), data.squares
    )
    for l1 in (5, 0.1, 0.01):
        assert path.solve(l1 * data.penalized, 0 * data.penalized, 1e-9)
    (coefs,), (intercept,) = data.models(path.coefs[None]).first()
    pulls = (y - wide @ coefs - intercept) @ wide / 220 / 0.01
    assert np.count_nonzero(coefs) > active_set._LEAST_BLOCKED and abs(pulls).max() < 1 + 1e-6
    np.testing.assert_allclose(pulls[coefs != 0], np.sign(coefs[coefs != 0]), atol=1e-6)


@pytest.mark.parametrize("has_folder", [True, False])
def test_a_kernel_is_compiled_once_and_says_so(has_folder, tmp_path, monkeypatch, capsys):
    (source := tmp_path / "loop.py").write_text(
        "from dnest.sweeps.compiling import VECTOR, kernel\n"
        "@kernel(VECTOR)\ndef first(values):\n    return values[0]\n"
    )
    if not has_folder:  # a file is in the way of each place for a cache
        (tmp_path / "__pycache__").touch()
        monkeypatch.setenv("XDG_CACHE_HOME", str(source))
        monkeypatch.setenv("HOME", str(source))
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    said = []
    for _ in range(2):
        compiling._explain_wait.cache_clear()
        spec = importlib.util.spec_from_file_location("loop", source)
        monkeypatch.setitem(sys.modules, "loop", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        assert module.first(np.ones(1)) == 1
        said.append(capsys.readouterr().err)
    assert "compiling" in said[0]
    assert said[1] == "" if has_folder else "NUMBA_CACHE_DIR" in said[1]


def test_ridge_studies_do_not_import_numba():
    program = """
import sys, numpy as np, dnest
X = np.random.default_rng(0).normal(size=(30, 3))
for task, y in ("regression", X[:, 0]), ("classification", X[:, 0] > 0):
    dnest.NestedCV(*dnest.preset("ridge", X, task), outer=2, inner=2).run(X, y, scheduler="sync")
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
