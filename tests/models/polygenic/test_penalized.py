"""The lasso, the elastic net and GBLUP on packed genotypes, beside references on decoded ones."""

import numpy as np
import pytest
from cohorts import MAGIC, encode, simulate
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import ElasticNet, LogisticRegression

import dnest
from dnest.data.genotypes import selection
from dnest.errors import InputError
from dnest.models.polygenic import penalized
from dnest.sweeps.packed import lasso
from dnest.sweeps.packed.counts import AlleleCounts

COVARIATES = ["age", "sex", "PC1"]
TASKS = {"trait": "regression", "status": "classification"}
N_PEOPLE = 203  # so that the last byte, and the last word, are partly filled
ROWS = np.r_[np.random.default_rng(0).permutation(N_PEOPLE)[:150], 5, 5, N_PEOPLE - 1]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("cohort"), N_PEOPLE, 400, n_causal=8, missing=0.06)


@pytest.fixture(autouse=True)
def little_room(monkeypatch):
    """Several blocks in each file, and so few markers loaded that some are missed at first."""
    monkeypatch.setattr(selection, "BLOCK_BYTES", 6000)
    monkeypatch.setattr(lasso, "_LOADED_BYTES", 0)
    monkeypatch.setattr(lasso, "_LEAST_LOADED", 3)
    monkeypatch.setattr(lasso, "_MARGIN", 0)
    monkeypatch.setattr(lasso, "_CROWDED", 1)
    monkeypatch.setattr(lasso, "_MOST_IN_MATRIX", 12)


def genotypes(cohort):
    return dnest.Genotypes(cohort.beds, cohort.people[COVARIATES])


class Decoded:
    """The rows' fixed effects F and standardized markers Z, without dnest."""

    def __init__(self, cohort, target, max_missing=0.1):
        counts = cohort.counts()[ROWS]
        means = np.nanmean(counts, axis=0)
        self.kept = (np.isnan(counts).mean(axis=0) <= max_missing) & (abs(means - 1) <= 0.98)
        assert not self.kept.all()
        centred = np.nan_to_num(counts - means)[:, self.kept]
        self.scales = centred.std(axis=0)
        self.Z = centred / self.scales
        self.F = np.column_stack([np.ones(len(ROWS)), cohort.people[COVARIATES].to_numpy()[ROWS]])
        self.y = cohort.people[target].to_numpy()[ROWS] - (target == "status")

    def coefs(self, model):
        weights = np.zeros(len(self.kept))
        weights[model.score_.markers["marker"]] = model.score_.markers["weight"]
        assert not weights[~self.kept].any()
        return weights[self.kept] * self.scales

    def adjusted(self, values, weights):
        return values - self.F @ np.linalg.solve(
            (self.F.T * weights) @ self.F, (self.F.T * weights) @ values
        )

    def null_chances(self):
        null = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
        return null.fit(self.F[:, 1:], self.y).predict_proba(self.F[:, 1:])[:, 1]


def test_counts_are_of_the_selected_rows(cohort):
    counts, found = (
        cohort.counts()[ROWS, 150:333],
        AlleleCounts.of(genotypes(cohort)[ROWS], 150, 333),
    )
    masks = counts == 2, np.isnan(counts), counts == 1, counts == 0
    assert (found.by_code == np.sum(masks, axis=1).T).all()


@pytest.mark.parametrize(
    ("z", "ratio", "weighted", "tol", "error"),
    [(1.5, 1, False, 1e-7, 1e-5), (1.1, 0.5, True, 1e-7, 1e-5), (1.5, 1, False, 0.01, 0.02)],
)
def test_lasso_agrees_with_scikit_learn(cohort, z, ratio, weighted, tol, error):
    data = Decoded(cohort, "trait")
    weights = np.arange(len(ROWS)) % 4 if weighted else np.ones(len(ROWS))
    shares, X = weights / weights.sum(), genotypes(cohort)[ROWS]
    model = dnest.PolygenicLasso(z, l1_ratio=ratio, tol=tol, stop_overfitting=False)
    model.fit(X, data.y, weights)

    y, Z = data.adjusted(data.y, shares), data.adjusted(data.Z, shares)
    spread = np.sqrt(shares @ y**2)
    alpha = z * np.linalg.norm(shares * y / spread) / ratio
    reference = ElasticNet(alpha, l1_ratio=ratio, fit_intercept=False, tol=1e-13, max_iter=10**5)
    coefs = reference.fit(Z, y / spread, weights).coef_ * spread
    assert np.count_nonzero(coefs) > 12
    np.testing.assert_allclose(data.coefs(model), coefs, atol=error)
    np.testing.assert_allclose(data.y - model.predict(X), y - Z @ coefs, atol=5 * error)


def test_logistic_lasso_meets_the_conditions_of_optimality(cohort):
    data, X = Decoded(cohort, "status"), genotypes(cohort)[ROWS]
    model = dnest.PolygenicLasso(1.5, task="classification", tol=1e-6, stop_overfitting=False)
    residuals = data.y - model.fit(X, data.y).predict_proba(X)[:, 1]
    pulls = data.Z.T @ residuals / np.linalg.norm(data.y - data.null_chances())
    signs = np.sign(data.coefs(model))
    assert np.count_nonzero(signs) > 20
    np.testing.assert_allclose(pulls[signs != 0], 1.5 * signs[signs != 0], atol=1e-4)
    assert abs(pulls).max() < 1.5 + 1e-4
    np.testing.assert_allclose(data.F.T @ residuals, 0, atol=1e-3)


