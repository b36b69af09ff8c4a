"""After any edit a store refuses the run, or gives what a fresh run gives."""

import ast
import json
import os
import random
import shutil
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import sklearn
from outcomes import assert_same, small
from places import SAVED_RUNS
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from store_edits import EDITS, NO_EDITS, edited, project, write
from studies_to_resume import X, fits, logged, y

import dnest


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    with project(folder / "code") as script:
        return script.run(store=folder / "store"), folder / "store"


@pytest.fixture
def store(first, tmp_path):
    return shutil.copytree(first[1], tmp_path / "store")


def offered(refusal):
    """The names in a refusal, read as a user would paste them."""
    return ast.literal_eval(str(refusal.value).partition("accept_changes=")[2])


def mixtures(count):
    """Edits of numbers, which never overlap, among changes that are no edit."""
    rng = random.Random(0)
    numbers = [edit for edit in EDITS if edit[0].isdigit() and edit[0] != "53"]
    return [[rng.choice(NO_EDITS), *rng.sample(numbers, rng.randint(1, 3))] for _ in range(count)]


@pytest.mark.parametrize("edits", [[edit] for edit in EDITS] + mixtures(12), ids=repr)
def test_an_edit_is_refused_or_gives_the_fresh_result(edits, store, tmp_path):
    with project(tmp_path / "code", *edits) as script:
        try:
            resumed = script.run(store=store)
        except dnest.StoreError as error:
            assert "What differs" in str(error) and "cannot be compared" not in str(error)
        else:
            assert_same(resumed, script.run())


@pytest.mark.parametrize("edit", NO_EDITS, ids=repr)
def test_what_is_no_edit_resumes(edit, first, store, tmp_path):
    with project(tmp_path / "code", edit) as script:
        resumed = script.run(store=store)
        assert "random_state" not in script.params  # which every fit sets
    assert_same(first[0], resumed)
    assert resumed.about["accepted_changes"] == {}


def test_the_project_resumes_in_its_own_process_and_in_another(store, tmp_path):
    write(tmp_path, edited([]))
    again = "\nrun(store='store')\nprint(len(params))\n"
    same = "run(store='other')\ndel params['random_state']\nrun(store='other')\nprint(len(params))"
    (tmp_path / "script.py").write_text(edited([])["script.py"] + again + same)
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, env=environment)
    assert printed.split() == [b"1", b"1"]


def test_a_file_that_is_edited_after_its_import_counts_as_it_was_imported(tmp_path):
    with project(tmp_path / "code") as script:
        write(tmp_path / "code", edited([("19", "20")]))
        script.run(store=tmp_path / "store")
    with (
        project(tmp_path / "code", ("19", "20")) as script,
        pytest.raises(dnest.StoreError, match=r"differs: the code of offset\."),
    ):
        script.run(store=tmp_path / "store")


def test_an_accepted_change_is_recorded_and_accepts_no_other(first, store, tmp_path, monkeypatch):
    monkeypatch.setattr(pd, "__version__", "99.0")
    with project(tmp_path / "code", ("53", "54")) as script:
        with pytest.raises(dnest.StoreError, match=r"99.0 now\); the value of alpha") as refusal:
            script.run(store=store)
        with pytest.raises(dnest.StoreError, match="differs: the value of alpha"):
            script.run(store=store, accept_changes=["pandas"])
        assert offered(refusal) == ["pandas", "alpha"]
        assert_same(first[0], script.run(store=store, accept_changes=offered(refusal)))
        later = script.run(store=store)
    for result in (later, dnest.load(store)):
        assert list(result.about["accepted_changes"]) == ["pandas", "alpha"]
        assert "accepted: the version of pandas" in " ".join(str(result).split())
    assert "the value of alpha" in later._repr_html_()


