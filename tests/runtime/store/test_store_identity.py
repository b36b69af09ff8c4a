"""A stored result is reused for the same work, and for nothing else."""

import os
import subprocess
import sys
import types

import numpy as np
import pandas as pd
import pytest
import sklearn
from outcomes import assert_same, small
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from studies_to_resume import X, y

import dnest
from dnest.data.digest import digest_of_data

ROWS = np.arange(len(y))
BASE = {"estimator": Ridge(), "param_grid": {"alpha": [1, 2]}, "outer": 3, "inner": 2}
BASE["scoring"] = make_scorer(mean_pinball_loss, alpha=0.3, greater_is_better=False)


def run(store, **changes):
    data = {"X": X, "y": y} | {k: changes.pop(k) for k in list(changes) if k in PER_ROW}
    return dnest.NestedCV(**BASE | changes).run(**data, store=store, scheduler="sync")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


PER_ROW = ("X", "y", "sample_weight", "groups")


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"X": X + (ROWS == 7)[:, None] * 1e-12}, "X"),
        ({"y": y[::-1]}, "y"),
        ({"sample_weight": 1 + ROWS % 2}, "sample_weight"),
        ({"groups": ROWS // 2}, "groups"),
        ({"outer": 4}, "the outer splits"),
        ({"inner": 3}, "the inner splits"),
        ({"seed": 1}, "seed"),
        ({"param_grid": {"alpha": [1, 3]}}, "param_grid"),
        ({"estimator": Ridge(fit_intercept=False)}, "the estimator"),
        (
            {"scoring": make_scorer(mean_pinball_loss, alpha=0.4, greater_is_better=False)},
            "scoring",
        ),
        ({"rule": dnest.OneSE({"alpha": "high"})}, "rule"),
        ({"pooling": "folds"}, "pooling"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_work_is_refused_by_name_and_nothing_changes(changes, named, tmp_path):
    run(tmp_path)
    before = snapshot(tmp_path)
    with pytest.raises(dnest.StoreError, match=rf"differs: (.*; )?{named}[;.]"):
        run(tmp_path, **changes)
    assert snapshot(tmp_path) == before


def test_another_version_of_a_library_is_refused(tmp_path, monkeypatch):
    run(tmp_path)
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    with pytest.raises(dnest.StoreError, match=r"version of scikit-learn \(.* then, 99.0 now"):
        run(tmp_path)


SOURCE = '''
import functools
from sklearn.linear_model import Ridge
import helpers

FACTOR = 2
SETTINGS = {"shift": 1}
CALLS = []

@functools.cache
def cached():
    return 5

def scaled(values, by=3):
    shift = SETTINGS["shift"] + cached() + helpers.offset() + ("a" in {"a", "b", "c"})
    return values * FACTOR * by + shift

class Base(Ridge):
    power = 7
    count = 0

    @property
    def extra(self):
        return 11

    def fit(self, X, y):
        CALLS.append(1)
        type(self).count += 1
        return super().fit(X, y)

class Model(Base):
    def predict(self, X):
        """Documented."""
        return scaled(super().predict(X)) + self.power + self.extra + sum(i * 13 for i in [1])
'''
HELPERS = "def offset():\n    return 17\n"


def defined(monkeypatch, old="", new=""):
    for name, source in (("helpers", HELPERS), ("users_module", SOURCE)):
        monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
        exec(source.replace(old, new) if old else source, vars(module))
    return module.Model()


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("+ self.power", "- self.power", "Model.predict"),
        ("13", "14", "Model.predict"),
        ("FACTOR = 2", "FACTOR = 4", "scaled"),
        ('"shift": 1', '"shift": 2', "scaled"),
        ("by=3", "by=4", "scaled"),
        ("return 5", "return 6", "cached"),
        ("power = 7", "power = 8", "Base"),
        ("return 11", "return 12", "Base.extra"),
        ("return 17", "return 18", "offset"),
    ],
)
def test_edited_code_is_refused_by_name(old, new, named, tmp_path, monkeypatch):
    run(tmp_path, estimator=defined(monkeypatch))
    with pytest.raises(dnest.StoreError, match=f"the code of {named}[;.]"):
        run(tmp_path, estimator=defined(monkeypatch, old, new))


def test_comments_and_docstrings_are_no_edit(tmp_path, monkeypatch):
    first = run(tmp_path, estimator=defined(monkeypatch))
    reworded = defined(monkeypatch, '"""Documented."""', '"""Reworded."""\n\n        # A comment.')
    assert_same(first, run(tmp_path, estimator=reworded))
    assert sys.modules["users_module"].CALLS == []


def test_a_script_resumes_in_another_process(tmp_path):
    (tmp_path / "helpers.py").write_text(HELPERS)
    (tmp_path / "study.py").write_text(
        SOURCE + "import dnest, studies_to_resume as s\n"
        "loss = dnest.Loss(lambda y, p: abs(y - p))\n"
        "cv = dnest.NestedCV(Model(), {'alpha': [1, 2]}, outer=2, inner=2, scoring=loss)\n"
        "cv.run(s.X, s.y, store='store', scheduler='sync')\nprint(len(CALLS))\n"
    )
    outputs = [
        subprocess.check_output(
            [sys.executable, "study.py"], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    ]
    assert list(map(int, outputs)) == [15, 0]


def test_the_digest_follows_content_not_layout():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": ["u", "v"], "c": pd.Categorical(["p", "q"])})
    assert digest_of_data(X) == digest_of_data(np.asfortranarray(X))
    assert digest_of_data(frame) == digest_of_data(pd.concat([frame[[c]] for c in frame], axis=1))
    variants = [
        frame,
        frame.rename(columns={"a": "z"}),
        frame.assign(a=[1, 2]),
        frame.assign(b=["u", "w"]),
        frame.assign(c=frame.c.cat.reorder_categories(["q", "p"])),
        frame[["b", "a", "c"]],
        X,
        X.reshape(-1, 8),
        sparse.csr_array(X),
        sparse.csr_array(-X),
    ]
    assert len(set(map(digest_of_data, variants))) == len(variants)


def lengths(cells):
    return np.array([[len(getattr(cell, "values", cell))] for cell in cells[:, 0]])


class Signal:
    def __init__(self, values):
        self.values = values


def test_compare_reads_the_objects_in_cells():
    def on(make, middle):
        cells = np.empty((len(y), 1), dtype=object)
        for row in ROWS:
            cells[row, 0] = make(np.where(np.arange(1500 + row) == 700, middle, 0))
        model = make_pipeline(FunctionTransformer(lengths), Ridge())
        return small(model, final=False).run(cells, y, scheduler="sync")

    assert dnest.compare(on(Signal, 1), on(Signal, 1)).difference[0] == 0
    with pytest.raises(dnest.InputError, match="differ, in X"):
        dnest.compare(on(np.asarray, 1), on(np.asarray, 2))


def test_compare_knows_a_scorer_under_the_digest_of_another_release(tmp_path):
    early, other = run(tmp_path), run(None, estimator=Ridge(fit_intercept=False))
    (name,) = early.about["scoring"]
    loaded = dnest.load(tmp_path)
    loaded.about["scoring"][name] = {"digest": "of another release"}
    assert dnest.compare(loaded, other).difference[0] == pytest.approx(
        early.estimate - other.estimate
    )
    scorer = make_scorer(mean_pinball_loss, alpha=0.4, greater_is_better=False)
    with pytest.raises(dnest.InputError, match="to different metrics"):
        dnest.compare(loaded, run(None, scoring=scorer))
