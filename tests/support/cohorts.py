"""Simulated cohorts as PLINK 1 sets, with linkage, populations, relatives and missing calls.

Haplotypes are made as bits, four people to a byte, a few megabytes at a time, so a file of any
size is written in constant memory.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

MAGIC = b"\x6c\x1b\x01"
LOW_BITS = np.uint8(0b01010101)
COUNT_OF_CODE = np.array([2, np.nan, 1, 0])
SPACING = 5000  # base pairs between markers, on average
LINKED = 20  # markers in a block of linkage
LEVELS = 32  # allele frequencies are multiples of 1 / LEVELS
ALLELES = np.array([["A", "C"], ["A", "G"], ["C", "T"], ["G", "T"], ["C", "A"], ["T", "G"]])


@dataclass
class Cohort:
    """The files, and what was put into them."""

    beds: list  # one .bed for each chromosome, or one in all
    phenotypes: Path  # FID IID trait status; status is 1 for a control and 2 for a case
    covariates: Path  # FID IID age sex PC1 PC2
    kinship: Path  # KING's .kin0
    people: pd.DataFrame  # the columns of both tables, with population, family and genetic_value
    markers: pd.DataFrame  # id, chromosome, position, effect_allele, other_allele, true effect

    def counts(self):
        """People by markers: copies of the effect allele, NaN for a missing call. If it fits."""
        packed = np.concatenate([np.fromfile(bed, np.uint8, offset=3) for bed in self.beds])
        return decode(packed.reshape(len(self.markers), -1), len(self.people)).T


def decode(packed, n_people):
    """Markers by people."""
    codes = packed[:, :, None] >> np.array([0, 2, 4, 6], np.uint8) & 3
    return COUNT_OF_CODE[codes.reshape(len(packed), 4 * packed.shape[1])[:, :n_people]]


def encode(counts):
    """The bytes of a .bed after its first three, from people by markers."""
    codes = np.select([counts == 2, counts == 1, counts == 0], [0, 2, 3], 1).T.astype(np.uint8)
    codes = np.pad(codes, [(0, 0), (0, -len(counts) % 4)]).reshape(len(codes), -1, 4)
    return np.bitwise_or.reduce(codes << np.array([0, 2, 4, 6], np.uint8), axis=2)


def simulate(
    folder,
    n_people=200,
    n_markers=400,
    *,
    chromosomes=2,
    one_file=False,
    n_causal=20,
    heritability=0.5,
    covariate_share=0.15,
    prevalence=0.3,
    missing=0.01,
    populations=2,
    relatives=0.1,
    seed=0,
):
    """Write a cohort into `folder`.

    `heritability` and `covariate_share` are shares of the trait's variance; with both at zero it
    is pure noise. The cases are the people with the highest trait. `relatives` is the share of
    people who are the child of another.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    source = _Haplotypes(rng, n_people, populations, relatives, missing)
    markers = _markers(rng, n_markers, chromosomes, n_causal)
    people = source.people()
    sets = [("cohort", markers)]
    if not one_file:
        sets = [(f"chr{name}", part) for name, part in markers.groupby("chromosome")]
    genetic = np.zeros(n_people)
    for name, part in sets:
        genetic += _write_set(folder / name, part, people, source)
    _add_traits(rng, people, genetic, heritability, covariate_share, prevalence)
    markers["effect"] *= np.sqrt(heritability) / (genetic.std() or 1.0)

    beds = [folder / f"{name}.bed" for name, _ in sets]
    files = [folder / name for name in ("pheno.txt", "covar.txt", "king.kin0")]
    tables = [
        people[["FID", "IID", "trait", "status"]],
        people[["FID", "IID", "age", "sex", "PC1", "PC2"]],
        _kinship(people),
    ]
    for file, table in zip(files, tables, strict=True):
        table.to_csv(file, sep="\t", index=False)
    return Cohort(beds, *files, people, markers)


