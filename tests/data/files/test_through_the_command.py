"""What files hold reaches the models of `run`, and of `predict`."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from cli_cases import QUICK, command_in, saved, visits

import dnest
from dnest.cli.arguments import build_parser
from dnest.cli.study.file import study_from
from dnest.cli.study.preparation import prepare, read_data

SELECTED = """
  encode:
    class: sklearn.compose.ColumnTransformer
    transformers:
      - tuple:
          - labels
          - class: sklearn.pipeline.Pipeline
            steps:
              - tuple: [fill, {class: sklearn.impute.SimpleImputer, strategy: constant}]
              - tuple: [flag, {class: sklearn.preprocessing.OneHotEncoder}]
          - {class: sklearn.compose.make_column_selector, %s}
  model: sklearn.linear_model.Ridge
"""


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("dnest.cli.commands.run._write_report", lambda *given: None)
    return command_in(tmp_path, capfd, monkeypatch)


def predictions(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def study(data, pipeline):
    Path("s.yaml").write_text(f"data: {data}\ntarget: outcome\nmetric: mse\npipeline:{pipeline}")
    return "s.yaml"


def with_categories():
    table = visits()
    stage = np.where(table.outcome > 1.3, "severe", "mild")
    return table.assign(
        stage=pd.Categorical(stage, ["severe", "mild"], ordered=True),
        zone=pd.Categorical(np.array([10, 2, 33])[table.index % 3]),
    )


@pytest.mark.parametrize(
    ("library", "name", "params"),
    [
        ("glum", "GeneralizedLinearRegressor", {"alpha": 0.1}),
        ("lightgbm", "LGBMRegressor", {"n_estimators": 5, "verbose": -1, "n_jobs": 1}),
    ],
)
def test_categories_reach_the_pipeline_in_run_and_predict(command, library, name, params):
    kind, table = getattr(pytest.importorskip(library), name), with_categories()
    table.to_parquet("t.parquet")
    step = {"class": f"{library}.{name}", **params}
    assert (
        command("run", study("t.parquet", f" {{model: {step}}}"), *QUICK, "--out", "o").status == 0
    )
    X = table.drop(columns="outcome").astype({"Blood type": "category"})
    reference = kind(**params).fit(X, table.outcome)
    new = X[(X.stage == "mild") & (X.zone != 2)]
    said = predictions(command("predict", "o", saved(new.astype({"zone": float}), "new.csv")))
    assert list(said["prediction"]) == pytest.approx(reference.predict(new))


def test_levels_are_those_of_the_file(command):
    with_categories().to_parquet("t.parquet")
    spec = study_from(study("t.parquet", " {model: sklearn.dummy.DummyRegressor}"), {})
    assert prepare(spec, read_data(spec)).categories == {
        "Blood type": {"levels": ["A", "B", "Other"], "ordered": False},
        "stage": {"levels": ["severe", "mild"], "ordered": True},
        "zone": {"levels": [2, 10, 33], "ordered": False},
    }


@pytest.mark.filterwarnings("ignore:For backward compatibility")
@pytest.mark.parametrize("selection", ["dtype_include: object", "dtype_exclude: number"])
def test_encoders_imputers_and_selectors_still_get_text_columns(command, selection):
    table = visits()
    table.loc[::4, "Blood type"] = None
    outcome = command("run", study(saved(table), SELECTED % selection), *QUICK, "--out", "o")
    assert outcome.status == 0, outcome.err
    assert len(dnest.load("o").final_model[-1].coef_) == 4


def test_a_preset_gives_what_it_gives_from_csv(command):
    with_categories().to_feather("t.feather")
    words = "--target", "outcome", "--text", "zone", *QUICK, "--json"
    stored, text = (command("run", f, *words).json for f in ("t.feather", saved(with_categories())))
    assert stored["estimate"] == text["estimate"]


def test_a_partly_labelled_number_stays_one_in_new_rows(command):
    table = visits()[["age", "outcome"]]
    for name, rows in {"t.dta": table, "new.dta": table[:1]}.items():
        pyreadstat.write_dta(rows, name, variable_value_labels={"age": {int(table.age[0]): "old"}})
    command("run", "t.dta", "--target", "outcome", *QUICK, "--out", "o")
    expected = dnest.load("o").final_model.predict(table[["age"]][:1])
    assert list(predictions(command("predict", "o", "new.dta"))["prediction"]) == pytest.approx(
        expected
    )


def test_genes_in_rows_from_run_to_predict(command):
    table = visits(30).set_axis([f"s{at}" for at in range(30)])
    X = table[["age", "dose"]]
    X.T.to_csv("genes.tsv", sep="\t")
    table[["outcome"]][::-1].to_csv("a.csv")
    table[["Blood type"]].to_csv("b.csv")
    words = "--target", "outcome", *QUICK, "--json"
    joined = command(
        "run", "genes.tsv", "--phenotypes", "a.csv", "b.csv", *words, "--out", "o"
    ).json
    assert joined["features"] == ["age", "dose"]
    plain = command("run", saved(table), "--drop", "Blood type", *words).json
    assert joined["estimate"] == pytest.approx(plain["estimate"])
    kept = command("plan", "o/study.yaml", "--keep", "Blood type", "--json").json
    assert kept["features"] == ["age", "dose", "Blood type"]

    X[:3].T[::-1].to_csv("new.tsv", sep="\t")
    said = predictions(command("predict", "o", "new.tsv"))
    assert list(said["sample"]) == ["s0", "s1", "s2"]
    assert list(said["prediction"]) == pytest.approx(dnest.load("o").final_model.predict(X[:3]))


@pytest.mark.parametrize(
    ("words", "sheets", "importance"),
    [
        ("t.csv --phenotypes a --importance 3 --phenotypes b c", "abc", 3),
        ("t.csv --importance --phenotypes a", "a", True),
        ("--importance t.csv", "", True),
        ("--importance 1 --phenotypes a t.csv", "a", 1),
    ],
)
def test_flags_with_several_or_no_values(words, sheets, importance):
    options = vars(build_parser().parse_args(["run", *words.split(), "--target", "y"]))
    del options["command"]
    spec = study_from(options.pop("source"), options)
    assert spec.data.name == "t.csv"
    assert [path.name for path in spec.read.phenotypes] == list(sheets)
    assert repr(spec.importance) == repr(importance)


@pytest.mark.parametrize(
    "flags",
    [
        "--target twice",
        "--target twice_2",
        "--groups TWICE",
        "--drop twice",
        "--features age,twice",
    ],
)
def test_a_name_that_two_columns_have_is_refused(command, flags):
    table = visits().assign(a=np.arange(80) % 7, b=np.arange(80) % 9)
    words = "plan", saved(table.rename(columns=dict.fromkeys("ab", "twice"))), "--target", "outcome"
    assert "several columns are named 'twice'" in command(*words, *flags.split()).refusal


def test_both_columns_of_a_name_can_be_dropped(command):
    table = visits().set_axis(["x", "dose", "x", "outcome"], axis=1)
    plan = command("plan", saved(table), "--target", "outcome", "--drop", "x*", "--json")
    assert plan.json["features"] == ["dose"]
