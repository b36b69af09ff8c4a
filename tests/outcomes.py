"""Small studies, and comparing what they give."""

import pandas as pd

import dnest


def small(estimator, grid=({},), **options):
    return dnest.NestedCV(estimator, grid, **{"outer": 3, "inner": 2} | options)


def assert_same(one, other, *, exact=True):
    tolerance = {"check_exact": True} if exact else {"rtol": 1e-8}
    for table in ("metrics", "folds", "inner", "predictions"):
        left, right = (
            getattr(result, table).drop(columns=["seconds", "params"], errors="ignore")
            for result in (one, other)
        )
        pd.testing.assert_frame_equal(left, right, **tolerance)
