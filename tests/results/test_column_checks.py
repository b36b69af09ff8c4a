import numpy as np
import pandas as pd
import pytest

import dnest
from dnest.data.profile import profile_of
from dnest.results.new_data.column_checks import check_columns


def patients(n, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(30, 76, n),
            "kg": rng.normal(75, 10, n),
            "crp": rng.lognormal(1, 1, n),
            "z": rng.normal(size=n),
            "dose": rng.exponential(50, n) * (rng.random(n) < 0.3),
            "percent": rng.uniform(0, 100, n),
            "Year": rng.integers(2019, 2021, n),
            "day": np.arange(n),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(n), "D"),
            "rare": np.where(rng.random(n) < 0.2, 1.5, np.nan),
            "ward": rng.choice(["east", "west"], n),
            "note": [f"{seed}-{i}" for i in range(n)],
        }
    )


OLD, NEW = patients(300, 0), patients(60, 1)
PROFILE = profile_of(OLD)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", NEW.age * 365),
        ("age", NEW.age * 12),
        ("age", -NEW.age),
        ("age", np.nan),
        ("kg", NEW.kg * 2.2),
        ("kg", NEW.kg / 2.2),
        ("kg", 0),
        ("crp", NEW.crp * 100),
        ("z", NEW.z * 15),
        ("dose", NEW.dose * 1000),
        ("percent", NEW.percent / 100),
        ("Year", NEW.Year - 2000),
        ("seen", pd.NaT),
        ("ward", NEW.ward.str[0]),
        ("ward", None),
    ],
)
def test_a_broken_column_is_refused_by_name(name, values):
    new = NEW.assign(**{name: values}).iloc[:, ::-1]
    with pytest.raises(dnest.InputError, match=rf"accept_columns=\['{name}'\]"):
        check_columns(PROFILE, new, ())
    check_columns(PROFILE, new, [name])


@pytest.mark.parametrize(
    "new",
    [
        NEW.assign(Year=2021, day=NEW.day * 6 + 300, seen=NEW.seen + pd.Timedelta(days=4000)),
        NEW.assign(Year=2035),
        NEW.assign(age=NEW.age // 2 + 62, crp=NEW.crp * 4, kg=NEW.kg + 25, z=NEW.z + 2),
        NEW.assign(age=NEW.age.mask(NEW.index < 3, 455), crp=NEW.crp.mask(NEW.index < 3, 1e5)),
        NEW.assign(rare=np.nan, dose=0),
        NEW[:1].assign(age=np.nan, ward="north"),
        OLD[:10],
    ],
)
def test_other_times_and_cohorts_pass(new):
    check_columns(PROFILE, new, ())


def test_one_row_is_refused_only_if_it_is_absurd():
    with pytest.raises(dnest.InputError, match="'age'"):
        check_columns(PROFILE, NEW[:1].assign(age=20_000), ())
    with pytest.raises(dnest.InputError, match="no feature"):
        check_columns(PROFILE, NEW, ["ages"])


def test_rare_genotypes_pass_and_uncalled_markers_do_not():
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, rng.beta(0.3, 0.3, 3000), (80, 3000)).astype(float)
    calls[rng.random(calls.shape) < 0.05] = np.nan
    profile = profile_of(calls[:50])
    for n in (1, 3, 6, 30):
        check_columns(profile, calls[-n:], ())
    calls[:, 300:] = np.nan
    with pytest.raises(dnest.InputError, match="more columns"):
        check_columns(profile, calls[-1:], ())
