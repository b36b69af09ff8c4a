"""An evident fault stops the command, which names a flag for either reading. Doubt only warns."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli_cases import command_in, saved, visits

from dnest.cli.columns.checks.missing_codes import codes_for_missing
from dnest.cli.columns.checks.target_leaks import copies_of_target

ROWS = np.arange(80)


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    command = command_in(tmp_path, capfd, monkeypatch)
    words = ("--target", "outcome", "--outer", 2, "--inner", 2)
    return lambda name, table, *flags: command(name, saved(table), *words, *flags)


def three_visits_each():
    people = np.random.default_rng(1).integers(1e6, 1e7, 27)
    return visits(81).assign(RANDID=np.repeat(people, 3))


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        (
            visits().assign(outcome=lambda table: table.outcome.where(ROWS % 9 > 0, -200)),
            ["--missing=-200", "--not-missing=-200"],
        ),
        (three_visits_each(), ["--groups RANDID", "--independent-rows", "--keep RANDID"]),
        (
            visits().assign(**{"Patient No": ROWS % 10}),
            ["--groups 'Patient No'", "--independent-rows"],
        ),
        (
            visits().assign(later=lambda table: 3 - 2 * table.outcome),
            ["--drop later", "--keep later"],
        ),
    ],
)
def test_it_stops_and_each_flag_that_it_names_settles_the_matter(command, table, advice):
    refusal = command("run", table, "--out", "run").refusal
    assert not Path("run").exists()
    assert [
        flag for flag in re.findall(r"give (--.*?)\.(?: |$)", refusal) if "--time" not in flag
    ] == advice
    for flag in advice:
        planned = command("plan", table, "--json", *shlex.split(flag)).json
        assert planned["warnings"] == []
        assert "--missing" not in " ".join(planned["notes"])
        assert ("RANDID" in planned["features"]) == (flag == "--keep RANDID")


def test_init_writes_its_file_with_the_fault_and_the_answers_as_keys(command):
    assert command("init", three_visits_each(), "--not-missing", -9).status == 0
    text = Path("study.yaml").read_text()
    assert "'RANDID' looks like a subject id" in text
    assert "not_missing: [-9.0]" in text


def test_a_study_with_the_defaults_of_0_1_keeps_its_features_and_only_warns(command):
    planned = command("plan", three_visits_each(), "--json", "--defaults", "0.1").json
    assert "RANDID" in planned["features"]
    assert "--groups RANDID" in planned["warnings"][0]


def test_subjects_matter_only_if_the_folds_part_them(command):
    table = visits().assign(who=ROWS % 10, clinic=ROWS % 5, ward=ROWS // 20)
    assert "'who' looks like" in command("plan", table, "--id", "who", "--groups", "ward").refusal
    assert not command("plan", table, "--json", "--id", "who", "--groups", "clinic").json[
        "warnings"
    ]


def test_a_batch_is_no_feature_and_only_a_warning(command):
    table = visits().assign(batch=ROWS // 20, patient=ROWS % 20)
    planned = command("plan", table.drop(columns="patient"), "--json").json
    assert planned["left_out"] == {"batch": "batch labels"}
    assert "--groups batch" in planned["warnings"][0]
    kept = table.drop(columns="patient"), "--json", "--covariates", "batch"
    assert "--text batch" in command("plan", *kept).json["warnings"][0]
    assert command("plan", *kept, "--text", "batch").json["warnings"] == []
    # Batches cut across the patients, so advice to group by them would lead in a circle.
    assert command("plan", table, "--json", "--groups", "patient").json["warnings"] == []


def test_rating_cells_are_no_duplicates(command):
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(rng.integers(9, size=(300, 6))).add_prefix("factor_")
    table = cells.sample(1500, replace=True, random_state=0)
    table["outcome"] = rng.poisson(0.1, 1500)
    assert command("plan", table, "--json").json["warnings"] == []


def verdicts(X, y):
    y = pd.Series(y)
    return [one.evident for one in copies_of_target(pd.DataFrame(X), y, y.dtype.kind != "f", ())]


Y, NOISE = np.random.default_rng(0).normal(size=(2, 80))
CLAIMS, CLASSES = np.floor(Y.clip(0) * 3), ROWS % 3
STOP, WARNING, NOTHING = [True], [False], []


@pytest.mark.parametrize(
    ("y", "X", "verdict"),
    [
        (Y, {"x": Y.round(2)}, STOP),
        (Y, {"x": np.exp(2 * Y)}, STOP),
        (Y, {"x": np.where(ROWS % 5, Y, np.nan)}, STOP),
        (Y, {"cash": Y + 5 * NOISE, "card": -5 * NOISE}, STOP),
        (CLAIMS, {"cost": (CLAIMS > 0) * (1 + ROWS % 9) ** 3}, STOP),
        (np.where(Y > 0, "ill", "well"), {"x": np.where(Y > 0, "ward", "home")}, STOP),
        (CLASSES, {"x": np.array([5, 9, 1])[CLASSES]}, STOP),
        (Y, {"x": Y + NOISE / 20}, WARNING),
        (Y.round(1), {"finer instrument": np.exp(Y)}, WARNING),
        (Y, {"a": Y + 5 * NOISE, "b": NOISE}, WARNING),
        (Y, {"x": Y + NOISE / 2}, NOTHING),
        (CLASSES, {"petal": CLASSES + NOISE / 6}, NOTHING),
        (CLASSES, {f"nm{i}": CLASSES + np.roll(NOISE, i) / 30 for i in range(30)}, NOTHING),
    ],
)
def test_a_copy_stops_and_a_strong_predictor_does_not(y, X, verdict):
    assert verdicts(X, y) == verdict


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([*range(20, 80), 999, 999], STOP),
        (np.float32([0.5, 2.5, -99.9, -99.9]), STOP),
        ([*range(20, 80), -999], WARNING),
        ([*range(-9, 30), -9], NOTHING),
        ([199, 499, 999, 999], NOTHING),
    ],
)
def test_a_code_for_missing_must_stand_apart(values, verdict):
    assert [one.evident for one in codes_for_missing([pd.DataFrame({"x": values})], ())] == verdict
