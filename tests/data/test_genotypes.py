"""Genotypes on disk: reading, refusals, and what estimators, workers and the store get."""

import os
import pickle
import shutil
import tracemalloc
from itertools import pairwise

import cohorts
import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dnest
from dnest import Genotypes, InputError
from dnest.data.genotypes import selection
from dnest.runtime.store.code import digest_with_code


@pytest.fixture
def cohort(tmp_path):
    return cohorts.simulate(tmp_path, 41, 60, chromosomes=3, missing=0.05)


def test_counts_agree_with_another_reader(cohort):
    G, rows, markers = Genotypes(cohort.beds[::-1]), [7, 40, 7, 0], np.array([59, 3, 20])
    expected = np.hstack([open_bed(bed).read() for bed in cohort.beds])
    np.testing.assert_array_equal(G.to_array(), expected)
    np.testing.assert_array_equal(G[rows][1:].counts(markers), expected[rows[1:]][:, markers])
    listed = cohort.markers.drop(columns="effect").astype({"chromosome": str})
    assert G.markers.to_dict("list") == listed.to_dict("list")
    assert [(b.start, b.stop) for b in G.blocks(15)][:3] == [(0, 15), (15, 20), (20, 35)]


def test_hard_calls_of_a_pgen_file(cohort, tmp_path):
    pgenlib = pytest.importorskip("pgenlib")
    counts, markers = cohort.counts(), cohort.markers
    with pgenlib.PgenWriter(bytes(tmp_path / "all.pgen"), 41, 60, nonref_flags=False) as writer:
        writer.append_biallelic_batch(np.nan_to_num(counts.T, nan=-9).astype(np.int8, order="C"))
    listed = markers[["chromosome", "position", "id", "other_allele", "effect_allele"]]
    header = "##contig=<ID=1>\n#CHROM\tPOS\tID\tREF\tALT\n"
    (tmp_path / "all.pvar").write_text(header + listed.to_csv(sep="\t", index=False, header=False))
    cohort.people[["IID", "trait"]].rename(columns={"IID": "#IID"}).to_csv(
        tmp_path / "all.psam", sep="\t", index=False
    )
    G, from_beds = Genotypes(tmp_path / "all"), Genotypes(cohort.beds)
    np.testing.assert_array_equal(G.packed(0, 60), from_beds.packed(0, 60))
    assert G.markers.equals(from_beds.markers)
    people = dnest.read_table(tmp_path / "all.pgen", markers=False, quiet=True)
    np.testing.assert_allclose(people["trait"], cohort.people["trait"])
    os.truncate(tmp_path / "all.pgen", (tmp_path / "all.pgen").stat().st_size - 3)
    with pytest.raises(InputError, match=r"all\.pgen: it is truncated"):
        Genotypes(tmp_path / "all.pgen")


def edit_lines(path, change):
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        (".bed", lambda path: os.truncate(path, 222), "chr2.bed: it is truncated.*223 bytes"),
        (".bed", lambda path: path.write_bytes(bytes(223)), "is no PLINK .bed"),
        (".bim", lambda path: edit_lines(path, lambda lines: lines[1:]), "does not match chr2.bim"),
        (".bim", lambda path: os.truncate(path, path.stat().st_size - 5), "row 20 is cut short"),
        (".fam", lambda path: edit_lines(path, lambda lines: lines[::-1]), "different orders"),
        (".fam", lambda path: edit_lines(path, lambda x: ["z" + x[0], *x[1:]]), "different people"),
        (".bim", lambda path: shutil.copy(path.with_stem("chr1"), path), "repeats markers"),
    ],
)
def test_sets_that_do_not_fit_together_are_refused(cohort, suffix, damage, message):
    damage(cohort.beds[1].with_suffix(suffix))
    with pytest.raises(InputError, match=message):
        Genotypes(cohort.beds)


def test_a_fam_file_that_lost_a_line_is_noticed(tmp_path):
    bed = cohorts.simulate(tmp_path, 40, 30, one_file=True).beds[0]
    edit_lines(bed.with_suffix(".fam"), lambda lines: lines[1:])
    with pytest.warns(dnest.DnestWarning, match="more people than the 39"):
        Genotypes(bed)


def test_a_vcf_gets_the_line_that_converts_it():
    with pytest.raises(InputError, match=r"plink2 --vcf 'a b.vcf.gz' .*--make-bed --out 'a b'"):
        dnest.read_table("a b.vcf.gz")


def test_a_table_and_y_are_matched_to_the_people(cohort):
    G, people = Genotypes(cohort.beds), cohort.people
    for index in (["FID", "IID"], "IID"):
        turned = people.set_index(index)[::-1]
        assert list(G.with_table(turned[["age"]]).table["age"]) == list(people["age"])
        with pytest.raises(InputError, match="lacks 1 of the people"):
            G.with_table(turned[1:])
        with pytest.raises(InputError, match="in another order"):
            dnest.NestedCV(DummyRegressor(), [{}]).plan(G, turned["trait"])


