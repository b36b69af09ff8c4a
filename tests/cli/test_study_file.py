"""The study file, and `init`."""

import re
from pathlib import Path

import pytest
import yaml
from cli_cases import command_in, saved, visits
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from places import ROOT
from sklearn.svm import SVR

from dnest.cli.arguments import build_parser
from dnest.cli.study.file import entries_of, study_from, to_yaml
from dnest.cli.study.objects import grid_from
from dnest.cli.study.schema import Read, StudySpec
from dnest.errors import InputError

START = "data: visits.csv\ntarget: outcome\n"
RIDGE = "pipeline: {model: sklearn.linear_model.Ridge}\n"
PROPERTY = settings(
    max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    run = command_in(tmp_path, capfd, monkeypatch)
    saved(visits())
    return run


def loaded(text):
    Path("s.yaml").write_text(text, encoding="utf-8")
    return study_from("s.yaml", {})


AWKWARD = ["no", "null", "1e3", "007", "1.50", "12:30", "a: b", "#x", "*", "~", "x\ny", "\x85", "="]
names = st.sampled_from(AWKWARD) | st.text(st.characters(exclude_categories=["Cs"]), min_size=1)
several = st.lists(names, min_size=1, max_size=3)
flags = st.fixed_dictionaries(
    {"target": names},
    optional={
        **dict.fromkeys(["groups", "weights", "stratify", "fold-ids", "sheet", "delimiter"], names),
        **dict.fromkeys(["time", "id", "drop", "keep", "missing", "text"], several),
        **dict.fromkeys(["outer", "inner", "repeats", "seed", "header-line"], st.integers(2, 99)),
        "rule": st.sampled_from(["best", "one-se"]),
        "metric": st.just(["rmse", "r2"]),
        "cluster": st.just("slurm"),
        "out": st.sampled_from(["out", "deep/1e3", "../beside"]),
        "phenotypes": st.just("sub/traits.txt"),
    },
)


@seed(0)
@PROPERTY
@given(flags)
def test_flags_and_the_file_written_from_them_are_one_study(command, flags):
    words = [
        f"--{flag}={value}"
        for flag, values in flags.items()
        for value in (values if isinstance(values, list) else [values])
    ]
    options = vars(build_parser().parse_args(["run", "visits.csv", *words]))
    del options["command"]
    study = study_from(options.pop("source"), options)
    Path("sub").mkdir(exist_ok=True)
    text = to_yaml(entries_of(study, Path("sub")))
    Path("sub/s.yaml").write_text(text, encoding="utf-8")
    assert study_from("sub/s.yaml", {}) == study
    assert yaml.safe_load(text)["target"] == flags["target"]  # for other programs too


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(AWKWARD),
    lambda inside: st.lists(inside, max_size=2) | st.dictionaries(names, inside, max_size=2),
    max_leaves=4,
)


@seed(0)
@settings(PROPERTY, max_examples=150)
@given(st.sampled_from(list(StudySpec.model_fields)), anything)
def test_any_value_is_taken_or_refused_by_its_key(command, key, value):
    try:
        loaded(to_yaml({"data": "visits.csv", "target": "y", key: value}))
    except InputError as error:
        assert f"'{key}" in str(error)


