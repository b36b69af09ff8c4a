"""No worker answers with another version of the user's module than the driver has."""

import importlib
import sys
import uuid

import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dnest

X, y = load_diabetes(return_X_y=True)
SOURCE = """
import os
PROCESS, WIDTH = os.getpid(), {"columns": 10}
def first(X):
    return X[:, : WIDTH["columns"]] if PROCESS else None
"""


class Module:
    def __init__(self, folder, source):
        self.file = folder / f"steps_{uuid.uuid4().hex}.py"
        self.file.write_text(source)
        importlib.invalidate_caches()
        self.module = importlib.import_module(self.file.stem)

    def edit(self, old, new):
        self.file.write_text(self.file.read_text().replace(old, new))

    def plan(self):
        model = make_pipeline(FunctionTransformer(self.module.first), Ridge())
        return dnest.NestedCV(model, {"ridge__alpha": [0.1, 1]}, outer=2, inner=2).plan(X, y)


@pytest.fixture
def folder(tmp_path, monkeypatch, client):
    monkeypatch.syspath_prepend(tmp_path)
    client.run(lambda: sys.path.append(str(tmp_path)))
    yield tmp_path
    for file in tmp_path.glob("*.py"):
        del sys.modules[file.stem]


@pytest.mark.parametrize("edit", [("10}", "1}"), ("X[:, : W", "X[:, 3 : W")])
def test_workers_from_before_a_reload_are_refused(folder, client, edit):
    steps = Module(folder, SOURCE)
    # Although PROCESS differs on the worker.
    before = steps.plan().run(scheduler=client).estimate
    steps.edit(*edit)
    importlib.reload(steps.module)
    with pytest.raises(dnest.WorkerError, match=f"your module {steps.file.stem}"):
        steps.plan().run(scheduler=client, store=folder / "run")
    with pytest.raises(dnest.WorkerError, match="your module"):
        client.compute(steps.plan()).result()
    after = steps.plan().run(scheduler="sync", store=folder / "run").estimate
    assert after == steps.plan().run(scheduler="sync").estimate != before


def test_an_edit_that_the_study_does_not_use_is_no_obstacle(folder, client):
    steps = Module(folder, SOURCE.replace("os.getpid()", "1"))
    before = steps.plan().run(scheduler=client).estimate
    steps.edit("import os", "import os\ndef other(): pass")
    importlib.reload(steps.module)
    assert steps.plan().run(scheduler=client).estimate == before


def test_processes_that_import_an_edit_before_the_driver_are_refused(folder):
    steps = Module(folder, SOURCE)
    steps.plan().run(scheduler="threads", n_jobs=2)
    steps.edit("10}", "1}")
    with pytest.raises(dnest.WorkerError, match="your module"):
        steps.plan().run(scheduler="processes", n_jobs=1)
