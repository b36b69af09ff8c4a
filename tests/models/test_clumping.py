"""Clumping against plink2, a plain loop and plain regressions."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from cohorts import MAGIC, encode, simulate
from sklearn.linear_model import LinearRegression, LogisticRegression

import dnest
from dnest.sweeps.clumping import layout, linkage, quads, scoring

COVARIATES = ["age", "sex", "PC1", "PC2"]
TARGETS = {"regression": "trait", "classification": "status"}


def genotypes_of(cohort):
    return dnest.Genotypes(cohort.beds, cohort.people[COVARIATES])


def rewrite(cohort, counts):
    cohort.beds[0].write_bytes(MAGIC + encode(counts).tobytes())


def filled(counts, how=np.asarray):
    return np.where(np.isnan(counts), how(np.nanmean(counts, axis=0)), counts)


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
@pytest.mark.parametrize("task", TARGETS)
def test_effects_and_p_values_are_those_of_plink2(tmp_path, task):
    cohort = simulate(tmp_path, 2603, 200, one_file=True, missing=0, n_causal=5, prevalence=0.15)
    rows = np.flatnonzero(np.arange(2603) % 7)
    cohort.people.iloc[rows, :2].to_csv(tmp_path / "keep", sep=" ", index=False, header=False)
    command = (
        f"plink2 --bfile cohort --keep keep --pheno pheno.txt --pheno-name {TARGETS[task]} "
        "--covar covar.txt --covar-variance-standardize --threads 1 --memory 640 "
        "--glm hide-covar omit-ref no-firth cols=beta,se,p"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    theirs = pd.read_csv(next(tmp_path.glob("plink2.*.glm.*")), sep="\t")
    model = dnest.Clumping(task=task, min_frequency=0)
    ours = model.fit(genotypes_of(cohort)[rows], cohort.people[TARGETS[task]][rows]).gwas_

    assert ours["effect_allele"].tolist() == theirs["A1"].tolist()
    assert theirs["P"].min() < 1e-12
    close = 2e-5 if task == "regression" else 5e-4  # plink2's logistic model is in single precision
    np.testing.assert_allclose(ours["effect"], theirs["BETA"], close, close / 20)
    np.testing.assert_allclose(ours["standard_error"], theirs["SE"], close)
    np.testing.assert_allclose(np.log(ours["p_value"]), np.log(theirs["P"]), 2 * close, close)


def plain_clumps(counts, tests, r2, window_kb, p_value):
    squares = np.corrcoef(filled(counts[:, tests.index], np.rint).T) ** 2
    chromosome, position, p = (
        tests[name].to_numpy() for name in ("chromosome", "position", "p_value")
    )
    left, leads = p <= p_value, []
    for i in np.argsort(p, kind="stable"):
        if left[i]:
            leads.append(tests.index[i])
            near = (chromosome == chromosome[i]) & (abs(position - position[i]) <= 1000 * window_kb)
            left &= ~(near & (squares[i] > r2))
    return sorted(leads)


@pytest.mark.parametrize("setting", [(0.1, 250, 0.5), (0.5, 20, 1.0), (0.02, 1e9, 0.05)])
def test_clumps_are_those_of_a_plain_loop(tmp_path, monkeypatch, setting):
    monkeypatch.setattr(linkage, "_MARKERS_AT_ONCE", 30)
    monkeypatch.setattr(quads, "_CALLS_AT_ONCE", 1)
    cohort = simulate(tmp_path, 203, 300, one_file=True, missing=0.04)
    counts, bim = cohort.counts(), tmp_path / "cohort.bim"
    counts[:, 41], counts[:, 91] = counts[:, 40], 2 - counts[:, 90]  # ties
    rewrite(cohort, counts)
    lines = bim.read_text().splitlines(keepends=True)
    lines[100:200] = lines[199:99:-1]  # out of order, across chromosomes
    bim.write_text("".join(lines))
    rows = np.random.default_rng(0).integers(203, size=150)
    r2, window_kb, p_value = setting
    model = dnest.Clumping(p_value, r2=r2, window_kb=window_kb)
    tests = model.fit(genotypes_of(cohort)[rows], cohort.people["trait"][rows]).gwas_
    leads = tests.index[tests["lead"]].tolist()
    assert leads == plain_clumps(counts[rows], tests, *setting)
    assert 3 < len(leads) < (tests["p_value"] <= p_value).sum()


def test_the_slope_is_that_of_scores_from_a_gwas_without_the_family(tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, "_CALLS_AT_ONCE", 5000)
    cohort = simulate(tmp_path, 240, 60, missing=0.03)
    G, y, families = genotypes_of(cohort), cohort.people["trait"].to_numpy(), np.arange(240) % 4
    model = dnest.Clumping(1.0, r2=1.0, min_frequency=0).fit(G, y, groups=families)

    counts, table = filled(cohort.counts()), np.column_stack([np.ones(240), G.table])
    counts -= counts.mean(axis=0)

    def effects(rows):
        tables = (np.column_stack([x, table])[rows] for x in counts.T)
        return np.array([np.linalg.lstsq(one, y[rows])[0][0] for one in tables])

    by_family = np.array([counts @ effects(families != f) for f in range(4)])
    held_out = by_family[families, np.arange(240)]
    slope = np.linalg.lstsq(np.column_stack([held_out, table]), y)[0][0]
    score = slope * counts @ effects(slice(None))
    assert model.slope_ == pytest.approx(slope, rel=1e-5)
    expected = score + LinearRegression().fit(G.table, y - score).predict(G.table)
    np.testing.assert_allclose(model.predict(G), expected, atol=1e-5)


@pytest.mark.parametrize("task", TARGETS)
def test_predictions_for_new_people_are_calibrated(tmp_path, task):
    """Most markers in this score are noise, so on the GWAS's people its slope is too steep."""
    cohort = simulate(tmp_path, 4000, 3000, relatives=0, heritability=0.4, n_causal=40)
    G, y, new = genotypes_of(cohort), cohort.people[TARGETS[task]], np.arange(4000) % 4 > 0
    model = dnest.Clumping(0.5, r2=0.5, task=task).fit(G[~new], y[~new])
    score = model.score_.allele_sums(G[new]).reshape(-1, 1)
    free = LinearRegression() if task == "regression" else LogisticRegression(C=1e6)
    table = np.column_stack([score, G[new].table - G.table.mean()])
    assert 0.75 < free.fit(table, y[new]).coef_.ravel()[0] < 1.3
    if task == "classification":
        assert model.predict_proba(G[new])[:, 1].mean() == pytest.approx(0.3, abs=0.03)