def test_every_flag_is_a_key_and_every_key_is_in_the_manual(command):
    keys = {*StudySpec.model_fields, *Read.model_fields}
    found = re.findall(r"^  --([\w-]+)", command("run", "--help").out, re.MULTILINE)
    assert {flag.replace("-", "_") for flag in found} - keys == {"json", "accept_change"}
    manual = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_the_study_in_the_manual_runs(command):
    manual = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    Path("s.yaml").write_text(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    Path("diabetes.csv").write_bytes((ROOT / "examples" / "diabetes.csv").read_bytes())
    found = command("run", "s.yaml", "--inner", 2, "--scheduler", "sync", "--json").json
    assert (len(found["folds"]), found["n_failed_fits"]) == (10, 0)


def test_values_mean_what_people_mean(command):
    study = loaded(
        "data: visits.csv\ntarget: no\ndrop: [007, 2020]\ngrid:\n  a: [1e-3, 1E3, 5, null, on]\n"
        "  b: {log: [1e-2, 1], n: 3}\n  c: {linear: [2, 10], n: 3}\n  d: {linear: [0, 1], n: 3}\n"
        "  e: {log: [1, 10], n: 3, whole: true}\n  f: {tuple: [1, 2]}\n"
        "  model: [sklearn.svm.SVR, passthrough]\n"
    )
    assert (study.target, study.drop) == ("no", ("007", "2020"))
    grid = grid_from(study.grid[0], {"model": None}, draws=False)
    assert repr(grid.pop("model")) == repr([SVR(), "passthrough"])
    assert grid.pop("b") == pytest.approx([0.01, 0.1, 1])
    assert repr(list(grid.values())) == repr(
        [[0.001, 1000.0, 5, None, "on"], [2, 6, 10], [0.0, 0.5, 1.0], [1, 3, 10], [(1, 2)]]
    )


def test_flags_override_the_file(command):
    loaded(f"{START}{RIDGE}grid: {{model__alpha: [1]}}\nseed: 4\nread: {{dates: dmy}}\n")
    study = study_from("s.yaml", {"model": ["lasso"], "outer": "3", "decimal": ","})
    assert (study.pipeline, study.grid, study.outer, study.seed) == (None, (), 3, 4)
    assert study.read == Read(dates="dmy", decimal=",")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grups: a", "s.yaml: 'grups' is not a known key. Did you mean 'groups'?"),
        ("read: {delimeter: x}", "'read.delimeter' is not a known key. Did you mean 'delimiter'?"),
        ("sheet: 2", "'sheet' belongs under 'read'."),
        ("repeats: true", "'repeats' must be a whole number"),
        ("target: age", "line 3: 'target' is given twice"),
        ("drop: [a\nseed: 1", "s.yaml, line 4"),
        ("drop: &a [age]\nkeep: *a", "line 4: a value that starts with * needs quotes"),
        ("drop: " + "[" * 400, "nested too deeply"),
        ("#" * 1_000_001, "a study file may have 1,000,000"),
        (f"{RIDGE}model: ridge", "Give model or pipeline, not both"),
        (f"{RIDGE}rule: one-se", "simplest: {model__alpha: high}"),
        ("pipeline: {m: sklearn.svm.SVRR}", "'pipeline.m': sklearn.svm has no 'SVRR'. Did you"),
        ("pipeline: {m: absent_module.Model}", "give its folder as python_path"),
        ("pipeline: {m: math.sqrt}", "not a class of estimator"),
        ("pipeline: {m: {class: sklearn.svm.SVR, kernal: rbf}}", "Did you mean 'kernel'?"),
        (RIDGE + "grid: {alpha: [1]}", "Did you mean 'model__alpha'?"),
        (RIDGE + "grid: {model__alpha: {logg: [1, 2]}}", "Did you mean 'log'?"),
        (RIDGE + "grid: {model__alpha: {log: [0, 1], n: 3}}", "needs ends above 0"),
        (RIDGE + "grid: {model__alpha: {log: [1, 2], n: 1000000000}}", "from 2 to 10,000"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_fault_in_the_file_is_named(command, text, message):
    Path("s.yaml").write_text(START + text)
    assert message in command("plan", "s.yaml").refusal


def test_init_writes_the_study_of_its_flags_and_overwrites_nothing(command):
    saved(visits().rename(columns={"outcome": "1e3", "age": "age: #1"}))
    Path("sub").mkdir()
    flags = ("visits.csv", "--target", "1e3", "--drop", "age: #1", "--outer", 3)
    assert command("init", *flags, "-o", "sub/s.yaml").status == 0
    from_file, from_flags = (command("plan", *w, "--json").json for w in (["sub/s.yaml"], flags))
    assert from_file | {"notes": None} == from_flags | {"notes": None}
    text = Path("sub/s.yaml").read_text()
    assert "is not overwritten" in command("init", "visits.csv", "-o", "sub/s.yaml").refusal
    assert Path("sub/s.yaml").read_text() == text


def test_init_replaces_a_study_file_when_told_to_but_never_its_source(command):
    Path("study.yaml").write_text("mine")
    assert "Give --overwrite" in command("init", "visits.csv").refusal
    assert command("init", "visits.csv", "--overwrite").status == 0
    assert "is an input" in command("init", "study.yaml", "--seed", 3, "--overwrite").refusal
    assert study_from("study.yaml", {}).seed == 0


def test_init_says_that_it_guesses_the_target(command):
    assert "'outcome' is a guess" in command("init", "visits.csv").err
    assert study_from("study.yaml", {}) == study_from("visits.csv", {"target": "outcome"})
