"""The explicit graph's shape, and Plan as a Dask collection."""

import pickle

import dask
import pytest
from dask.task_spec import Task
from fakes import RecordingRegressor
from outcomes import assert_same, small
from sklearn.linear_model import Ridge

import dnest


@pytest.fixture
def plan(regression):
    return small(Ridge(), {"alpha": [0.1, 1, 10]}).plan(*regression)


@pytest.fixture
def expected(plan):
    return plan.run(scheduler="sync")


def test_counts_keep_the_final_model_apart(regression):
    cv = dnest.NestedCV(Ridge(), {"alpha": list(range(1, 13))}, outer=4, inner=3)
    counts = cv.plan(*regression).counts
    wanted = {"fit": 144, "score": 144, "select": 4, "refit": 4, "evaluate": 4, "pool": 1}
    assert counts.items() >= (wanted | {"final_fit": 36, "final_refit": 1}).items()


def test_no_final_nodes_unless_asked(regression):
    counts = small(Ridge(), final=False, repeats=2).plan(*regression).counts
    assert counts["refit"] == 6
    assert not [kind for kind in counts if kind.startswith("final")]


def test_keys_are_a_kind_with_a_token_and_indices(plan):
    assert len({key[0].rpartition("-")[2] for key in plan.graph}) == 1
    fits = {key[1:] for key in plan.graph if key[0].startswith("fit-")}
    assert fits == {(k, j, c) for k in range(3) for j in range(2) for c in range(3)}
    assert all(node.key == key for key, node in plan.graph.items())


def test_plans_share_no_key(regression):
    cv, (X, y) = small(Ridge()), regression
    assert not cv.plan(X, y).graph.keys() & cv.plan(X, -y).graph.keys()


def test_planning_fits_nothing_and_running_fits_what_was_counted(regression, calls, optimize):
    plan = small(RecordingRegressor(), {"level": [0, 1]}).plan(*regression)
    plan.audit()
    assert not calls
    plan.run(scheduler="sync", optimize=optimize)
    assert len(calls) == sum(n for kind, n in plan.counts.items() if kind.endswith("fit"))


def test_compute(plan, expected, optimize):
    assert dask.is_dask_collection(plan)
    assert_same(plan.compute(optimize_graph=optimize), expected, exact=optimize)


def test_compute_optimizes_unless_told_not_to(plan, optimize):
    ran = []
    with dask.callbacks.Callback(pretask=lambda key, *_: ran.append(str(key))):
        plan.compute(optimize_graph=optimize)
    assert any("batch" in key for key in ran) == optimize


def test_compute_with_other_plans_and_delayeds(plan, expected, regression, optimize):
    other = small(Ridge(), seed=1).plan(*regression)
    one, three, two, again = dask.compute(
        plan, dask.delayed(abs)(-3), other, plan, optimize_graph=optimize
    )
    assert three == 3
    assert_same(one, expected, exact=False)
    assert_same(again, expected, exact=False)
    assert_same(two, other.run(scheduler="sync"), exact=False)


def test_a_plan_as_the_argument_of_a_delayed(plan, expected):
    estimate = dask.delayed(getattr)(plan, "estimate")
    assert estimate.compute() == pytest.approx(expected.estimate)
    both = dask.compute(estimate, plan)
    assert both[0] == pytest.approx(both[1].estimate)


def test_client_compute(plan, expected, client, optimize):
    future = client.compute(plan, optimize_graph=optimize)
    assert_same(future.result(timeout=60), expected, exact=optimize)


def test_compute_on_the_current_client(plan, expected, client, regression):
    with client.as_current():
        assert_same(plan.compute(scheduler=client), expected)
        futures = client.compute([plan, small(Ridge()).plan(*regression)])
        assert_same(client.gather(futures)[0], expected)


def test_a_plan_survives_pickling(plan, expected):
    assert_same(pickle.loads(pickle.dumps(plan)).run(scheduler="sync"), expected)


def test_a_harmless_edit_is_run_as_it_stands(plan, optimize):
    key = next(key for key in plan.graph if key[0].startswith("fit-"))
    plan.graph[key] = Task(key, lambda *_: 1 / 0, *plan.graph[key].args)
    with pytest.raises(ZeroDivisionError):
        plan.run(scheduler="sync", optimize=optimize)


def test_persist_is_refused(plan):
    with pytest.raises(dnest.InputError, match=r"client\.compute"):
        plan.persist()


def test_dask_draws_the_explicit_graph(plan):
    pytest.importorskip("graphviz")
    from dask.dot import to_graphviz  # what dask.visualize calls before it needs the dot program

    source = to_graphviz(plan.__dask_graph__()).source
    assert source.count("label=refit ") == 3
