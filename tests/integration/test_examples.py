"""The examples run, and find what was planted in their data."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from places import ROOT

import dnest

EXAMPLES = ROOT / "examples"

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a script in this process, and returns its variables."""
    monkeypatch.chdir(tmp_path)

    def ran(name, arguments=""):
        monkeypatch.setattr("sys.argv", [name, *arguments.split()])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return ran


def folds_of_a_group(result):
    return result.predictions.groupby("group").fold.nunique().max()


def test_genomic_prediction(run):
    names = run("genomic_prediction.py")
    new, known = (names[name].metrics.estimate["pearson_r"] for name in ("result", "within"))
    assert 0.3 < new < known - 0.1
    assert folds_of_a_group(names["result"]) == 1


def test_genomic_prediction_from_plink(run):
    markers = np.random.default_rng(0).binomial(2, 0.5, (30, 4))
    ids = [f"line{i}" for i in range(30)]
    to_bed("set.bed", markers.astype("int8"), properties={"iid": ids, "sid": list("abcd")})
    traits = pd.DataFrame({"IID": ids, "height": markers[:, 1] + 0.5, "weight": 1.5})
    traits.iloc[:0:-1].to_csv("traits.csv", index=False)
    names = run(
        "genomic_prediction.py", "set.bed --phenotypes traits.csv --trait height --first-marker a"
    )
    assert names["X"].shape == (29, 4)
    assert names["result"].metrics.estimate["pearson_r"] > 0.9


def test_gene_expression(run):
    names = run("gene_expression.py", "--permutations 2")
    result = names["result"]
    assert result.estimate > 0.8 > result.null_scores.score.max()
    assert set(result.features.query("selected == 1").feature) <= {f"gene{i}" for i in range(10)}

    names["simulate"](20, 60).assign(batch="a").to_csv("own.csv")
    assert run("gene_expression.py", "own.csv --drop batch --permutations 1")["X"].shape == (20, 60)


def test_insurance(run):
    names = run("insurance.py")
    result, table = names["result"], names["table"]
    assert result.baseline.high["poisson_deviance"] < 0
    assert all(
        "model__alpha" in winner for winner in result.folds.params
    )  # the truth is log-linear
    expected = (result.predictions.y_pred * result.predictions.weight).sum()
    assert expected == pytest.approx(table.claims.sum(), rel=0.02)

    table.head(600).assign(year=np.arange(600) % 5).to_parquet("own.parquet")
    names = run("insurance.py", "own.parquet --exposure exposure --year year")
    assert list(names["X"]) == ["age", "power", "area"]
    assert names["year"][names["result"].predictions.row].min() > 1


def test_clinical(run):
    names = run("clinical.py")
    result = names["result"]
    assert result.estimate > 0.8
    assert folds_of_a_group(result) == 1
    assert result.folds.threshold.between(0.08, 0.3).all()  # these costs call for 1/6
    assert set(names["subgroups"].sex) == {"female", "male"}

    table = names["simulate"](100, 1).drop(columns="patient")
    table.assign(outcome=(table.outcome == "ill") + 1).to_excel("own.xlsx", index=False)
    names = run("clinical.py", "own.xlsx --case 2 --report own.html")
    assert names["y"].tolist() == (table.outcome == "ill").tolist()
    assert "Methods" in Path("own.html").read_text(encoding="utf-8")


def test_noise(run):
    names = run("noise.py")
    assert names["wrong"].interval[1] < 0.2
    assert names["right"].interval[0] < 0.5 < names["right"].interval[1]

    truth = np.arange(40) % 2
    pd.DataFrame({"tissue": truth, "a": truth + 0.5, "b": np.arange(40) / 7}).to_csv("own.csv")
    assert run("noise.py", "own.csv")["right"].interval[0] > 0.05  # the shuffle has hidden `a`


def test_gwas_noise(run):
    names = run("gwas_noise.py")
    assert names["wrong"].interval[0] > 0.4
    assert names["right"].interval[0] < 0
    assert names["right"].interval[1] < 0.03


def test_on_a_cluster(run, monkeypatch, client):
    """On the tests' own cluster, in place of a queue."""
    asked = []

    def cluster(kind, **options):
        asked.append(kind)
        return client.as_current()

    monkeypatch.setattr(dnest, "cluster", cluster)
    run("on_a_cluster.py", "slurm study")
    assert asked == ["slurm"]
    assert dnest.load("study").metrics.estimate["r2"] > 0.35


def test_the_notebook(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    names = {}
    for cell in json.loads(Path("tour.ipynb").read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            assert (cell["outputs"], cell["execution_count"]) == ([], None)
            exec("".join(cell["source"]), names)
    assert names["result"].estimate < names["without_serum"].estimate


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Debian's chromium on the PATH")
def test_the_pictures(run):
    image = run("pictures.py", "images")["Image"]
    for name in ("graph.png", "report.png"):
        with (
            image.open(f"images/{name}") as made,
            image.open(EXAMPLES.parent / "docs/images" / name) as kept,
        ):
            assert made.size == kept.size
            assert len(made.getcolors()) > 20
