"""Numbers of folds that were left open fit the data, and subjects may recur over time."""

import numpy as np
import pandas as pd
import pytest
from cli_cases import command_in, saved, visits
from sklearn.linear_model import LogisticRegression, Ridge

import dnest

ROWS = np.arange(60)
X, Y = np.random.default_rng(0).normal(size=(60, 2)), np.random.default_rng(1).normal(size=60)


def ridge(**options):
    return dnest.NestedCV(Ridge(), {"alpha": [1]}, **options)


@pytest.mark.parametrize(
    ("role", "n", "given", "expected"),
    [
        ("groups", 3, {}, (3, 2)),
        ("groups", 4, {}, (4, 3)),
        ("groups", 5, {}, (5, 4)),
        ("groups", 6, {"outer": 2}, (2, 3)),
        ("groups", 4, {"inner": "aligned"}, (4, 3)),
        ("time", 3, {}, (1, 1)),
        ("time", 4, {}, (2, 1)),
        ("time", 5, {}, (2, 2)),
        ("time", 10, {}, (5, 4)),
        ("time", 5, {"outer": 3}, (3, 1)),
        ("time", 6, {"inner": 2}, (3, 2)),
    ],
)
def test_as_many_folds_as_fit(role, n, given, expected):
    with pytest.warns(dnest.DnestWarning, match=f"in place of 5: there are only {n} "):
        assert ridge(**given).plan(X, Y, **{role: ROWS % n}).n_folds == expected


@pytest.mark.filterwarnings("error")
def test_enough_groups_or_times_give_five_in_silence():
    assert ridge().plan(X, Y, groups=ROWS % 7).n_folds == (5, 5)
    assert ridge().plan(X, Y, time=ROWS % 11).n_folds == (5, 5)


@pytest.mark.parametrize(
    ("role", "n", "given"),
    [
        ("groups", 5, {"inner": 5}),
        ("groups", 4, {"outer": 5}),
        ("groups", 2, {}),
        ("time", 5, {"outer": 5}),
        ("time", 5, {"inner": 5}),
        ("time", 2, {}),
    ],
)
def test_a_given_number_that_does_not_fit_is_refused(role, n, given):
    with pytest.raises(dnest.InputError, match=r"asks for \d"):
        ridge(**given).plan(X, Y, **{role: ROWS % n})


def test_a_rare_class_gets_folds_that_all_hold_it():
    def planned(**options):
        return dnest.NestedCV(LogisticRegression(), {"C": [1]}, **options).plan(X, ROWS < 4)

    with pytest.warns(dnest.DnestWarning, match="a class is rare"):
        assert planned(scoring="roc_auc").n_folds == (4, 3)
    assert planned(scoring="log_loss").n_folds == (5, 5)
    with pytest.raises(dnest.InputError, match="undefined"):
        planned(scoring="roc_auc", outer=5)


def test_a_permutation_test_draws_the_same_numbers_of_folds():
    cv = dnest.NestedCV(LogisticRegression(), {"C": [1]}, scoring="roc_auc", final=False)
    with pytest.warns(dnest.DnestWarning, match="3 outer folds and 2 inner"):
        result = cv.run(X, ROWS < 3, n_permutations=2, scheduler="sync")
    assert result.null_scores.score.notna().sum() == 2


def test_subjects_recur_on_both_sides_and_are_recorded():
    years, policies = ROWS // 12, np.where(ROWS < 54, ROWS % 12, ROWS)
    plan = ridge(outer=2, inner=2).plan(X, Y, time=years, subjects=policies)
    assert plan.audit().held_out_seen.sum() == 0
    result = plan.run(scheduler="sync")
    assert result.folds.n_train.tolist() == [36, 48]
    assert result.predictions.subject.tolist() == policies[36:].tolist()
    for text in (str(result), result.methods()):
        assert "for 75% of the held-out rows" in " ".join(text.split())
    with pytest.raises(dnest.InputError, match="needs time"):
        ridge().plan(X, Y, subjects=policies)


def test_renewals_get_advice_that_ends_and_a_study_that_repeats(tmp_path, capfd, monkeypatch):
    command, rows = command_in(tmp_path, capfd, monkeypatch), np.arange(150)
    policies = np.where(rows % 30 < 24, rows % 30, rows + 100)
    words = saved(visits(150).assign(policy=policies, year=rows // 30)), "--target", "outcome"

    def advice(*flags):
        return " ".join(command("plan", *words, "--json", *flags).json["warnings"])

    assert "--subjects policy" in advice("--time", "year")
    assert "costs 80% of the past rows" in advice("--time", "year", "--groups", "policy")
    flags = "--time", "year", "--subjects", "policy", "--scheduler", "sync", "--out", "run"
    run = command("run", *words, *flags, "--json").json
    assert run["warnings"] == []
    assert "policy" not in run["features"]
    assert "Using 2 outer folds and 2 inner folds" in run["notes"][-1]
    assert "outer: 2\ninner: 2\n" in (tmp_path / "run/study.yaml").read_text()
    again = command("plan", "run/study.yaml", "--json").json
    assert pd.DataFrame(again["folds"]).refit_sees.tolist() == [90, 120]
