"""Which classifier should diagnose breast masses, and how well does choosing one predict?

The data are the Wisconsin diagnostic measurements (Wolberg, Street and Mangasarian, 1995) that
come with scikit-learn. The choice between two model families is made inside each outer fold.
"""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import dnest

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
pipeline = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])
grids = [
    {"model": [LogisticRegression(max_iter=1000)], "model__C": np.logspace(-2, 2, 9)},
    {"model": [SVC()], "model__C": [1, 10, 100], "model__gamma": [0.001, 0.01, 0.1]},
]
print(dnest.NestedCV(pipeline, grids, scoring=["roc_auc", "accuracy"]).run(X, y))