class _Haplotypes:
    """Draws markers. Random bits are slices of a pool, which is far quicker than new draws."""

    def __init__(self, rng, n_people, populations, relatives, missing):
        self.rng, self.n_people = rng, n_people
        self.width = -(-n_people // 4)
        self.children = int(relatives * self.width)  # in bytes, as are the populations' edges
        self.edges = np.linspace(0, self.width - self.children, populations + 1).astype(int)
        length = 16 * self.width + 4096
        chances = np.arange(LEVELS + 1) / LEVELS
        self.pool = np.array([np.packbits(rng.random(8 * length) < p) for p in chances])
        self.gaps = np.packbits(rng.random((1, 64 * length)) < missing, axis=1) & LOW_BITS

    def people(self):
        founders = np.repeat(np.arange(len(self.edges) - 1), 4 * np.diff(self.edges))
        parent = np.r_[np.arange(len(founders)), np.arange(4 * self.children)][: self.n_people]
        ids = [f"id{row}" for row in range(self.n_people)]
        columns = {"FID": ids, "IID": ids, "population": founders[parent], "family": parent}
        return pd.DataFrame(columns | {"sex": self.rng.integers(1, 3, self.n_people)})

    def draw(self, n_markers):
        """Packed calls, complete and with gaps."""
        rng, n_blocks = self.rng, -(-n_markers // LINKED)
        levels = rng.integers(3, LEVELS - 2, n_blocks)
        drift = rng.integers(-2, 3, (len(self.edges) - 1, n_blocks))
        bits = np.empty((n_blocks, LINKED, self.width), np.uint8)
        for at in range(LINKED):
            own = levels + rng.integers(-2, 3, n_blocks)
            by_population = np.clip(own + drift, 1, LEVELS - 1)
            widths = np.diff(np.r_[self.edges[:-1], self.width])
            fresh = [self._bits(self.pool, *p) for p in zip(by_population, widths, strict=True)]
            bits[:, at] = np.hstack(fresh)
            if at:  # most haplotypes carry on with the allele of the marker before
                same = self._bits(self.pool, rng.integers(22, LEVELS, n_blocks), self.width)
                bits[:, at] = bits[:, at - 1] & same | bits[:, at] & ~same
        bits = bits.reshape(-1, self.width)[:n_markers]
        children = bits[:, self.width - self.children :]
        children[:] = children & ~LOW_BITS | bits[:, : self.children] & LOW_BITS
        first, second = bits & LOW_BITS, bits >> 1 & LOW_BITS
        complete = (first | second) * np.uint8(2) | first & second
        gaps = self._bits(self.gaps, np.zeros(n_markers, int), self.width)
        called = complete & ~(gaps * np.uint8(2)) | gaps
        called[:, -1] &= 0xFF >> 2 * (-self.n_people % 4)
        return complete, called

    def _bits(self, pool, rows, width):
        windows = sliding_window_view(pool, width, axis=1)
        return windows[rows, self.rng.integers(windows.shape[1], size=len(rows))]


def _markers(rng, n_markers, chromosomes, n_causal):
    chromosome = np.arange(n_markers) * chromosomes // n_markers + 1
    steps = pd.Series(rng.integers(1, 2 * SPACING, n_markers))
    alleles = ALLELES[rng.integers(len(ALLELES), size=n_markers)]
    effect = np.zeros(n_markers)
    causal = rng.choice(n_markers, min(n_causal, n_markers), replace=False)
    effect[causal] = rng.normal(size=len(causal))
    return pd.DataFrame(
        {
            "id": [f"rs{number + 1}" for number in range(n_markers)],
            "chromosome": chromosome,
            "position": steps.groupby(chromosome).cumsum(),
            "effect_allele": alleles[:, 0],
            "other_allele": alleles[:, 1],
            "effect": effect,
        }
    )


def _write_set(stem, markers, people, source):
    """Write the .bed, .bim and .fam, and return these markers' part of the genetic values."""
    plain = {"sep": "\t", "header": False, "index": False}
    bim = ["chromosome", "id", "cm", "position", "effect_allele", "other_allele"]
    markers.assign(cm=0)[bim].to_csv(stem.with_suffix(".bim"), **plain)
    fam = people[["FID", "IID"]].assign(father=0, mother=0, sex=people["sex"], trait=-9)
    fam.to_csv(stem.with_suffix(".fam"), **plain)
    genetic = np.zeros(len(people))
    step = LINKED * max(1, 4_000_000 // (LINKED * source.width))
    with stem.with_suffix(".bed").open("wb") as bed:
        bed.write(MAGIC)
        for start in range(0, len(markers), step):
            effects = markers["effect"].to_numpy()[start : start + step]
            complete, called = source.draw(len(effects))
            bed.write(called.tobytes())
            genetic += effects[effects != 0] @ decode(complete[effects != 0], len(people))
    return genetic


def _add_traits(rng, people, genetic, heritability, covariate_share, prevalence):
    def scaled(values, share):
        return (values - values.mean()) / (values.std() or 1.0) * np.sqrt(share)

    n = len(people)
    people["age"] = rng.integers(40, 70, n)
    people["PC1"] = (people["population"] + rng.normal(0, 0.05, n)).round(5)
    people["PC2"] = rng.normal(0, 0.05, n).round(5)
    people["genetic_value"] = scaled(genetic, heritability)
    fixed = people["age"] / 10 + people["sex"] + people["population"]
    noise = rng.normal(0, np.sqrt(1 - heritability - covariate_share), n)
    people["trait"] = (people["genetic_value"] + scaled(fixed, covariate_share) + noise).round(6)
    people["status"] = 1 + (people["trait"] > people["trait"].quantile(1 - prevalence))


def _kinship(people):
    children = people[people["family"] != people.index]
    parents = people["IID"].to_numpy()[children["family"]]
    pairs = {"#FID1": parents, "IID1": parents, "FID2": children["FID"], "IID2": children["IID"]}
    return pd.DataFrame(pairs).assign(NSNP=1000, HETHET=0.15, IBS0=0.0, KINSHIP=0.25)