@pytest.mark.parametrize("max_missing", [0.1, 0.045], ids=["wide", "tall"])
@pytest.mark.parametrize("target", TASKS)
def test_gblup_solves_the_mixed_model_equations(cohort, target, max_missing):
    data, X = Decoded(cohort, target, max_missing), genotypes(cohort)[ROWS]
    assert (data.Z.shape[1] > len(ROWS)) == (max_missing == 0.1)
    model = dnest.GBLUP(0.4, task=TASKS[target], max_missing=max_missing).fit(X, data.y)

    (n, r), is_linear = data.F.shape, target == "trait"
    weights = np.ones(n) if is_linear else data.null_chances() * (1 - data.null_chances())
    ratio = 0.6 / 0.4 * (weights @ data.adjusted(data.Z, weights) ** 2).sum() / (n - r)
    W = np.hstack([data.F, data.Z])
    prior, effects = np.diag(ratio * (np.arange(W.shape[1]) >= r)), np.zeros(W.shape[1])
    for _ in range(1 if is_linear else 8):  # Henderson's equations, iterated for the logistic link
        means = W @ effects if is_linear else expit(W @ effects)
        weights = weights if is_linear else means * (1 - means)
        effects += np.linalg.solve(
            (W.T * weights) @ W + prior, W.T @ (data.y - means) - prior @ effects
        )
    np.testing.assert_allclose(data.coefs(model), effects[r:], atol=1e-6)
    np.testing.assert_allclose(model.score_.linear_predictor(X), W @ effects, atol=1e-4)


@pytest.mark.parametrize("target", TASKS)
def test_a_sweep_gives_the_plain_fits(cohort, target):
    X, y = genotypes(cohort)[ROWS], cohort.people[target].to_numpy()[ROWS]
    model = dnest.PolygenicLasso(task=TASKS[target])
    settings = [{"z_penalty": z, "l1_ratio": 1.0} for z in (2.1, 9, 0.1, 2.3, 1.8)]
    scores = model.sweep(settings, X, y, None).scores
    for setting, score in zip(settings, scores, strict=True):
        assert clone(model).set_params(**setting).fit(X, y).score_.markers.equals(score.markers)
    sizes = [len(score.markers) for score in scores]
    assert 0 == sizes[1] < sizes[0] < sizes[4] <= sizes[2]


@pytest.mark.parametrize(
    ("target", "signal"), [("trait", True), ("trait", False), ("status", False)]
)
def test_a_path_ends_once_it_overfits_and_no_sooner(cohort, target, signal):
    X, y = genotypes(cohort), cohort.people[target].to_numpy()
    y = y if signal else np.random.default_rng(0).permutation(y)
    settings = [{"z_penalty": z, "l1_ratio": 1.0} for z in penalized.Z_PENALTIES]
    scores = dnest.PolygenicLasso(task=TASKS[target]).sweep(settings, X, y, None).scores
    last = penalized.Z_PENALTIES[scores.index(scores[-1])]
    assert last < 1.5 if signal else last > 0.3


@pytest.mark.parametrize("target", TASKS)
@pytest.mark.parametrize("kind", [dnest.PolygenicLasso, dnest.GBLUP])
def test_without_a_usable_marker_the_covariates_remain(cohort, kind, target):
    X, y = genotypes(cohort)[:150], cohort.people[target][:150]
    score = kind(task=TASKS[target], max_missing=0.0, min_frequency=0.5).fit(X, y).score_
    assert score.markers.empty
    assert score.coefficients.any()


@pytest.mark.parametrize(("name", "target"), [("lasso", "trait"), ("ridge", "status")])
def test_garbage_in_a_held_out_fold_changes_nothing_that_its_branch_learns(tmp_path, name, target):
    cohort = simulate(tmp_path, 120, 130, n_causal=3, one_file=True)
    y, folds = cohort.people[target].to_numpy(copy=True), np.arange(120) % 2
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in (0, 1)]

    def learned():
        """Each branch's inner scores, and its refit's predictions for people who are spared."""
        X = genotypes(cohort)
        model, grid = dnest.preset(name, X, TASKS[target], covariates=COVARIATES)
        grid = {key: values[3:6] for key, values in grid.items()}
        result = dnest.NestedCV(model, grid, outer=splits, inner=2).run(X, y, n_jobs=1)
        tables = result.inner.drop(columns="seconds"), result.predictions.query("row < 10")
        return [[table[table["fold"] == k] for table in tables] for k in (0, 1)]

    before, counts, rng = learned(), cohort.counts(), np.random.default_rng(0)
    counts[10::2] = rng.choice([0, 2, np.nan], (55, 130))
    y[10::2] = rng.permutation(y[10::2])
    cohort.beds[0].write_bytes(MAGIC + encode(counts).tobytes())
    for k, (old, new) in enumerate(zip(before, learned(), strict=True)):
        assert [a.equals(b) for a, b in zip(old, new, strict=True)] == [k == 0] * 2


def test_gblup_refuses_too_many_people_before_any_fit(cohort, monkeypatch):
    monkeypatch.setattr(penalized, "MOST_GBLUP_PEOPLE", 200)
    with pytest.raises(InputError, match="at most 200 people"):
        dnest.preset("ridge", genotypes(cohort), "regression")