@pytest.mark.parametrize(
    "edit",
    [
        ("outer=2", "outer=3"),
        ('level": [1, 2]', 'level": [0, 1, 2]'),
        ("dnest.Loss(loss)", '"mse"'),
    ],
)
def test_what_makes_the_records_meaningless_cannot_be_accepted(edit, store, tmp_path):
    names = list(json.loads((store / "work" / "identity.json").read_text())["entries"])
    with (
        project(tmp_path / "code", edit) as script,
        pytest.raises(dnest.StoreError, match="cannot be accepted"),
    ):
        script.run(store=store, accept_changes=names)


NOTEBOOK = """
from sklearn.linear_model import Ridge
class Model(Ridge):
    def fit(self, X, y):
        {}
        return super().fit(X, y)
"""


def in_notebook(line, **values):
    namespace = {"__name__": "__main__", **values}
    exec(NOTEBOOK.format(line), namespace)
    plan = small(namespace["Model"](), outer=2).plan(X, y)
    return namespace, lambda **how: plan.run(scheduler="sync", **how)


def test_a_counter_is_a_difference_that_can_be_accepted(tmp_path):
    namespace, run = in_notebook("counter.append(1)", counter=[])
    run(store=tmp_path, n_permutations=1)
    done = len(namespace["counter"])
    with pytest.raises(dnest.StoreError) as refusal:
        run(store=tmp_path)
    assert offered(refusal) == ["counter"]
    result = run(store=tmp_path, n_permutations=1, accept_changes=["counter"])
    assert len(namespace["counter"]) == done
    assert list(result.about["accepted_changes"]) == ["counter"]


def test_resuming_does_not_freeze_the_globals_of_a_notebook(tmp_path):
    namespace, run = in_notebook("self.alpha = alpha", alpha=1)
    run(store=tmp_path), run(store=tmp_path), dnest.load(tmp_path).final_model
    namespace["alpha"] = 1000
    with pytest.raises(dnest.StoreError, match="the value of alpha"):
        run(store=tmp_path)
    assert run().final_model.alpha == 1000


@pytest.mark.parametrize(
    "line",
    ["alpha", "globals()['alpha']", "pd.DataFrame({'a': [1]}).query('a > @alpha')"],
)
def test_code_without_a_module_is_read_however_it_loads_a_global(line, tmp_path):
    namespace = {"alpha": 1, "pd": pd}
    exec(NOTEBOOK.format(line), namespace)
    plan = small(namespace["Model"](), outer=2, final=False).plan(X, y)
    plan.run(store=tmp_path, scheduler="sync"), plan.run(store=tmp_path)
    namespace["alpha"] = 2
    with pytest.raises(dnest.StoreError, match="differs: the value of alpha"):
        plan.run(store=tmp_path)


def test_a_global_with_the_name_of_an_argument_is_accepted_apart(tmp_path):
    namespace, run = in_notebook("seed", seed=1)
    run(store=tmp_path)
    namespace["seed"] = 2
    with pytest.raises(dnest.StoreError) as refusal:
        run(store=tmp_path, accept_changes=["seed"])
    assert offered(refusal) == ["code:seed"]


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("held", {"held": threading.local()}),
        ("held", {"held": np.frompyfunc(abs, 1, 1)}),
        ("held", {"held": (i for i in [])}),
        ("__import__('math')", {}),
        ("if self is None: import not_installed_anywhere", {}),
    ],
)
def test_what_cannot_be_compared_is_never_equal(line, values, tmp_path):
    _, run = in_notebook(line, **values)
    whole = run(store=tmp_path)
    for _ in range(2):
        with pytest.raises(dnest.StoreError, match="cannot be compared") as refusal:
            run(store=tmp_path)
        assert_same(whole, run(store=tmp_path, accept_changes=offered(refusal)))


def test_another_ufunc_is_other_work(tmp_path):
    small(make_pipeline(FunctionTransformer(np.log1p), Ridge())).run(X**2, y, store=tmp_path)
    with pytest.raises(dnest.StoreError, match=r"differs: the estimator\."):
        small(make_pipeline(FunctionTransformer(np.exp), Ridge())).run(X**2, y, store=tmp_path)