def test_awkward_markers(tmp_path):
    cohort = simulate(tmp_path, 200, 40, one_file=True, chromosomes=1)
    counts, status, bim = cohort.counts(), cohort.people["status"], tmp_path / "cohort.bim"
    counts[:, 0], counts[:50, 1], counts[:, 2] = 2, np.nan, np.arange(200) == 0
    counts[:, 3], counts[:, 4] = cohort.people["sex"], 2 * (status == 2)
    rewrite(cohort, counts)
    bim.write_text(bim.read_text().replace("1\trs6\t", "0\trs6\t"))
    G = genotypes_of(cohort)
    model = dnest.Clumping(1e-20, task="classification").fit(G, status)
    assert sorted(set(range(40)) - set(model.gwas_.index)) == [0, 1, 2, 5]
    assert model.gwas_["p_value"][3] == 1  # it is a covariate
    assert model.score_.markers["marker"].tolist() == [4]  # it separates the classes
    assert (model.predict(G) == status).all()

    nothing = dnest.Clumping(1e-300).fit(G, cohort.people["trait"])
    alone = LinearRegression().fit(G.table, cohort.people["trait"])
    np.testing.assert_allclose(nothing.predict(G), alone.predict(G.table), atol=1e-9)


def test_blocks_hold_whole_chromosomes(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_LEAST_CALLS", 20 * 15)
    G = genotypes_of(simulate(tmp_path, 20, 50, chromosomes=5))
    assert [len(block) for block in layout.layout_of(G.cohort).blocks] == [20, 20, 10]


def test_refusals(tmp_path):
    cohort = simulate(tmp_path, 40, 20, one_file=True, chromosomes=1)
    G, y, bim = genotypes_of(cohort), cohort.people["trait"], tmp_path / "cohort.bim"
    with pytest.raises(dnest.InputError, match="r2 must be from 0 to 1"):
        dnest.Clumping(r2=50).fit(G, y)
    with pytest.raises(dnest.InputError, match="weight"):
        dnest.NestedCV(*dnest.preset("clumping", G, "regression")).plan(G, y, sample_weight=y**2)
    bim.write_text(bim.read_text().replace("1\trs1\t", "0\trs1\t"))
    with pytest.warns(dnest.DnestWarning, match="position is 0: 1 of them"):
        dnest.preset("clumping", genotypes_of(cohort), "regression")
    bim.write_text(bim.read_text().replace("1\trs", "0\trs"))
    with pytest.raises(dnest.InputError, match="chromosome and position"):
        dnest.preset("clumping", genotypes_of(cohort), "regression")
