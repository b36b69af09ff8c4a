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
        ("y", drawn("exponential", 1), "gamma"),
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
    found = planned(table, "--independent-rows")
    assert found["left_out"] == {name: reason for name, (_, reason) in unfit.items()}
    assert found["features"] == ["age", "dose", "Blood type", *fit]
    assert {"seen", "fold"} < set(
        planned(table, "--independent-rows", "--keep", "seen,fold")["features"]
    )


def test_a_pattern_lets_in_no_column_that_has_a_role(planned):
    table = visits().assign(out_group=ROWS % 9, out_site=ROWS % 2, out_x=ROWS % 7, tag=ROWS % 4)
    roles = ("--groups", "out_group", "--stratify", "out_site", "--id", "tag", "--independent-rows")
    assert planned(table, *roles, "--features", "out*", "tag")["features"] == ["out_x"]
    found = planned(table, *roles, "--keep", "out*", "out_site", "--drop", "age", "b*")
    assert found["features"] == ["dose", "out_site", "out_x"]


def warned(planned, table, *flags):
    return " ".join(planned(table, *flags)["warnings"])


def test_a_plain_table_draws_no_warning(planned):
    assert warned(planned, visits()) == ""
    few_values = pd.DataFrame({"a": ROWS % 2, "b": ROWS % 3, "outcome": ROWS // 7 % 2})
    assert warned(planned, few_values) == ""  # its rows are equal by chance


def test_numbered_outcomes_are_named_but_numbered_columns_are_not(planned):
    table = visits().rename(columns={"outcome": "yield1", "dose": "yield2"})
    assert "named like the target ('yield2')" in warned(planned, table, "--target", "yield1")
    assert warned(planned, table.set_axis(["V1", "V2", "V3", "V4"], axis=1), "--target", "V4") == ""


def test_duplicates_are_found_in_a_wide_table(planned):
    values = np.random.default_rng(0).integers(3, size=(40, 300))
    values[1], values[3] = values[0], values[2]
    values[3, 1] += 1  # a near duplicate is none
    table = pd.DataFrame(values).add_prefix("g")
    assert "1 duplicate row " in warned(planned, table.assign(outcome=values[:, 9:].mean(axis=1)))


def test_duplicates_matter_unless_groups_hold_them_together(planned):
    table = pd.concat([visits(), visits()[:10]]).reset_index(names="source")
    assert "10 duplicate rows" in warned(planned, table, "--drop", "source")
    assert warned(planned, table, "--groups", "source") == ""


def test_lopsided_classes_and_weighted_counts_are_told(planned):
    rare = visits().assign(outcome=ROWS % 10 == 0)
    assert "right for 90.0% of the rows" in warned(planned, rare, "--metric", "accuracy")
    assert warned(planned, rare, "--metric", "roc_auc") == ""
    counted = visits().assign(outcome=ROWS % 7)
    assert "--exposure" in warned(planned, counted, "--task", "counts", "--weights", "age")
