"""`dnest compare` and `dnest rescore`."""

import os

import numpy as np
import pandas as pd
import pytest
from cli_cases import QUICK, command_in, saved, visits
from outcomes import small
from sklearn.linear_model import Ridge

import dnest


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    return command_in(tmp_path, capfd, monkeypatch)


def run(command, out, *flags):
    done = command("run", "visits.csv", "--target", "outcome", "--out", out, *QUICK, *flags)
    assert done.status == 0, done.err


def test_compare(command):
    saved(visits())
    run(command, "all")
    run(command, "fewer", "--drop", "dose")
    run(command, "reseeded", "--seed", 1)
    assert "--other-features" in command("compare", "all", "fewer").refusal
    assert "outer folds" in command("compare", "all", "reseeded").refusal
    assert "at least two" in command("compare", "all").refusal
    assert "no saved run" in command("compare", "all", "absent").refusal
    words = "compare", "all", "fewer", "--other-features", "--metric", "mae"
    expected = dnest.compare("all", "fewer", metric="mae", same_features=False)
    assert command(*words, "--json").json == {"comparisons": expected.to_dict("records")}
    assert command(*words).out.splitlines()[1].split()[:3] == ["all", "fewer", "mae"]


def test_rescore_by_a_column_of_the_table_that_was_run(command):
    table = visits().assign(site=[1, 2, 2, None] * 20)
    table.loc[[0, 5], "outcome"] = None
    saved(table)
    run(command, "run", "--drop", "site")
    errors = dnest.load("run").predictions.eval("abs(y_true - y_pred)")
    [overall] = command("rescore", "run", "--scoring", "mae", "--json").json["metrics"]
    assert overall["estimate"] == pytest.approx(errors.mean())
    rows = command("rescore", "run", "--scoring", "mae", "--by", "SITE", "--json").json["metrics"]
    assert [(row["site"], row["n"]) for row in rows] == [(1, 19), (2, 39), (None, 20)]
    sites = table.site[table.outcome.notna()].fillna(3).to_numpy()
    assert [row["estimate"] for row in rows] == pytest.approx(errors.groupby(sites).mean().tolist())
    assert "(missing)" in command("rescore", "run", "--by", "site").out

    assert "Did you mean 'site'" in command("rescore", "run", "--by", "sit").refusal
    assert "--scoring names 'mea'" in command("rescore", "run", "--scoring", "mea").refusal
    os.rename("visits.csv", "moved.csv")
    assert "--data" in command("rescore", "run", "--by", "site").refusal
    assert command("rescore", "run", "--by", "site", "--data", "moved.csv").status == 0
    saved(table[::-1])
    assert "have changed" in command("rescore", "run", "--by", "site").refusal


def test_rescore_a_run_from_python(command):
    table = visits()
    small(Ridge()).run(table[["age", "dose"]], table.outcome).save("run")
    assert "--data" in command("rescore", "run", "--by", "arm").refusal
    saved(pd.DataFrame({"arm": np.where(table.age > 50, "\x1b[2J", "young")}), "arms.csv")
    done = command("rescore", "run", "--by", "arm", "--data", "arms.csv")
    assert "young" in done.out and "\x1b" not in done.out
    saved(table[:9], "few.csv")
    assert "9 rows" in command("rescore", "run", "--by", "age", "--data", "few.csv").refusal
