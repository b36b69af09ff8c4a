"""Small studies, and comparing what they give."""

import pandas as pd

import dnest
from dnest.results.finished import TABLES
from dnest.results.tagged_json import to_json


def small(estimator, grid=({},), **options):
    return dnest.NestedCV(estimator, grid, **{"outer": 3, "inner": 2} | options)


def assert_same(one, other, *, exact=True, same_features=True):
    tolerance = {"check_exact": True} if exact else {"rtol": 1e-8}
    for table in TABLES if same_features else set(TABLES) - {"profile"}:
        left, right = (_comparable(getattr(result, table)) for result in (one, other))
        pd.testing.assert_frame_equal(left, right, obj=table, **tolerance)


def _comparable(table):
    """Times differ from run to run, tracebacks with the scheduler, and objects are not equal."""
    table = table.drop(columns=["seconds", "traceback"], errors="ignore")
    return table.assign(params=table.params.map(to_json)) if "params" in table else table
