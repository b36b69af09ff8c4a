import json

import numpy as np
import pandas as pd
import pytest
import yaml
from cli_cases import QUICK, command_in, saved
from sklearn import metrics as sk
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier

import dnest
from dnest.results.migration import read_record

X, EVENT = make_classification(90, 4, weights=[0.7], flip_y=0.3, random_state=0)


def procedure(model=None, **options):
    return dnest.NestedCV(model or LogisticRegression(), [{}], outer=2, inner=2, **options)


def run(labels, model=None, **options):
    return procedure(model, **options).run(
        X, np.array(labels)[EVENT], stratify=EVENT, scheduler="sync"
    )


@pytest.mark.parametrize(
    "labels",
    [
        (0, 1),
        (-1, 1),
        (1.0, 2.0),
        (False, True),
        ("No", "Yes"),
        ("control", "case"),
        ("not fire", "fire"),
    ],
)
def test_the_evident_class_is_positive(labels):
    assert procedure().plan(X, np.array(labels)[EVENT]).positive == labels[1]


def test_status_1_and_2_has_one_positive_class_everywhere(tmp_path, capfd, monkeypatch):
    command = command_in(tmp_path, capfd, monkeypatch)
    table = saved(pd.DataFrame(X, columns=list("abcd")).assign(status=EVENT + 1))
    flags = "--target", "status", "--metric", "recall", *QUICK
    monkeypatch.setattr("dnest.cli.commands.run._write_report", lambda *_: None)
    answer = command("run", table, *flags, "--out", "out", "--json").json
    result = dnest.load("out")
    true, said = result.predictions.y_true, result.predictions.y_pred
    assert answer["estimate"] == pytest.approx(sk.recall_score(true, said, pos_label=2))
    assert answer["positive"] == 2
    assert yaml.safe_load((tmp_path / "out/study.yaml").read_text())["positive"] == 2
    assert "The positive class is 2." in str(result)
    f1 = result.rescore("f1").estimate.item()
    assert f1 == pytest.approx(sk.f1_score(true, said, pos_label=2))
    assert command("plan", table, *flags, "--positive", 1, "--json").json["positive"] == 1
    assert command("plan", table, *flags, "--defaults", 0.1, "--json").json["positive"] == 1
    assert "the classes are 1, 2" in command("plan", table, *flags, "--positive", 0).refusal


@pytest.mark.filterwarnings("ignore:.*likelihood_ratio")
@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
def test_a_positive_label_that_sorts_first_gives_the_same_numbers(model):
    scoring = ["f1", "average_precision", "positive_likelihood_ratio"]
    scoring.append(sk.make_scorer(sk.fbeta_score, beta=2))
    coded, named = (
        run(labels, model, scoring=scoring, threshold="f1")
        for labels in [(0, 1), ("control", "case")]
    )
    assert named.metrics.estimate.tolist() == pytest.approx(coded.metrics.estimate.tolist())
    assert named.final_model.threshold == pytest.approx(coded.final_model.threshold)
    assert ((named.final_model.predict(X) == "case") == coded.final_model.predict(X)).all()


def test_open_labels_are_asked_about_and_a_named_class_is_kept():
    y = np.array(["ALL", "AML"])[EVENT]
    for options in [{"scoring": "recall"}, {"threshold": "f1"}, {"scoring": ["recall:ALL", "f1"]}]:
        with pytest.raises(dnest.InputError, match="positive="):
            procedure(**options).plan(X, y)
    assert procedure().plan(X, y).positive is None
    assert procedure(scoring="recall:ALL").plan(X, y).positive == "ALL"
    with pytest.raises(dnest.InputError, match="class labels"):
        procedure(Ridge(), positive=1).plan(X, EVENT)
    own = {"a": "recall:1", "b": sk.make_scorer(sk.recall_score, pos_label=1)}
    result = run((1, 2), scoring=own, pooling="folds")
    by_fold = result.predictions.groupby("fold")
    expected = np.mean([sk.recall_score(rows.y_true, rows.y_pred) for _, rows in by_fold])
    assert result.metrics.estimate.tolist() == pytest.approx([expected] * 2)


def test_runs_with_different_positive_classes_are_not_compared_by_recall():
    runs = [run((1, 2), scoring="recall", positive=label) for label in (1, 2)]
    with pytest.raises(dnest.InputError, match="different positive classes"):
        dnest.compare(runs)
    assert dnest.compare(runs, metric="recall:2").difference.item() == 0


def test_a_run_saved_without_a_positive_class_keeps_its_meaning(tmp_path):
    run((1, 2), threshold="f1").save(tmp_path)
    manifest = json.loads((tmp_path / "run.json").read_text())
    del manifest["record"]["positive"], manifest["record"]["threshold_class"]
    record = read_record(manifest)
    assert (record.positive, record.threshold_class) == (1, 2)
