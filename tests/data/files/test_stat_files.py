"""Stata, SPSS and SAS files, and the older and streamed forms of Arrow."""

import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyreadstat
import pytest

import dnest
from dnest.data.files import ReadOptions, read_table

SEX = {1: "male", 2: "female", 9: "refused"}


def read(path, **options):
    return dnest.read_table(path, quiet=True, **options)


@pytest.mark.parametrize(
    ("ending", "write"),
    [
        ("dta", pyreadstat.write_dta),
        ("sav", pyreadstat.write_sav),
        ("zsav", lambda frame, path: pyreadstat.write_sav(frame, path, compress=True)),
        ("por", pyreadstat.write_por),
        ("sas7bdat", pyreadstat.write_sas7bdat),
        ("xpt", pyreadstat.write_xport),
    ],
)
def test_each_format_gives_what_csv_gives(tmp_path, ending, write):
    days = pd.to_datetime(["1959-03-01", None, "2024-02-29"])
    frame = pd.DataFrame({"N": [1, 2, 3], "X": [0.5, None, -2], "ARM": ["a", "", "b"]})
    frame = frame.assign(DAY=days.date, AT=days + pd.Timedelta("4h"))
    write(frame, tmp_path / f"t.{ending}")
    frame.to_csv(tmp_path / "t.csv", index=False)
    pd.testing.assert_frame_equal(read(tmp_path / f"t.{ending}"), read(tmp_path / "t.csv"))
    (tmp_path / f"t.{ending}").write_text("a,b\n1,2\n")
    with pytest.raises(dnest.InputError, match=f"t.{ending}: it cannot be read as"):
        read(tmp_path / f"t.{ending}")


@pytest.fixture
def survey(tmp_path):
    frame = pd.DataFrame({"sex": [2, 1, 9, 2], "age": [41, 90, 998, 55], "job": [1, 2, 3, 3]})
    labels = {"sex": SEX, "age": {90: "90 or older"}, "job": {1: "Other", 2: "other", 3: "nurse"}}
    absent = {"sex": [9], "age": [{"lo": 997, "hi": 999}]}
    pyreadstat.write_sav(
        frame, tmp_path / "t.sav", variable_value_labels=labels, missing_ranges=absent
    )
    return tmp_path / "t.sav"


def test_value_labels_and_user_defined_missing_values(survey):
    frame = read(survey)
    expected = pd.Categorical(["female", "male", None, "female"], ["male", "female"])
    pd.testing.assert_series_equal(frame["sex"], pd.Series(expected, name="sex"))
    np.testing.assert_array_equal(frame["age"], [41, 90, np.nan, 55])
    assert list(frame["job"]) == ["Other (1)", "other (2)", "nurse", "nurse"]
    assert "90 for '90 or older' in 'age'" in " ".join(read_table(survey).notes)


def test_options_on_labelled_values(survey):
    frame = read(survey, codes="sex", text="age", missing=["nurse", 41])
    np.testing.assert_array_equal(frame["sex"], [2, 1, np.nan, 2])
    assert list(frame["age"].dropna()) == ["90 or older", "55"]
    assert frame["job"].isna().tolist() == [False, False, True, True]


def test_extended_missing_values_of_stata(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"sex": [1, "a", 2], "x": [1.5, 2.5, "z"]}),
        tmp_path / "t.dta",
        missing_user_values={"sex": ["a"], "x": ["z"]},
        variable_value_labels={"sex": SEX | {"a": "not asked"}, "x": {"z": "lost"}},
    )
    frame = read(tmp_path / "t.dta")
    assert frame["sex"].cat.codes.tolist() == [0, -1, 1]
    np.testing.assert_array_equal(frame["x"], [1.5, 2.5, np.nan])


def test_statas_periods_are_their_first_days(tmp_path):
    starts = pd.to_datetime(["1958-01-01", "2021-07-02"])
    frame = pd.DataFrame(dict.fromkeys(["tw", "tm", "tq", "th", "td", "tc"], starts))
    frame.to_stata(tmp_path / "t.dta", convert_dates={c: c for c in frame}, write_index=False)
    expected = pd.read_stata(tmp_path / "t.dta").astype("datetime64[us]")
    pd.testing.assert_frame_equal(read(tmp_path / "t.dta"), expected)


@pytest.mark.parametrize(
    ("name", "write", "form"),
    [
        ("t.dta", pyreadstat.write_dta, "%tdDD/NN/CCYY"),
        ("t.xpt", pyreadstat.write_xport, "DDMMYYP10."),
    ],
)
def test_a_date_in_any_display_format(tmp_path, name, write, form):
    write(pd.DataFrame({"d": [366.0, -1.0]}), tmp_path / name, variable_format={"d": form})
    assert list(read(tmp_path / name)["d"]) == list(pd.to_datetime(["1961-01-01", "1959-12-31"]))


def test_sas_labels_come_from_the_catalog_beside_the_file(tmp_path, monkeypatch):
    path = tmp_path / "t.sas7bdat"
    pyreadstat.write_sas7bdat(pd.DataFrame({"sex": [2, 1]}), path, variable_format={"sex": "SEXF"})
    assert list(read(path)["sex"]) == [2, 1]
    (tmp_path / "formats.sas7bcat").touch()  # only SAS can write one
    catalog = SimpleNamespace(value_labels={"SEXF": SEX})
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *given: (None, catalog))
    assert list(read(path)["sex"]) == ["female", "male"]


def test_without_the_extra(survey, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(dnest.InputError, match=r"SPSS files need pyreadstat.*\.\[stat-files\]"):
        read_table(survey, ReadOptions())


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_feather_1_and_arrow_streams(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5], "arm": pd.Categorical(["b", "a"], ["b", "a"])})
    pyarrow.feather.write_feather(frame, tmp_path / "t.feather", version=1)
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(tmp_path / "t.arrow", table.schema) as stream:
        stream.write_table(table, max_chunksize=1)
    for name in ("t.feather", "t.arrow"):
        pd.testing.assert_frame_equal(read(tmp_path / name), frame)
