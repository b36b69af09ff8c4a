"""Polars frames and Arrow tables give what the same pandas frame gives."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge

import dnest
from dnest.data.features import as_pandas

KINDS = [pl.from_pandas, lambda frame: pl.from_pandas(frame).to_arrow()]


def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(30, 2)), columns=["age", "dose"])
    return X, (X.dose + rng.normal(size=30) / 4).to_numpy()


def run(X, y, model, grid):
    cv = dnest.NestedCV(model, grid, outer=2, inner=2, importance=2)
    return cv.run(X, y, scheduler="sync")


@pytest.mark.parametrize("make", KINDS)
def test_names_reach_the_result_and_the_estimator(make):
    X, y = table()
    result, reference = (run(given, y, Ridge(), {"alpha": [1, 9]}) for given in (make(X), X))
    assert list(result.final_model.feature_names_in_) == ["age", "dose"]
    pd.testing.assert_frame_equal(result.features, reference.features)
    pd.testing.assert_frame_equal(result.importance, reference.importance)
    assert result.about["digests"] == reference.about["digests"]


@pytest.mark.parametrize("make", KINDS)
def test_a_preset_takes_mixed_columns(make):
    X, y = table()
    X["arm"] = pd.Categorical(np.where(y > 0, "b", "a"))
    X["site"] = np.where(X.age > 0, "east", None)
    X["day"] = pd.date_range("2024-01-01", periods=len(X))
    result, reference = (
        run(given, y, dnest.preset("ridge", given, "regression")[0], {"model__penalty": [0.01]})
        for given in (make(X), X)
    )
    pd.testing.assert_frame_equal(result.features, reference.features)
    pd.testing.assert_frame_equal(result.importance, reference.importance)


@pytest.mark.parametrize("write", ["write_ipc", "write_ipc_stream"])
def test_categories_in_the_files_of_polars(tmp_path, write):
    frame = pl.DataFrame({"stage": pl.Series(["II", None], dtype=pl.Enum(["III", "II"]))})
    getattr(frame, write)(tmp_path / "t.arrow")
    pd.testing.assert_frame_equal(dnest.read_table(tmp_path / "t.arrow"), frame.to_pandas())


def test_columns_keep_their_kinds_in_pandas():
    frame = pl.DataFrame(
        {
            "stage": pl.Series(["II", None], dtype=pl.Enum(["III", "II"])),
            "smokes": [True, None],
            "price": [decimal.Decimal("1.5"), None],
            "day": [datetime.date(2024, 1, 31), None],
        }
    )
    converted = as_pandas(frame)
    assert converted["stage"].dtype == pd.CategoricalDtype(["III", "II"], ordered=True)
    assert [dtype.kind for dtype in converted.dtypes[1:]] == ["f", "f", "M"]
    assert as_pandas(converted) is converted
