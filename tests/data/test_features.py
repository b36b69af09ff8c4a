"""Every kind of X answers the same questions, and a new kind is one class."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dnest
from dnest.data.features import Features, feature_names, features_of

X = np.random.default_rng(0).integers(1, 4, (12, 3)).astype(float)
KINDS = [np.array, pd.DataFrame, sparse.csc_array, sparse.coo_matrix, np.ndarray.tolist]


def dense(values):
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


@pytest.mark.parametrize("make", KINDS)
def test_rows_are_selected_in_the_type_that_was_given(make):
    given, rows = make(X), np.array([5, 0, 5])
    features = features_of(given)
    assert features.shape[0] == len(X)
    assert type(features.take(rows)) is type(given)
    np.testing.assert_array_equal(dense(features.take(rows)), X[rows])
    np.testing.assert_array_equal(dense(features.block(rows, np.array([2, 0]))), X[rows][:, [2, 0]])


@pytest.mark.parametrize("make", KINDS)
def test_the_digest_goes_by_values(make):
    def content(values):
        return [part.tobytes() for part in features_of(make(values)).to_digest(str)]

    assert content(X) == content(X.astype(int)) != content(X[::-1])


def test_columns_without_names_are_numbered():
    assert feature_names(features_of(X).names, 2) == ["x0", "x1"]
    assert feature_names(features_of(pd.DataFrame(X)).names, 3) == ["0", "1", "2"]


def test_a_shared_file_travels_as_its_name(tmp_path):
    frame = pd.DataFrame(np.tile(X, (500, 1)), columns=list("abc"))
    frame.to_parquet(path := tmp_path / "X.parquet")
    sent = pickle.dumps(features_of(dnest.SharedParquet(path, ["c", "a"])).for_workers())
    assert len(sent) < 1000
    pd.testing.assert_frame_equal(pickle.loads(sent), frame[["c", "a"]])


class Packed:
    """It can be neither indexed nor turned into an array."""

    def __init__(self, columns):
        self.columns, self.shape = columns, columns.T.shape


@features_of.register(Packed)
class PackedFeatures(Features):
    names = pd.Index(["a", "b", "c"])

    def take(self, rows):
        return Packed(self.values.columns[:, rows])

    def to_digest(self, spell):
        return [self.values.columns.T.astype(float)]


def test_a_new_kind_of_x_is_one_class():
    def run(unpack, given):
        model = make_pipeline(FunctionTransformer(unpack), Ridge())
        cv = dnest.NestedCV(model, {"ridge__alpha": [0.1, 10]}, outer=3, inner=2)
        return cv.run(given, X[:, 0] + np.arange(12), scheduler="sync")

    packed, plain = run(lambda X: X.columns.T, Packed(X.T.astype(np.int8))), run(None, X)
    assert packed.estimate == pytest.approx(plain.estimate)
    assert packed.about["digests"] == plain.about["digests"]