def test_a_patch_of_scikit_learn_is_one_difference(tmp_path, monkeypatch):
    plan = small(Ridge()).plan(X, y)
    plan.run(store=tmp_path)
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    monkeypatch.setattr(sklearn.base, "__version__", "99.0")
    with pytest.raises(dnest.StoreError) as refusal:
        plan.run(store=tmp_path)
    assert offered(refusal) == ["scikit-learn"]


def test_a_package_that_is_installed_again_under_its_version_differs(tmp_path, monkeypatch):
    (site := tmp_path / "site-packages").mkdir()
    (site / "installed_kit.py").write_text("__version__, level = '1', 1")
    monkeypatch.syspath_prepend(site)
    _, run = in_notebook("import installed_kit")
    run(store=tmp_path / "store")
    (site / "installed_kit.py").write_text("__version__, level = '1', 2")
    with pytest.raises(dnest.StoreError, match="the version of installed_kit"):
        run(store=tmp_path / "store")
    del sys.modules["installed_kit"]


def test_records_of_another_layout_are_never_unpickled(tmp_path, monkeypatch):
    logged().run(X, y, store=tmp_path, scheduler="sync")
    monkeypatch.setattr(dnest, "__version__", "99.0")
    monkeypatch.setattr("dnest.graph.nodes.node_results.Scores.__module__", "dnest.moved")
    with pytest.raises(dnest.StoreError, match="layout of records, so that cannot be accepted"):
        logged().run(X, y, store=tmp_path, accept_changes=["dnest"])


def test_a_store_of_the_first_release_is_refused_and_its_result_opens(tmp_path):
    saved = SAVED_RUNS / "format-1"
    (shutil.copytree(saved, tmp_path / "old") / "work").mkdir()
    (tmp_path / "old/work/identity.json").write_text('{"work": {}, "code": {}, "versions": {}}')
    with pytest.raises(dnest.StoreError, match=r"cannot be resumed.*dnest\.load still opens"):
        logged().run(X, y, store=tmp_path / "old", accept_changes=["dnest"])
    assert dnest.load(tmp_path / "old").about["accepted_changes"] == {}


def test_an_edited_graph_gets_no_store(tmp_path):
    plan = small(Ridge()).plan(X, y)
    plan.graph["added"] = next(iter(plan.graph.values()))
    with pytest.raises(dnest.InputError, match="was edited"):
        plan.run(store=tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_a_permutation_test_is_kept_only_for_the_work_that_made_it(tmp_path):
    def run(cv, **how):
        return cv.run(X, y, scheduler="sync", **how)

    cv = small(Ridge(), final=False)
    own = run(cv, store=tmp_path, n_permutations=2)
    run(small(Ridge(1e4)), n_permutations=3).save(tmp_path, overwrite=True)
    assert run(cv, store=tmp_path).null_scores.equals(own.null_scores)
    assert run(cv, store=tmp_path, optimize=False).null_scores.empty


def test_permutations_that_were_left_behind_serve_no_other_study(tmp_path):
    log, store = tmp_path / "log", tmp_path / "store"
    small(Ridge()).run(X, y, store=tmp_path / "old", n_permutations=1, scheduler="sync")
    shutil.copytree(tmp_path / "old" / "permutations", store / "permutations")
    with pytest.raises(dnest.StoreError, match="belongs to no known work"):
        logged(log).run(X, y, store=store, n_permutations=1)
    assert fits(log) == 0


def test_a_worker_process_does_not_freeze_the_globals_of_a_notebook():
    namespace, run = in_notebook("self.alpha = alpha", alpha=1)
    small(namespace["Model"](), outer=2).run(X, y, scheduler="processes", n_jobs=1)
    namespace["alpha"] = 1000
    assert run().final_model.alpha == 1000
