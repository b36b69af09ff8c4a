"""The command on PLINK sets: a study, its answer, its weights, and other cohorts."""

import shutil
import subprocess
from io import StringIO

import cohorts
import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from cli_cases import QUICK, command_in
from scipy.stats import norm
from sklearn.metrics import r2_score, roc_auc_score

import dnest
from dnest.cli import main
from dnest.cli.commands import run as run_command
from dnest.data.genotypes.matching import find_markers

OTHER_STRAND = dict(zip("ACGT", "TGCA", strict=True))


def write_set(path, counts, markers, people):
    names = "id", "chromosome", "position", "effect_allele", "other_allele"
    keys = "sid", "chromosome", "bp_position", "allele_1", "allele_2"
    listed = {key: markers[name].tolist() for key, name in zip(keys, names, strict=True)}
    ids = {"fid": people["FID"].tolist(), "iid": people["IID"].tolist()}
    to_bed(path, np.ascontiguousarray(counts), properties=listed | ids)
    return path


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Every fourth marker is A/T."""
    cohort = cohorts.simulate(tmp_path_factory.mktemp("cohort"), 240, 60, heritability=0.7)
    counts, markers = cohort.counts(), cohort.markers
    markers.loc[::4, ["effect_allele", "other_allele"]] = "A", "T"
    for bed, (_, part) in zip(cohort.beds, markers.groupby("chromosome"), strict=True):
        write_set(bed, counts[:, part.index], part, cohort.people)
    return cohort


def study(cohort, *more):
    sheets = "--phenotypes", cohort.phenotypes, cohort.covariates
    return *cohort.beds, *sheets, "--covariates", "age", "sex", "PC*", *QUICK, *more


def saved_run(cohort, name, *more):
    out = cohort.phenotypes.parent / name
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run_command, "_write_report", lambda *_: None)
        assert main(list(map(str, ["run", *study(cohort, *more, "--out", out)]))) == 0
    return out


@pytest.fixture(scope="module")
def height(cohort):
    kin = "--relatives", cohort.kinship
    return saved_run(cohort, "height", "--target", "trait", *kin, "--model", "clumping", "lasso")


@pytest.fixture(scope="module")
def in_memory(cohort):
    return saved_run(cohort, "plain", "--target", "trait", "--model", "lasso", "--drop", "rs2")


@pytest.fixture(scope="module")
def disease(cohort):
    flags = "--model", "lasso", "--prevalence", 0.02, "--calibration", "logistic"
    return saved_run(cohort, "disease", "--target", "status", *flags)


@pytest.fixture
def command(tmp_path, capfd, monkeypatch):
    return command_in(tmp_path, capfd, monkeypatch)


@pytest.fixture(params=["height", "in_memory"])
def run(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def predict(command, cohort):
    def predict(run, counts, markers, *more):
        path = write_set("new.bed", counts, markers, cohort.people)
        return command("predict", run, path, "--phenotypes", cohort.covariates, *more)

    return predict


def numbers(outcome):
    assert outcome.status == 0, outcome.err
    return pd.read_csv(StringIO(outcome.out))["prediction"].to_numpy()


def weights_of(run, cohort):
    table = dnest.load(run).coefficients.groupby("column")["coefficient"].sum()
    return table.reindex(cohort.markers["id"], fill_value=0).to_numpy()


def test_relatives_stay_in_one_fold(height, cohort):
    folds = dnest.load(height).predictions.set_index("id")["fold"]
    assert folds.groupby(cohort.people.set_index("IID")["family"]).nunique().max() == 1
    assert cohort.people["family"].nunique() < len(folds)


def test_the_gain_by_a_column_of_another_file(command, height, cohort):
    people, held_out = cohort.people, dnest.load(height).predictions
    people[["FID", "IID", "population"]][::-1].to_csv("ancestry.txt", sep=" ", index=False)
    flags = "--by", "population", "--data", "ancestry.txt", "--metric", "r2", "--json"
    rows = command("rescore", height, *flags).json["metrics"]
    assert len(rows) == 2
    for row in rows:
        part = held_out[people["population"] == row["population"]]
        full, alone = (r2_score(part.y_true, part[x]) for x in ("y_pred", "covariates_y_pred"))
        assert (row["covariates_only"], row["difference"]) == pytest.approx((alone, full - alone))
        assert 0 < row["difference_low"] < row["difference"] < row["difference_high"]


def test_the_gain_in_auc_and_on_the_liability_scale(command, disease):
    held_out = dnest.load(disease).predictions
    case, k = held_out.y_true == 2, 0.02
    t, p = norm.isf(k), case.mean()
    m = norm.pdf(t) / k
    c = k * (1 - k) / norm.pdf(t) ** 2 * k * (1 - k) / (p * (1 - p))
    theta = m * (p - k) / (1 - k) * (m * (p - k) / (1 - k) - t)
    risks = held_out["proba_2"], held_out["covariates_proba_2"]
    full, alone = (c * r2 / (1 + c * theta * r2) for r2 in (r2_score(case, x) for x in risks))
    gains = command("show", disease, "--json").json["covariates_only"]["metrics"]
    assert gains["liability_r2:0.02"]["difference"] == pytest.approx(full - alone)
    aucs = [[roc_auc_score(case[at], x[at]) for x in risks] for at in by_fold(held_out)]
    assert gains["roc_auc"]["difference"] == pytest.approx(-np.diff(aucs).mean())
    assert "liability_r2:0.1 " in command("rescore", disease, "--prevalence", 0.1).out
    assert "less than 1" in command("rescore", disease, "--prevalence", 2).refusal


def by_fold(held_out):
    return [held_out["fold"] == fold for fold in (0, 1)]


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
def test_plink2_gives_the_same_score_from_the_weights(command, predict, disease, cohort):
    counts, markers = cohort.counts(), cohort.markers.copy()
    counts[np.random.default_rng(0).random(counts.shape) < 0.2] = np.nan
    counts[:, ::3] = 2 - counts[:, ::3]
    markers.iloc[::3, 3:5] = markers.iloc[::3, [4, 3]].to_numpy()
    risks = pd.read_csv(StringIO(predict(disease, counts, markers).out))["proba_2"]
    advised = command("coefficients", disease, "-o", "weights.txt").err.splitlines()[-1]
    words = advised.replace("COHORT", "new").split()
    subprocess.run([*words, "--memory", "640", "--threads", "1"], check=True, capture_output=True)
    sums = pd.read_csv("plink2.sscore", sep="\t")["SCORE1_SUM"]
    terms = pd.read_csv(StringIO(command("coefficients", disease).out)).set_index("feature")
    terms = terms["coefficient"][terms["effect_allele"].isna()]
    rest = cohort.people.assign(**{"(intercept)": 1})[terms.index] @ terms
    np.testing.assert_allclose(sums + rest, np.log(risks / (1 - risks)), atol=1e-4)


def test_markers_are_matched_by_id_and_alleles(predict, run, cohort):
    counts, markers = cohort.counts(), cohort.markers.copy()
    expected = numbers(predict(run, counts, markers))
    counts[:, ::3] = 2 - counts[:, ::3]
    markers.iloc[::3, 3:5] = markers.iloc[::3, [4, 3]].to_numpy()
    markers.iloc[1::2, 3:5] = markers.iloc[1::2, 3:5].replace(OTHER_STRAND)
    outcome = predict(run, counts[:, ::-1], markers[::-1])
    np.testing.assert_allclose(numbers(outcome), expected, atol=1e-6)
    assert "100% of its weight" in outcome.err


def test_markers_named_by_place_are_found_however_the_chromosome_is_spelled():
    def listed(*ids):
        return pd.DataFrame({"id": ids, "effect_allele": "A", "other_allele": "G"})

    match = find_markers(listed("chr1:5", "X:7", "2:5"), listed("23:7", "12:5", "1:5"))
    assert match.at.tolist() == [2, 0, -1]


def test_a_marker_of_no_weight_may_be_absent(predict, run, cohort):
    counts, markers, used = cohort.counts(), cohort.markers, weights_of(run, cohort) != 0
    assert not used.all()
    found = numbers(predict(run, counts[:, used], markers[used]))
    np.testing.assert_allclose(found, numbers(predict(run, counts, markers)))


def test_the_weight_that_was_found_is_told(command, predict, height, cohort):
    counts, weights = cohort.counts(), abs(weights_of(height, cohort))
    kept = np.arange(60) != weights.argmax()
    outcome, share = predict(height, counts[:, kept], cohort.markers[kept]), weights[kept].sum()
    assert f"with {int(1000 * share / weights.sum()) / 10:g}% of its weight" in outcome.err
    sheets = "--phenotypes", cohort.covariates, cohort.phenotypes
    found = command("validate", height, "new.bed", *sheets, "--json").json["markers"]
    assert found["weight_found"] == pytest.approx(share / weights.sum())
    assert "Give all chromosomes" in predict(height, counts[:, :4], cohort.markers[:4]).refusal
    counts[:, ~kept] = np.nan
    np.testing.assert_allclose(numbers(outcome), numbers(predict(height, counts, cohort.markers)))


def test_a_set_that_is_mostly_uncalled_is_refused(predict, run, cohort):
    counts = cohort.counts()
    counts[:, 6:] = np.nan
    assert "Too many calls are missing" in predict(run, counts, cohort.markers).refusal
    assert predict(run, counts, cohort.markers, "--accept-column", "markers").status == 0


def test_frequencies_show_an_ambiguous_marker_on_the_other_strand(predict, run, cohort):
    counts = cohort.counts()
    telling = (weights_of(run, cohort) != 0) * abs(np.nanmean(counts, axis=0) - 1)
    at = 4 * telling[::4].argmax()
    counts[:, at] = 2 - counts[:, at]
    assert f"other strand: 'rs{at + 1}'." in predict(run, counts, cohort.markers).refusal


def test_a_status_of_0_is_missing_and_a_covariate_of_0_is_not(command, cohort):
    people = cohort.people.assign(smoking=np.arange(240) % 3)
    people.loc[:9, "status"] = 0
    people[["FID", "IID", "status", "smoking"]].to_csv("p.txt", sep=" ", index=False)
    flags = *cohort.beds, "--phenotypes", "p.txt", "--target", "status", "--json"
    planned = command("plan", *flags, "--covariates", "smoking").json
    assert (planned["n_rows"], planned["positive"], planned["n_markers_on_disk"]) == (230, 2, 60)
    assert "has 3 classes" in command("plan", *flags, "--not-missing", 0).err
    assert dnest.read_table(cohort.beds, phenotypes="p.txt", status="status")["smoking"].min() == 0


def test_a_raw_file_is_read_as_a_set(command, predict, height, cohort):
    people, markers = cohort.people, cohort.markers
    front = people[["FID", "IID"]].assign(PAT=people.index % 7, MAT=people.index % 5, SEX=1)
    front["PHENOTYPE"] = people["status"].mask(people.index < 10, -9)
    counts = pd.DataFrame(2 - cohort.counts(), columns=markers["id"] + "_" + markers.other_allele)
    front.join(counts.astype("Int8")).to_csv("set.raw", sep=" ", index=False, na_rep="NA")
    planned = command("plan", "set.raw", "--target", "PHENOTYPE", "--json").json
    assert (planned["n_rows"], planned["features"]) == (230, list(markers["id"]))
    found = numbers(command("predict", height, "set.raw", "--phenotypes", cohort.covariates))
    np.testing.assert_allclose(found, numbers(predict(height, cohort.counts(), markers)))


def test_clumping_says_what_keeps_it_from_the_files(command, cohort):
    flags = "--target", "trait", "--model", "clumping"
    assert (
        "--drop names markers" in command("plan", *study(cohort, *flags, "--drop", "rs1")).refusal
    )


@pytest.mark.filterwarnings("ignore::dnest.DnestWarning")
def test_a_model_that_needs_an_array_counts_the_alleles_of_training(cohort, tmp_path):
    G, turned = dnest.Genotypes(cohort.beds), cohort.markers.copy()
    turned.iloc[:, 3:5] = turned.iloc[:, [4, 3]].to_numpy()
    new = write_set(tmp_path / "new.bed", 2 - cohort.counts(), turned, cohort.people)
    pipeline, grids = dnest.preset(["neighbours", "lasso"], G, "regression")
    cv = dnest.NestedCV(pipeline, grids[0] | {"model__n_neighbors": [5]}, outer=2, inner=2)
    result = cv.run(G, cohort.people["trait"], scheduler="sync")
    expected = result.final_model.predict(G.to_frame())
    np.testing.assert_allclose(result.predict(dnest.Genotypes(new))["prediction"], expected)


@pytest.mark.machines
@pytest.mark.parametrize("where", [("--scheduler", "processes"), ("--cluster", "local")])
def test_workers_open_the_files_themselves(command, height, cohort, monkeypatch, where):
    monkeypatch.chdir(height)
    flags = "--jobs", 2, "--out", height.parent / where[1], "--json"
    answer = command("run", "study.yaml", *where, *flags).json
    assert answer["estimate"] == dnest.load(height).estimate
