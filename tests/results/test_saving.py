"""Saved runs: whole, readable without dnest, and opened without unpickling."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from outcomes import small
from places import SAVED_RUNS
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

import dnest
from dnest.results.finished import TABLES

pytestmark = pytest.mark.filterwarnings("ignore")


def iris_run():
    iris = load_iris(as_frame=True)
    X, y = iris.data[::3], iris.target_names[iris.target[::3]]
    grids = [
        {"m": [LogisticRegression(max_iter=5)], "m__C": [-1, np.float64(0.1), np.inf]},
        {"m": [DecisionTreeClassifier()], "m__max_depth": [None, 1], "m__class_weight": [None]},
    ]
    cv = small(Pipeline([("m", LogisticRegression())]), grids, scoring=["accuracy", "log_loss"])
    return cv.run(X.rename(index="row {}".format), y, sample_weight=1 + np.arange(50) % 2)


@pytest.fixture(scope="module")
def result():
    return iris_run()


def test_a_loaded_run_is_the_saved_one(result, tmp_path):
    result.save(tmp_path)
    loaded = dnest.load(tmp_path)
    for name in TABLES:
        ours, theirs = getattr(result, name), getattr(loaded, name)
        assert len(ours) or name in ("features", "importance", "null_scores")
        pd.testing.assert_frame_equal(
            *(t.drop(columns="params", errors="ignore") for t in (ours, theirs)), check_exact=True
        )
    assert str(loaded) == str(result)
    assert loaded.candidates.params[2] == {"m": "LogisticRegression(max_iter=5)", "m__C": np.inf}
    rows = load_iris(as_frame=True).data
    np.testing.assert_array_equal(
        loaded.final_model.predict(rows), result.final_model.predict(rows)
    )


def test_odd_values_and_labels_survive(tmp_path, classification):
    X, y = classification
    X = pd.DataFrame(X, index=pd.MultiIndex.from_product([range(30), ["a", "b"]]))
    grid = {"class_weight": [{0: 1, 1: 2.5}]}
    result = small(DecisionTreeClassifier(), grid, final=False).run(X, y)
    result.save(tmp_path)
    loaded = dnest.load(tmp_path)
    assert loaded.folds.params.tolist() == result.folds.params.tolist()
    assert loaded.predictions.id[1] == "(0, 'b')"
    assert loaded.final_model is None and loaded.failures.empty


def test_loading_unpickles_nothing_until_the_model_is_asked_for(result, tmp_path, monkeypatch):
    result.save(tmp_path / "one")
    monkeypatch.setattr(pickle, "loads", lambda content: pytest.fail("unpickled"))
    loaded = dnest.load(tmp_path / "one")
    loaded.save(tmp_path / "two")
    assert str(dnest.load(tmp_path / "two")) == str(result)
    with pytest.raises(pytest.fail.Exception):
        loaded.final_model  # noqa: B018


def test_pandas_alone_reads_it(result, tmp_path):
    result.save(tmp_path)
    assert json.loads((tmp_path / "run.json").read_text())["format"] == 1
    assert pd.read_parquet(tmp_path / "metrics.parquet").estimate["accuracy"] == result.estimate
    assert "m" in json.loads(pd.read_parquet(tmp_path / "folds.parquet").params[0])


def test_another_run_is_not_overwritten(result, tmp_path, classification):
    result.save(tmp_path)
    result.save(tmp_path)
    iris_run().save(tmp_path)  # as when a script runs again; only the times differ
    other = small(DecisionTreeClassifier()).run(*classification)
    with pytest.raises(dnest.StoreError, match="overwrite=True"):
        other.save(tmp_path)
    assert dnest.load(tmp_path).estimate == result.estimate
    other.save(tmp_path, overwrite=True)
    assert dnest.load(tmp_path).estimate == other.estimate


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.json", None, "holds no saved run"),
        ("run.json", "{", "is damaged"),
        ("run.json", '{"format": 2}', "Upgrade dnest"),
        ("inner.parquet", "PAR1", "inner.parquet is missing, damaged"),
        ("folds.parquet", None, "folds.parquet is missing"),
    ],
)
def test_damage_is_named(name, content, message, result, tmp_path):
    result.save(tmp_path)
    (tmp_path / name).unlink() if content is None else (tmp_path / name).write_text(content)
    with pytest.raises(dnest.StoreError, match=message):
        dnest.load(tmp_path)


def test_a_run_saved_in_format_1_opens_whole():
    """The folder holds `iris_run()`, with its tracebacks cut to their last line."""
    loaded = dnest.load(SAVED_RUNS / "format-1")
    assert {name: getattr(loaded, name).shape for name in TABLES} == SHAPES | {"profile": (0, 0)}
    predictions = loaded.predictions
    hits = np.average(predictions.y_true == predictions.y_pred, weights=predictions.weight)
    assert loaded.estimate == pytest.approx(hits)
    assert loaded.interval[0] < hits <= loaded.interval[1]
    assert loaded.final_params["m"].startswith(("Logistic", "Decision"))
    assert "Fits and scores are weighted" in " ".join(str(loaded).split())


def test_a_run_saved_in_format_1_pairs_with_a_new_one(result):
    assert dnest.load(SAVED_RUNS / "format-1").about["digests"] == result.about["digests"]
    assert len(dnest.compare(SAVED_RUNS / "format-1", result)) == 1


SHAPES = {
    "metrics": (2, 8),
    "folds": (3, 9),
    "inner": (30, 6),
    "predictions": (50, 10),
    "candidates": (5, 3),
    "failures": (8, 7),
    "warnings": (16, 7),
    "baseline": (2, 5),
    "layout": (250, 6),
    "features": (0, 4),
    "influence": (50, 2),
    "importance": (0, 5),
    "null_scores": (0, 2),
}
