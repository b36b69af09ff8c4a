"""What holds for every choice that is nested: no leak, and one answer however it is run."""

import numpy as np
import pandas as pd
import pytest
from dask.task_spec import Task, TaskRef
from nested_choices import CHOICES, data, study
from outcomes import assert_same

import dnest
from dnest.graph.keys import label_of
from dnest.runtime.store.frames import frame, unframe

every_choice = pytest.mark.parametrize("name", CHOICES)


@every_choice
def test_garbage_in_a_fold_does_not_reach_what_is_chosen_for_it(name):
    X, y, groups = data()
    fold_ids = groups % 3
    probe = np.flatnonzero(fold_ids == 1)[0]

    def chosen():
        plan = study(name, final=False).plan(X, y, groups=groups, fold_ids=fold_ids)
        assert not plan.audit().held_out_seen.any()
        result = plan.run(scheduler="sync")
        scores = result.inner.groupby("fold").score.apply(lambda s: s.to_numpy().tobytes())
        learned = result.folds.filter(["params", "inner_score", "threshold", "rounds"]).loc[1]
        said = result.predictions.filter(regex="y_pred|proba|decision").loc[probe]
        return scores, learned.tolist(), said.tolist()

    clean = chosen()
    rng, held_out = np.random.default_rng(1), np.flatnonzero(fold_ids == 1)
    X[held_out[1:]] = rng.uniform(-9, 9, X[held_out[1:]].shape)
    y[held_out] = rng.permutation(y[held_out])
    scores, *rest = chosen()
    assert (scores[1], *rest) == (clean[0][1], *clean[1:])
    assert scores[0] != clean[0][0]


@every_choice
def test_one_answer_on_any_workers_and_after_an_interruption(name, client, tmp_path):
    X, y, groups = data()
    plan = study(name).plan(X, y, groups=groups)
    whole = plan.run(scheduler="sync", store=tmp_path)
    assert_same(whole, plan.run(scheduler=client))
    assert_same(whole, plan.run(scheduler="threads", n_jobs=2, optimize=False), exact=False)

    (journal,) = tmp_path.glob("work/journal-*")
    records = [record for record, _ in unframe(journal.read_bytes())]
    journal.write_bytes(b"".join(map(frame, records[: len(records) * 2 // 3])))
    resumed = study(name).run(X, y, groups=groups, store=tmp_path, scheduler="threads", n_jobs=7)
    assert_same(whole, resumed)
    pd.testing.assert_frame_equal(whole.importance, resumed.importance)
    assert np.array_equal(whole.final_model.predict(X), resumed.final_model.predict(X))
    assert_same(whole, dnest.load(tmp_path))


def key_of(plan, kind, *indices):
    return next(key for key in plan.graph if label_of(key) == kind and key[1:] == indices)


@pytest.mark.parametrize(
    ("name", "reader", "source"),
    [
        ("bayes", ("propose", 0, 1), ("test", 0)),
        ("bayes", ("propose", 0, 2), ("propose", 1, 1)),
        ("bayes", ("propose", 0, 1), ("final_score", 0, 0)),
        ("halving rows", ("propose", 0, 1), ("score", 2, 0, 0)),
        ("halving rows", ("fit", 0, 1, 4), ("inner_validation", 0, 1)),
        ("halving rows", ("fit", 0, 1, 4), ("score", 0, 1, 0)),
        ("halving rows", ("fit", 0, 1, 4), ("propose", 1, 1)),
        ("threshold", ("threshold", 0), ("test", 0)),
        ("calibration", ("calibrate", 0), ("select", 1)),
        ("everything", ("importance", 0, 0), ("refit", 1)),
    ],
)
def test_the_audit_finds_a_planted_edge(name, reader, source):
    plan = study(name).plan(*data()[:2])
    reader, source = key_of(plan, *reader), key_of(plan, *source)
    task = plan.graph[reader]
    plan.graph[reader] = Task(reader, task.func, *task.args, TaskRef(source))
    with pytest.raises(dnest.LeakageError) as caught:
        plan.run()
    assert caught.value.path[-1] == reader


def test_only_the_real_proposal_may_read_validation_rows_for_a_fit():
    plan = study("bayes").plan(*data()[:2])
    key = key_of(plan, "propose", 0, 1)
    plan.graph[key] = Task(key, max, *plan.graph[key].args[2:])
    with pytest.raises(dnest.LeakageError, match="inner fold"):
        plan.audit()


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        ("threshold", {"threshold": "balanced_accuracy"}, "threshold"),
        ("calibration", {"calibration": "sigmoid"}, "calibration"),
        ("early stopping", {"early_stopping": 0.3}, "early_stopping"),
        ("everything", {"importance": 3}, "importance"),
    ],
)
def test_a_store_tells_the_choices_apart(name, change, named, tmp_path):
    study(name, final=False).run(*data()[:2], store=tmp_path)
    with pytest.raises(dnest.StoreError, match=named):
        study(name, final=False, **change).run(*data()[:2], store=tmp_path)


def test_outputs_that_plain_fits_stored_serve_a_sweep(tmp_path):
    plan = study("threshold").plan(*data()[:2])
    whole = plan.run(scheduler="sync", optimize=False, store=tmp_path)
    (journal,) = tmp_path.glob("work/journal-*")
    scores = [record for record, _ in unframe(journal.read_bytes()) if record[0] == "score"]
    journal.write_bytes(b"".join(map(frame, scores)))
    assert_same(whole, plan.run(store=tmp_path))