def test_a_pickle_opens_the_files_from_any_folder(cohort, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sent = pickle.dumps(Genotypes("chr*.bed")[[5, 2]])
    monkeypatch.chdir("/")
    np.testing.assert_array_equal(pickle.loads(sent).to_array(), cohort.counts()[[5, 2]])
    os.truncate(cohort.beds[0], 100)
    with pytest.raises(InputError, match=r"chr1\.bed has changed"):
        pickle.loads(sent).to_array()


def test_the_stores_digest_follows_the_calls_and_not_their_place(cohort, tmp_path_factory):
    digest = digest_with_code(Genotypes(cohort.beds))
    moved = shutil.copytree(cohort.beds[0].parent, tmp_path_factory.mktemp("other") / "copy")
    assert digest_with_code(Genotypes(moved / "chr*.bed")) == digest
    content = bytearray((moved / "chr3.bed").read_bytes())
    content[100] ^= 1
    (moved / "chr3.bed").write_bytes(content)
    assert digest_with_code(Genotypes(moved / "chr*.bed")) != digest


def test_other_estimators_get_a_table_that_is_safe_to_compute_with(tmp_path):
    cohort, seen = cohorts.simulate(tmp_path, 12, 400, missing=0), []

    def products(X):
        seen.append(np.diag(X @ X.T))
        return X

    cv = dnest.NestedCV(
        make_pipeline(FunctionTransformer(products), DummyRegressor()), [{}], inner=2
    )
    cv.run(Genotypes(cohort.beds), cohort.people["trait"], scheduler="sync")
    np.testing.assert_array_equal(max(seen, key=len), (cohort.counts() ** 2).sum(axis=1))


def test_a_large_cohort_is_planned_without_its_calls_or_refused_with_its_size(
    tmp_path, monkeypatch
):
    n, p = 20_000, 50_000
    (tmp_path / "big.fam").write_text("".join(f"{i} {i} 0 0 0 -9\n" for i in range(n)))
    (tmp_path / "big.bim").write_text("".join(f"1 m{j} 0 {j} A G\n" for j in range(p)))
    (tmp_path / "big.bed").write_bytes(cohorts.MAGIC)
    os.truncate(tmp_path / "big.bed", 3 + n * p // 4)  # sparse, so it takes no room
    monkeypatch.setattr(selection, "room", lambda: (10**9, "the free memory"))
    G, y = Genotypes(tmp_path / "big.bed"), np.arange(n) / n
    tracemalloc.start()
    plan = dnest.NestedCV(*dnest.preset("lasso", G, "regression"), outer=2, inner=2).plan(G, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert plan.worker_memory < 2e9
    assert not plan.audit()["held_out_seen"].any()
    for models in ("forest", ["forest", "lasso"]):
        with pytest.raises(InputError, match=r"array \(4.0 GB\).* 20,000 people × 50,000 markers"):
            dnest.NestedCV(*dnest.preset(models, G, "regression")).plan(G, y)


PEOPLE = pd.Index([*"abcdefghijklmnopqrst"])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("FID1 ID1 FID2 ID2 N_SNP Kinship", "f {} g {} 9 {}"),
        ("FID\tID1\tID2\tN_SNP\tKinship\tError", "f\t{}\t{}\t9\t{}\t0"),
        ("#IID1\tIID2\tNSNP\tKINSHIP", "{}\t{}\t9\t{}"),
    ],
)
def test_chains_of_relatives_are_families(tmp_path, header, row):
    pairs = [("a", "b", 0.25), ("c", "b", 0.06), ("d", "e", 0.04), ("f", "z", 0.5), ("z", "g", 0.5)]
    (path := tmp_path / "king").write_text("\n".join([header, *(row.format(*x) for x in pairs)]))

    def families(**options):
        return "".join(dnest.read_relatives(path, PEOPLE, quiet=True, **options)[:7])

    assert families() == "aaadefg"
    assert families(kinship=0.1) == "aacdefg"
    assert families(groups=[0, 1, 2, 2, *range(4, 20)]) == "aaaaefg"
    with pytest.raises(InputError, match="none of its people"):
        dnest.read_relatives(path, PEOPLE.str.upper())


def test_kinship_that_chains_everyone_is_cut_higher_or_refused(tmp_path, capsys):
    def chained(kinship):
        rows = (f"{a} {b} {kinship}" for a, b in pairwise(PEOPLE))
        (tmp_path / "king").write_text("\n".join(["ID1 ID2 Kinship", *rows]))
        return dnest.read_relatives(tmp_path / "king", PEOPLE)

    assert chained(0.05).is_unique
    assert "at least 0.0884" in capsys.readouterr().err
    with pytest.raises(InputError, match="chain 20 of the 20 people"):
        chained(0.1)
