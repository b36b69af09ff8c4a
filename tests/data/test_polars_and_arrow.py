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
