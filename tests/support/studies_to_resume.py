"""Estimators whose fits can be counted, slowed and crashed from outside their process."""

import ctypes
import os
import time

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.datasets import make_regression

import dnest

X, y = make_regression(60, 4, noise=10, random_state=0)


class Logged(RegressorMixin, BaseEstimator):
    """Ridge regression that adds a byte to the file `log` for each fit."""

    def __init__(self, alpha=1.0, log=None, seconds=0.0, crash=None):
        self.alpha, self.log, self.seconds, self.crash = alpha, log, seconds, crash

    def fit(self, X, y):
        if self.crash == "segfault":
            ctypes.string_at(0)
        if self.crash == "exit":
            os._exit(3)
        if self.crash == "killed":
            os.kill(os.getpid(), 9)
        time.sleep(self.seconds)
        self.coef_ = np.linalg.solve(X.T @ X + self.alpha * np.eye(X.shape[1]), X.T @ y)
        if self.log:
            with open(self.log, "ab") as log:
                log.write(b".")
        return self

    def predict(self, X):
        return X @ self.coef_


class Hungry(Logged):
    def fit(self, X, y):
        held = np.ones(2**27)  # 1 GiB
        time.sleep(3)
        return super().fit(X * held[0], y)


class CrashingStep(TransformerMixin, BaseEstimator):
    def __init__(self, crash=False):
        self.crash = crash

    def fit(self, X, y=None):
        self.crashed_ = self.crash and ctypes.string_at(0)
        return self

    def transform(self, X):
        return X


def logged(log=None, seconds=0.0, candidates=6, **options):
    grid = {"alpha": np.geomspace(0.1, 100, candidates)}
    model = Logged(log=log and str(log), seconds=seconds)
    return dnest.NestedCV(model, grid, **{"outer": 3, "inner": 2} | options)


def fits(log):
    return log.stat().st_size if log.exists() else 0


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)
