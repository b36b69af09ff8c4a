"""The task, the columns left out and the warnings."""

import numpy as np
import pandas as pd
import pytest
from cli_cases import command_in, saved, visits

from dnest.cli.columns.task import decide_task

N = 80
ROWS = np.arange(N)


@pytest.fixture
def planned(tmp_path, capfd, monkeypatch):
    command = command_in(tmp_path, capfd, monkeypatch)

    def plan(table, *flags):
        words = ("--target", "outcome", "--outer", 2, "--inner", 2, "--json")
        return command("plan", saved(table), *words, *flags).json

    return plan


def drawn(method, *args):
    return getattr(np.random.default_rng(0), method)(*args, 300)


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", ["ill", "well"] * 9, "classification"),
        ("y", [True, False] * 9, "classification"),
        ("y", [0.0] * 95 + [1.0] * 5, "classification"),
        ("y", [0, 1, 2] * 50, "classification"),
        ("y", list(range(10)) * 20, "classification"),
        ("class", [0] * 90 + [1] * 7 + [2] * 3, "classification"),
        ("y", drawn("poisson", 0.3), "counts"),
        ("y", drawn("poisson", 2), "counts"),
        ("y", drawn("negative_binomial", 1, 0.05), "counts"),
        ("n_visits", drawn("poisson", 30), "counts"),
        ("y", drawn("integers", 25, 350), "regression"),
        ("y", drawn("integers", -20, 20), "regression"),
        ("y", drawn("normal", 6, 1).round(), "regression"),
        ("y", drawn("exponential", 1), "regression"),
    ],
)
def test_the_task_follows_the_target(name, values, task):
    assert decide_task(pd.Series(values, name=name)) == task


def test_a_preset_settles_the_task_that_numbers_leave_open(planned):
    table = visits().assign(outcome=np.repeat([0, 1, 2], [60, 15, 5]))
    tasks = [planned(table, "--model", model)["task"] for model in ("ridge", "svm", "logistic")]
    assert tasks == ["counts", "regression", "classification"]


def test_rows_without_a_target_are_left_out_and_counted(planned):
    table = visits().assign(outcome=np.where(ROWS < 6, np.nan, ROWS % 2))
    found = planned(table)
    assert (found["task"], found["n_rows"]) == ("classification", 74)
    assert "Left out, for a missing target: 6 rows." in found["notes"]
    assert planned(table, "--task", "regression")["metric"] == "mse"


def test_columns_that_are_no_features_are_left_out_with_the_reason(planned):
    unfit = {
        "instant": (ROWS[::-1] + 1, "row numbers"),
        "RecordID": (ROWS * 7 + 1000, "identifiers"),
        "subject#": (ROWS % 8, "identifiers"),
        "code": ([f"x{i}" for i in ROWS], "identifiers"),
        "remark": ([f"seen by {'ab' * (i % 60)}" for i in ROWS], "free text or identifiers"),
        "site": ("Oslo", "constant"),
        "zero": (np.where(ROWS % 3, 0, np.nan), "constant"),
        "unmeasured": (np.nan, "empty"),
        "seen": (pd.date_range("2024-01-01", periods=N), "dates"),
        "fold": (ROWS % 5, "an earlier split of the rows"),
    }
    fit = {
        "patient_age": ROWS % 30,
        "site_id": ROWS % 3,
        "income": ROWS**2 + 5,
        "family": ROWS % 6,
        "lipid": ROWS % 40,
        "ticked": np.where(ROWS % 2, "x", None),
    }
    table = visits().assign(**{name: values for name, (values, _) in unfit.items()}, **fit)
    found = planned(table)
    assert found["left_out"] == {name: reason for name, (_, reason) in unfit.items()}
    assert found["features"] == ["age", "dose", "Blood type", *fit]
    assert {"seen", "fold"} < set(planned(table, "--keep", "seen,fold")["features"])


def test_a_pattern_lets_in_no_column_that_has_a_role(planned):
    table = visits().assign(out_group=ROWS % 9, out_site=ROWS % 2, out_x=ROWS % 7, tag=ROWS % 4)
    roles = ("--groups", "out_group", "--stratify", "out_site", "--id", "tag")
    assert planned(table, *roles, "--features", "out*", "tag")["features"] == ["out_x"]
    found = planned(table, *roles, "--keep", "out*", "out_site", "--drop", "age", "b*")
    assert found["features"] == ["dose", "out_site", "out_x"]


