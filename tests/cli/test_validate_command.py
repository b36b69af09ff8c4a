from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli_cases import QUICK, command_in, saved
from sklearn.metrics import mean_poisson_deviance

import dnest


def policies(seed, n=90):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(20, 80, n), "years": rng.uniform(0.2, 2, n)})
    table["claims"] = rng.poisson(table.years * table.age / 40)
    return table.assign(holder=[f"h{seed}-{i // 3}" for i in range(n)])


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("dnest.cli.commands.run._write_report", lambda *_: None)
    return command_in(tmp_path, capfd, monkeypatch)


def test_a_second_table_is_scored_as_the_run_was(command):
    flags = "--target", "claims", "--exposure", "years", "--groups", "holder", "--missing", -9
    assert command("run", saved(policies(0)), *flags, *QUICK, "--out", "run").status == 0
    result, new = dnest.load("run"), policies(1)
    new.loc[:4, "claims"] = -9
    Path("run/validation-new.html").write_text("mine")
    answer = command("validate", "run", saved(new, "new.csv"), "--json").json
    known = new[5:]
    rate = result.final_model.predict(known[["age"]])
    deviance = mean_poisson_deviance(known.claims / known.years, rate, sample_weight=known.years)
    assert answer["low"] < answer["estimate"] == pytest.approx(deviance)
    assert answer["metrics"]["mse"]["interval"] == "per-group variance"
    assert (answer["nested"]["estimate"], answer["n_rows_without_target"]) == (result.estimate, 5)
    ratio = answer["calibration"]["actual_over_expected"]["estimate"]
    assert ratio == pytest.approx(known.claims.sum() / (rate @ known.years))
    assert Path("run/validation-new.html").read_text() == "mine"
    assert Path(answer["report"]).read_text().count("<svg") == 3

    coded = saved(new.assign(claims=new.claims.replace(-9, 999)))
    assert "--missing=999" in command("validate", "run", coded).refusal
    lacking = saved(new.drop(columns="years"))
    assert "lacks 'years', the run's exposure" in command("validate", "run", lacking).refusal
    for verb in ("predict", "validate"):
        in_days = saved(new.assign(age=new.age * 365))
        assert command(verb, "run", in_days).refusal.endswith("give --accept-column age")
    empty = saved(new.assign(age=None))
    assert "'age' is empty" in command("predict", "run", empty).refusal
    assert command("predict", "run", empty, "--accept-column", "AGE").status == 0


def test_labels_are_spelt_as_in_training_and_stay_text(command):
    old = policies(0)
    old = old.assign(status=np.where(old.claims > 1, "<b>Ill", "Fit"))[["age", "status"]]
    flags = "--target", "status", "--positive", "<b>Ill", "--metric", "brier"
    assert command("run", saved(old), *flags, *QUICK, "--out", "run").status == 0
    upper = saved(old.assign(status=old.status.str.upper()))
    text = command("validate", "run", upper, "-o", "v.html").out
    assert "This is the training data" in text and "The positive class is '<b>Ill'" in text
    page = Path("v.html").read_text()
    assert "<b>" not in page and page.count("<svg") == 4 and "outer folds" not in page
    unknown = saved(old.assign(status=old.status.mask(old.index == 0, "unsure")))
    assert "has 'unsure'" in command("validate", "run", unknown).refusal
