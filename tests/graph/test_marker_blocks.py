"""Blocks of markers as nodes: the answer of plain fits, blind to held-out people, resumable."""

import numpy as np
import pandas as pd
import pytest
from cohorts import MAGIC, encode, simulate
from dask.task_spec import Task, TaskRef

import dnest
from dnest.graph import kinds
from dnest.graph.kinds import kind_of
from dnest.graph.optimize.fused import fused_in
from dnest.sweeps.clumping import layout
from dnest.sweeps.families.clumping import ClumpingSweep

GRID = {"p_value": [1e-3, 0.3], "r2": [0.1, 0.6], "window_kb": [250, 15]}
FAMILIES = np.arange(150) // 2
HELD_OUT = FAMILIES % 3 == 0


@pytest.fixture
def cohort(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_LEAST_CALLS", 1)
    return simulate(tmp_path, 150, 120, one_file=True, n_causal=3, heritability=0.7)


def plan_of(cohort, task="regression", model=None, grid=GRID, **options):
    people = cohort.people
    G = dnest.Genotypes(cohort.beds, people[["age", "PC1"]])
    y = people["trait" if task == "regression" else "status"]
    outer = [(np.flatnonzero(~HELD_OUT), np.flatnonzero(HELD_OUT))]
    options = {"outer": outer, "inner": 2, "final": False} | options
    cv = dnest.NestedCV(model or dnest.Clumping(task=task), grid, **options)
    return cv.plan(G, y, groups=FAMILIES)


def tasks_of(graph, kind):
    return [key for key in graph if kind_of(key) is kind]


@pytest.mark.parametrize(
    ("task", "metric"), [("regression", "mse"), ("classification", "log_loss")]
)
def test_blocks_give_the_answer_of_plain_fits(cohort, task, metric):
    plan = plan_of(cohort, task, scoring=metric)
    swept, plain = (plan.run(scheduler="sync", optimize=optimize) for optimize in (True, False))
    assert len(tasks_of(plan.optimized_graph(), kinds.MARKERS)) == 2 * 2
    assert not swept.declined
    assert swept.inner["score"].nunique() > 8
    np.testing.assert_allclose(swept.inner["score"], plain.inner["score"], 1e-9)
    pd.testing.assert_frame_equal(swept.predictions, plain.predictions, check_exact=True)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_garbage_in_the_held_out_fold_changes_nothing_that_is_learned(cohort, monkeypatch, task):
    learned, install = [], ClumpingSweep.install

    def note(self, model, swept):
        install(self, model, swept)
        score = model.score_
        learned.append((model.gwas_, score.markers, [score.intercept, *score.coefficients]))

    monkeypatch.setattr(ClumpingSweep, "install", note)
    clean = plan_of(cohort, task).run(scheduler="sync")
    rng, counts = np.random.default_rng(0), cohort.counts()
    counts[HELD_OUT] = rng.choice([2, np.nan], counts[HELD_OUT].shape)
    cohort.beds[0].write_bytes(MAGIC + encode(counts).tobytes())
    garbage = {"trait": rng.normal(0, 1e3, 50), "status": rng.integers(1, 3, 50), "age": 500}
    for name, values in garbage.items():
        cohort.people.loc[HELD_OUT, name] = values
    dirty = plan_of(cohort, task).run(scheduler="sync")

    assert dirty.estimate != clean.estimate
    assert dirty.inner["score"].tolist() == clean.inner["score"].tolist()
    (*tables, numbers), (*other_tables, other_numbers) = learned
    assert numbers == other_numbers
    assert all(len(a) and a.equals(b) for a, b in zip(tables, other_tables, strict=True))


@pytest.mark.parametrize("kind", [kinds.NULL_MODEL, kinds.REFIT_MARKERS])
def test_the_audit_catches_blocks_that_read_everyone(cohort, kind):
    plan = plan_of(cohort)
    graph = plan.optimized_graph()
    fused = fused_in(graph[tasks_of(graph, kind)[0]])
    rows = next(iter(fused.nodes.values()))
    everyone = type(rows.args[1])(np.arange(150))
    fused.nodes[rows.key] = Task(rows.key, rows.func, TaskRef(rows.args[0].key), everyone, None)
    with pytest.raises(dnest.LeakageError):
        plan.audit(graph)


def test_a_run_that_is_stopped_resumes_after_its_last_block(cohort, monkeypatch, tmp_path):
    whole = plan_of(cohort).run(scheduler="sync")
    calls, scan = [], ClumpingSweep.scan

    def stopping(*arguments):
        calls.append(arguments)
        if len(calls) in (2, 7):  # within an inner fold, and within the refit
            raise KeyboardInterrupt
        return scan(*arguments)

    monkeypatch.setattr(ClumpingSweep, "scan", stopping)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            plan_of(cohort).run(scheduler="sync", store=tmp_path / "store")
    resumed = plan_of(cohort).run(scheduler="sync", store=tmp_path / "store")
    assert len(calls) == 3 * 2 + 2
    pd.testing.assert_frame_equal(resumed.predictions, whole.predictions, check_exact=True)


def test_another_model_may_win(cohort):
    pipeline, grids = dnest.preset(
        ["clumping", "ridge"], dnest.Genotypes(cohort.beds), "regression"
    )
    grids[0] = {"model": grids[0]["model"], "model__p_value": [1e-200, 1e-100]}
    result = plan_of(cohort, model=pipeline, grid=grids, final=True).run(scheduler="sync")
    assert isinstance(result.final_model[-1], dnest.GBLUP)


def test_blocks_are_drawn(cohort, tmp_path):
    plan_of(cohort).visualize(tmp_path / "graph.dot", optimized=True)
    drawn = (tmp_path / "graph.dot").read_text()
    assert all(name in drawn for name in ("null model", "markers", "refit markers"))
