"""Subject numbers and batches are known by their values, and measurements are left alone."""

import numpy as np
import pandas as pd
import pytest

from dnest.cli.columns.identifiers.recognition import find_identifiers

PEOPLE = 150


def panel(rng, visits=3):
    """`who` is each row's person. Sex and stature are theirs, and pressure varies about a mean."""
    who = np.repeat(np.arange(PEOPLE), visits)
    table = pd.DataFrame(
        {
            "sex": rng.integers(2, size=PEOPLE)[who],
            "stature": rng.normal(170, 9, PEOPLE).round(1)[who],
            "pressure": rng.normal(130, 15, PEOPLE)[who] + rng.normal(0, 7, len(who)),
            "exam": pd.Series(who).groupby(who).cumcount(),
            "y": rng.normal(size=len(who)),
        }
    )
    return table, who


def kinds(table, kept=(), **roles):
    found = find_identifiers(table, {"target": ["y"], **roles}, kept)
    return {name: one.kind for name, one in found.items()}


NUMBERINGS = {
    "seven digits": lambda rng: rng.choice(9_000_000, PEOPLE, replace=False) + 1_000_000,
    "serial": lambda rng: np.arange(PEOPLE) + 1,
    "by site": lambda rng: 1000 * (1 + np.arange(PEOPLE) // 50) + np.arange(PEOPLE) % 50.0,
    "with gaps": lambda rng: (
        np.cumsum(rng.integers(1, 9, PEOPLE)) + np.arange(PEOPLE) // 40 * 10**5
    ),
    "codes": lambda rng: np.array([f"K-{i:04}" for i in range(PEOPLE)]),
}


@pytest.mark.parametrize("numbering", NUMBERINGS)
@pytest.mark.parametrize("visits", ["three", "uneven", "many"])
def test_subjects_are_known_under_a_meaningless_name(numbering, visits, seed=0):
    rng = np.random.default_rng(seed)
    counts = {"three": 3, "uneven": rng.integers(1, 9, PEOPLE), "many": 25}[visits]
    table, who = panel(rng, counts)
    table["v7"] = NUMBERINGS[numbering](rng)[who]
    assert kinds(table) == {"v7": "subject"}
    assert kinds(table.sample(frac=1, random_state=0)) == {"v7": "subject"}
    assert kinds(table, kept=["v7"]) == {}


@pytest.mark.parametrize("numbering", NUMBERINGS)
def test_even_visits_suffice_without_other_columns(numbering, seed=0):
    rng = np.random.default_rng(seed)
    table, who = panel(rng)
    assert kinds(table[["y"]].assign(v7=NUMBERINGS[numbering](rng)[who])) == {"v7": "subject"}


N = 900
MEASUREMENTS = {
    "age": lambda rng: rng.integers(18, 90, N),
    "sorted age": lambda rng: np.sort(rng.integers(18, 90, N)),
    "years of a panel": lambda rng: np.repeat(np.arange(1961, 2021), 15),
    "days": lambda rng: np.repeat(pd.date_range("2020", periods=300).strftime("%Y%m%d"), 3).astype(
        int
    ),
    "postcodes": lambda rng: rng.choice(rng.integers(10_000, 99_999, 200), N),
    "sorted postcodes": lambda rng: np.sort(rng.choice(rng.integers(1000, 9999, 200), N)),
    "six-digit postcodes": lambda rng: rng.choice(rng.integers(110_000, 860_000, 200), N),
    "diagnoses": lambda rng: np.char.add("E", rng.integers(10, 99, N).astype(str)),
    "sums insured": lambda rng: rng.integers(200, 500, N) * 5000,
    "doses in triplicate": lambda rng: np.repeat(np.arange(1, 301) * 25, 3),
    "dose levels": lambda rng: np.tile(np.arange(1, 31), 30),
    "genotypes": lambda rng: rng.integers(3, size=N),
    "counts": lambda rng: rng.negative_binomial(1, 0.01, N),
}


@pytest.mark.parametrize("what", MEASUREMENTS)
def test_measurements_are_not_taken_for_subjects(what, seed=0):
    rng = np.random.default_rng(seed)
    values = np.asarray(MEASUREMENTS[what](rng))
    order = pd.factorize(values, sort=True)[0]
    table = pd.DataFrame({"v7": values, "band": order // 10, "root": np.sqrt(order)})
    table["follows"] = order / order.std() + rng.normal(size=N)
    table["looked_up"] = rng.normal(size=N)[order]  # as a postcode's density is
    assert kinds(table.assign(y=rng.normal(size=N))) == {}


def test_a_name_says_whether_such_values_are_subjects_or_sets_of_them():
    table, who = panel(np.random.default_rng(0))
    assert kinds(table.assign(rand_id=who)) == {"rand_id": "subject"}
    assert kinds(table.assign(litter=who)) == {"litter": "cluster"}


def test_a_property_of_the_subjects_is_no_second_id(seed=0):
    rng = np.random.default_rng(seed)
    table, who = panel(rng)
    table = table.assign(v6=rng.integers(1e6, 9e6, PEOPLE)[who], v7=who + 1)
    assert kinds(table) == {"v7": "subject"}
    assert kinds(table, groups=["v7"]) == {}


def test_subjects_that_only_a_measurement_shows_are_a_doubt(seed=0):
    rng = np.random.default_rng(seed)
    table, who = panel(rng)
    assert kinds(table.assign(v7=rng.lognormal(12, 1, PEOPLE).round()[who])) == {"v7": "possible"}


def test_batches_are_known_by_name_or_by_their_runs(seed=0):
    rng = np.random.default_rng(seed)
    rows = np.arange(500)
    table = pd.DataFrame({"y": rng.normal(size=500), "batch_size": rng.integers(1, 9, 500)})
    named = table.assign(batch=rng.integers(1, 5, 500), PCR_plate=rng.choice(list("abc"), 500))
    assert kinds(named) == {"batch": "batch", "PCR_plate": "batch"}
    assert kinds(table.assign(v7=rows // 96 + 1)) == {"v7": "batch"}
    runs = table.assign(v7=rows // 12 + 1)
    assert kinds(runs[:240]) == {}
    shifted = rng.normal(size=(42, 12))[rows // 12] + rng.normal(0, 0.3, size=(500, 12))
    assert set(kinds(runs.join(pd.DataFrame(shifted).add_prefix("g")))) == {"v7"}
