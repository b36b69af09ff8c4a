"""Estimators that record, fail, stall or vandalise on purpose."""

import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from threadpoolctl import threadpool_info

CALLS = []


def record(name, X, **given):
    CALLS.append(SimpleNamespace(name=name, X=X, **given))


class Constant(RegressorMixin, BaseEstimator):
    def __init__(self, level=0.0):
        self.level = level

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return np.full(np.shape(X)[0], self.level)


class RecordingRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, name="last", level=0.0):
        self.name = name
        self.level = level

    def fit(self, X, y, sample_weight=None, offset=None):
        record(self.name, X, y=y, sample_weight=sample_weight, offset=offset)
        self.fitted_ = True
        return self

    def predict(self, X):
        return np.full(np.shape(X)[0], self.level)


class RecordingClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, name="last", level=0.0):
        self.name = name
        self.level = level

    def fit(self, X, y, sample_weight=None):
        record(self.name, X, y=y, sample_weight=sample_weight)
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


class RecordingStep(TransformerMixin, BaseEstimator):
    def __init__(self, name="step", level=0.0):
        self.name = name
        self.level = level

    def fit(self, X, y=None, sample_weight=None, offset=None):
        record(self.name, X, y=y, sample_weight=sample_weight, offset=offset)
        self.fitted_ = True
        return self

    def transform(self, X):
        return X


class GroupedStep(RecordingStep):
    def fit(self, X, y=None, groups=None):
        record(self.name, X, groups=groups)
        self.fitted_ = True
        return self


class Vandal(TransformerMixin, BaseEstimator):
    """Hands on a faithful copy, and wrecks what it was given."""

    def fit(self, X, y=None):
        self.fitted_ = True
        return self

    def transform(self, X):
        kept = X.copy()
        X[:] = 0
        return kept


class Awkward(Exception):
    """Does not survive pickling."""

    def __init__(self, what, why):
        super().__init__(f"{what} {why}")
        self.lock = threading.Lock()


class Faulty(Constant):
    """Has its fault when fitted on at least `from_rows` rows."""

    def __init__(self, fault=None, level=0.0, from_rows=0):
        self.fault = fault
        self.level = level
        self.from_rows = from_rows

    def fit(self, X, y):
        self.fault_ = self.fault if len(X) >= self.from_rows else None
        match self.fault_:
            case "error":
                raise ValueError("broken on purpose")
            case "awkward":
                raise Awkward("broken", "on purpose")
            case "memory":
                raise MemoryError("out of memory on purpose")
            case "disk":
                raise OSError(28, "No space left on purpose")
            case "bad_alloc":
                raise RuntimeError("std::bad_alloc on purpose")
            case "hidden memory":
                try:
                    raise MemoryError
                except MemoryError:
                    raise RuntimeError("gave up on purpose")  # noqa: B904
        return self

    def predict(self, X):
        if self.fault_ == "memory in predict":
            raise MemoryError("out of memory on purpose")
        return super().predict(X) * (np.nan if self.fault_ == "nan" else 1)


class Unpicklable(Constant):
    def __init__(self, level=0.0, seconds=0.0):
        self.level = level
        self.seconds = seconds

    def fit(self, X, y):
        time.sleep(self.seconds)
        self.lock_ = threading.Lock()
        return self


class ThreadCounter(Constant):
    """Predicts the most threads that it could have used."""

    def __init__(self, level=0.0, n_jobs=None):
        self.level = level
        self.n_jobs = n_jobs

    def fit(self, X, y):
        pools = [pool["num_threads"] for pool in threadpool_info()]
        self.threads_ = max([*pools, self.n_jobs if self.n_jobs and self.n_jobs > 0 else 99])
        return self

    def predict(self, X):
        return np.full(len(X), float(self.threads_))


class Staller(Constant):
    """Leaves a file named after its process, and then takes far too long."""

    def __init__(self, folder=None, level=0.0):
        self.folder = folder
        self.level = level

    def fit(self, X, y):
        Path(self.folder, str(os.getpid())).touch()
        time.sleep(600)