def warned(planned, table, *flags):
    return " ".join(planned(table, *flags)["warnings"])


def test_a_plain_table_draws_no_warning(planned):
    assert warned(planned, visits()) == ""
    few_values = pd.DataFrame({"a": ROWS % 2, "b": ROWS % 3, "outcome": ROWS // 7 % 2})
    assert warned(planned, few_values) == ""  # its rows are equal by chance


@pytest.mark.parametrize(
    ("target", "copy"),
    [
        (lambda y: y, lambda y: 3 - 2 * y + np.sin(ROWS) / 10),
        (lambda y: y, lambda y: np.exp(2 * y)),
        (lambda y: y, lambda y: y.where(ROWS % 5 > 0)),
        (lambda y: y.clip(lower=1) - 1, lambda y: (y > 0) * (1 + ROWS % 9) ** 3),
        (lambda y: np.where(y > 1, "ill", "well"), lambda y: np.where(y == "ill", "ward", "home")),
        (lambda y: ROWS % 3, lambda y: y.map({0: 5, 1: 9, 2: 1})),
    ],
)
def test_a_copy_of_the_target_is_named(planned, target, copy):
    table = visits()
    table["outcome"] = target(table.outcome)
    assert "copied by 'later' (" in warned(planned, table.assign(later=copy(table.outcome)))


def test_parts_that_add_up_to_the_target_are_named(planned):
    table = visits()
    table = table.assign(cash=table.outcome + np.sin(ROWS) * 5, card=-np.sin(ROWS) * 5)
    assert "exact linear function of 'cash', 'card'." in warned(planned, table)


def test_numbered_outcomes_are_named_but_numbered_columns_are_not(planned):
    table = visits().rename(columns={"outcome": "yield1", "dose": "yield2"})
    assert "named like the target ('yield2')" in warned(planned, table, "--target", "yield1")
    assert warned(planned, table.set_axis(["V1", "V2", "V3", "V4"], axis=1), "--target", "V4") == ""


def test_a_copy_and_duplicates_are_found_in_a_wide_table(planned):
    values = np.random.default_rng(0).integers(3, size=(40, 300))
    values[1], values[3] = values[0], values[2]
    values[3, 1] += 1  # a near duplicate is none
    table = pd.DataFrame(values).add_prefix("g")
    text = warned(planned, table.assign(outcome=table.g250 * 1.5))
    assert "copied by 'g250'" in text
    assert "1 duplicate row " in text


def test_duplicates_matter_unless_groups_hold_them_together(planned):
    table = pd.concat([visits(), visits()[:10]]).reset_index(names="source")
    assert "10 duplicate rows" in warned(planned, table, "--drop", "source")
    assert warned(planned, table, "--groups", "source") == ""


@pytest.mark.parametrize(
    ("name", "values", "flags"),
    [
        ("Patient No", ROWS % 10, []),
        ("who", [f"P{i % 20:03}" for i in ROWS], []),
        ("who", ROWS % 10, ["--id", "who"]),
        ("patient", ROWS % 10, ["--drop", "patient"]),
    ],
)
def test_a_subject_id_that_is_not_the_groups_is_named(planned, name, values, flags):
    table = visits().assign(**{name: values}, clinic=ROWS % 5)
    assert f"{name!r} looks like a subject id" in warned(planned, table, *flags)
    assert warned(planned, table, *flags, "--groups", "clinic") == ""  # which holds them whole


def test_codes_for_missing_lopsided_classes_and_weighted_counts_are_told(planned):
    coded = visits().assign(age=lambda table: table.age.where(ROWS % 9 > 0, 999))
    assert "--missing=999" in warned(planned, coded)
    assert warned(planned, coded, "--missing", 999) == ""
    rare = visits().assign(outcome=ROWS % 10 == 0)
    assert "right for 90.0% of the rows" in warned(planned, rare)
    assert warned(planned, rare, "--metric", "roc_auc") == ""
    counted = visits().assign(outcome=ROWS % 7)
    assert "--exposure" in warned(planned, counted, "--task", "counts", "--weights", "age")
