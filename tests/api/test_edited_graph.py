"""A graph that was edited in any way runs as it stands."""

from dataclasses import replace

import numpy as np
import pytest
from dask.task_spec import DataNode, Task
from outcomes import assert_same, small
from sklearn.linear_model import Ridge

import dnest
from dnest.data.rows import Rows
from dnest.graph.keys import label_of


def nodes(plan, kind):
    return [(key, node) for key, node in plan.graph.items() if label_of(key) == kind]


def cut_training_sets(plan):
    for key, node in nodes(plan, "inner_train"):
        source, rows, columns = node.args
        plan.graph[key] = Task(key, node.func, source, Rows(rows.positions[:10]), columns)


def cut_in_place(plan):
    for _, node in nodes(plan, "inner_train"):
        node.args = node.args[0], Rows(node.args[1].positions[:10]), None


def replace_the_data(plan):
    ((key, node),) = nodes(plan, "data")
    plan.graph[key] = DataNode(key, replace(node.value, X=node.value.X[:, :2]))


def change_a_candidate(plan):
    nodes(plan, "fit")[0][1].args[1].params["alpha"] = 500.0


def change_the_estimator(plan):
    nodes(plan, "fit")[0][1].args[1].template.estimator.set_params(positive=True)


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
@pytest.mark.parametrize(
    "edit",
    [cut_training_sets, cut_in_place, replace_the_data, change_a_candidate, change_the_estimator],
)
def test_the_edited_graph_gives_the_answer(edit, scheduler, regression):
    X, y = regression
    plan = small(Ridge(), {"alpha": [0.1, 1, 10]}).plan(X * [1, -1, 1, -1, 1], y)
    before = plan.run(scheduler=scheduler)
    edit(plan)
    after = plan.run(scheduler=scheduler)
    assert not np.allclose(before.inner.score, after.inner.score)
    assert_same(after, plan.run(scheduler="sync", optimize=False))
    assert_same(after, plan.compute())


def test_a_permutation_test_refuses_an_edited_graph(regression):
    plan = small(Ridge(), {"alpha": [0.1, 1]}).plan(*regression)
    cut_training_sets(plan)
    with pytest.raises(dnest.InputError, match="was edited"):
        plan.run(n_permutations=2)
