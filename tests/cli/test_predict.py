"""`predict`: new files are never quite like the old."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from cli_cases import QUICK, command_in, saved, visits

import dnest
from dnest.cli import main
from dnest.data.files import read_table


def training():
    table = visits()
    table["ward"] = np.where(table.dose > 0, "01", "east")
    table["outcome"] = np.where(table.outcome > 1.3, "=1+1", "well")
    return table.assign(tag=[f"t{i}" for i in table.index])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    words = ["run", saved(training(), folder / "old.csv"), "--target", "outcome", "--id", "tag"]
    words += [*QUICK, "--missing", -1, "--text", "ward", "--metric", "log_loss"]
    words += ["--out", folder / "run"]
    assert main(list(map(str, words))) == 0
    return folder / "run"


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    return command_in(tmp_path, capfd, monkeypatch)


def chances(run, table):
    X = table[["age", "dose", "Blood type", "ward"]]
    return pytest.approx(dnest.load(run).final_model.predict_proba(X)[:, 1])


def table_of(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), dtype={"tag": str})


def test_names_and_labels_match_in_any_order_case_and_layout(command, run):
    new = training()
    messy = new.assign(**{"Blood type": new["Blood type"].str.swapcase()}, extra=1).iloc[:, ::-1]
    messy.columns = [f" {name.upper()} " for name in messy]
    messy.to_csv("new.csv", sep=";", decimal=",", index=False)
    found = table_of(command("predict", run, "new.csv"))
    assert list(found) == ["TAG", "prediction", "proba_=1+1", "proba_well"]
    assert found.proba_well.to_numpy() == chances(run, new)


def test_new_rows_are_read_with_the_types_and_codes_of_training(command, run):
    new = training().query("ward == '01'")[:3].assign(tag=["007", "008", "009"])
    outcome = command(
        "predict", run, saved(new.assign(age=-1, dose=None)), "--accept-column", "age,dose"
    )
    found = table_of(outcome)
    assert found.tag.tolist() == ["007", "008", "009"]
    assert found.proba_well.to_numpy() == chances(run, new.assign(age=np.nan, dose=np.nan))
    assert "lacked" not in outcome.err


def test_numbers_that_are_stored_as_categories_stay_numbers(command, run):
    new = training()
    new.assign(age=new.age.astype(str).astype("category")).to_parquet("new.parquet")
    found = table_of(command("predict", run, "new.parquet"))
    assert found.proba_well.to_numpy() == chances(run, new)


def test_unseen_categories_are_told_and_predicted(command, run):
    new = training()[:1].assign(ward="west").drop(columns=["tag", "outcome"])
    outcome = command("predict", run, saved(new))
    assert "'ward' has categories that training lacked, in 1 row: 'west'." in outcome.err
    assert "--text" not in outcome.err
    found = table_of(outcome)
    assert found.row.tolist() == [1]
    assert found.proba_well.to_numpy() == chances(run, new)


def test_text_cannot_become_a_formula(command, run):
    new = training()[:5].assign(dose=3).assign(tag=["=A1", "+A1", "-A1", "@A1", "-3"])
    found = table_of(
        command("predict", run, saved(new.rename(columns={"tag": "=t"})), "--id", "=t")
    )
    assert found["'=t"].tolist() == ["'=A1", "'+A1", "'-A1", "'@A1", "-3"]
    assert set(found.prediction) == {"'=1+1"}


def test_an_output_file_is_new(command, run):
    words = ("predict", run, saved(training()), "-o", "p.csv")
    assert command(*words).out == ""
    assert len(pd.read_csv("p.csv")) == 80
    Path("p.csv").write_text("mine")
    assert "is not overwritten" in command(*words).refusal
    assert Path("p.csv").read_text() == "mine"


def test_a_scoring_job_replaces_its_earlier_output_when_told_to(command, run):
    assert command("predict", run, saved(training()), "-o", "p.csv").status == 0
    again = ("predict", run, saved(training()[:7]), "-o", "p.csv")
    assert "Give --overwrite" in command(*again).refusal
    assert len(pd.read_csv("p.csv")) == 80
    assert command(*again, "--overwrite").status == 0
    assert len(pd.read_csv("p.csv")) == 7


def test_overwrite_spares_inputs_and_links(command, run):
    new = Path(saved(training(), "new.csv"))
    Path("linked.csv").symlink_to(new)
    Path("mine.csv").write_text("mine")
    Path("latest.csv").symlink_to("mine.csv")
    for output in (new.absolute(), run / "final_model.pkl", run / "run.json", Path("latest.csv")):
        before = output.read_bytes()
        refusal = command("predict", run, "linked.csv", "-o", output, "--overwrite").refusal
        assert "is not overwritten" in refusal and "--overwrite" not in refusal
        assert output.read_bytes() == before


def test_a_missing_or_changed_feature_is_refused(command, run):
    renamed = saved(training().rename(columns={"dose": "doses"}))
    assert command("predict", run, renamed).refusal.endswith("'dose'. Did you mean 'doses'?")
    worded = saved(training().assign(age="old"))
    assert "'age' held numbers in training" in command("predict", run, worded).refusal


def test_a_run_saved_from_python_is_shown_but_not_applied(command, run):
    dnest.load(run).save("bare")
    assert command("show", "bare", "--json").json["estimate"] == dnest.load(run).estimate
    assert "saved from Python" in command("predict", "bare", saved(training())).refusal


def test_plink_markers_count_the_alleles_of_training(tmp_path, capfd, monkeypatch):
    command, rng = command_in(tmp_path, capfd, monkeypatch), np.random.default_rng(0)
    counts = rng.integers(3, size=(40, 3)).astype(float)
    counts[:, 2] *= np.arange(40) >= 10
    trait = (counts @ [1, 2, 3] + rng.normal(size=40)).round(2).astype(str)

    def write(name, counts, first, second):
        alleles = {"allele_1": list(first), "allele_2": list(second)}
        to_bed(name, counts, properties={"pheno": trait[: len(counts)], **alleles})
        return name

    old = write("old.bed", counts, "ACG", "GTT")
    target = read_table(old).frame.columns[2]
    assert command("run", old, "--target", target, *QUICK, "--out", "run").status == 0
    expected = command("predict", "run", write("same.bed", counts[:10], "ACG", "GTT")).out
    turned = np.column_stack([counts[:10, 0], 2 - counts[:10, 1], counts[:10, 2]])
    outcome = command("predict", "run", write("turned.bed", turned, "AT0", "GCT"))
    assert outcome.out == expected
    assert "1 marker counted the other allele" in outcome.err
    assert command("predict", "run", write("strand.bed", counts[:10], "TCG", "CTT")).out == expected
    others = write("others.bed", counts, "AAA", "CCT")
    assert "have other alleles, as for 3" in command("predict", "run", others).refusal
