"""However a held-out row is wired into learning, in either form of the graph, the audit raises."""

from functools import partial

import dask
import numpy as np
import pandas as pd
import pytest
from dask.task_spec import Alias, DataNode, List, Task, TaskRef
from outcomes import small
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from dnest import LeakageError
from dnest.data.rows import Rows
from dnest.graph.keys import label_of
from dnest.graph.kinds import KINDS, kind_of
from dnest.graph.nodes.fitting import select_rows
from dnest.graph.optimize.fused import fused_in

N = 48
X = np.random.default_rng(0).normal(size=(N, 3))
y = X.sum(axis=1)


def make_plan(inner=2, outer=3, **per_row):
    grid = [{"ridge__alpha": [1, 2]}, {"ridge": [DecisionTreeRegressor()]}]
    model = make_pipeline(StandardScaler(), Ridge())
    return small(model, grid, inner=inner, outer=outer).plan(X, y, **per_row)


class Editor:
    """Edits a node wherever it stands: in the graph itself, or inside fused tasks."""

    def __init__(self, plan, optimized):
        self.plan = plan
        self.graph = plan.optimized_graph(1) if optimized else plan.graph
        self.data = self.key("data")

    def scopes(self):
        return [f.nodes for f in map(fused_in, self.graph.values()) if f] + [self.graph]

    def key(self, kind, *indices):
        keys = (key for scope in self.scopes() for key in scope)
        return next(k for k in keys if label_of(k) == kind and k[1 : 1 + len(indices)] == indices)

    def rows(self, kind, *indices):
        return Editor(self.plan, False).node(kind, *indices).args[1]

    def node(self, kind, *indices):
        key = self.key(kind, *indices)
        return next(scope[key] for scope in self.scopes() if key in scope)

    def replace(self, key, node, *helpers):
        """`helpers` are new nodes that `node` needs."""
        scope = next(scope for scope in self.scopes() if key in scope)
        nodes = {helper.key: helper for helper in helpers} | scope | {key: node}
        scope.clear()
        scope.update(nodes)
        for outer, task in list(self.graph.items()):
            if (fused := fused_in(task)) and fused.nodes is scope:
                fused.inputs = list(dict.fromkeys([*fused.inputs, self.data]))
                self.graph[outer] = fused.task(outer)

    def selecting(self, rows):
        return Task(("extra-rows",), select_rows, TaskRef(self.data), rows, None)

    def audit(self):
        return self.plan.audit(self.graph)


def first(*things, **named):
    return things[0]


def repointed(node, ref):
    return Task(node.key, node.func, ref, *node.args[1:])


def appended(node, extra):
    return Task(node.key, node.func, *node.args, extra)


def by_keyword(node, extra):
    return Task(node.key, node.func, *node.args, extra=extra)


def nested(node, extra):
    return Task(node.key, node.func, Task(None, first, node.args[0], extra), *node.args[1:])


def listed(node, extra):
    return appended(node, List(extra))


def aliased(node, ref):
    return appended(node, Alias(ref.key))


def in_a_dict(node, extra):
    return appended(node, {"rows": [extra]})


def in_a_partial(node, extra):
    return Task(node.key, partial(node.func, extra=extra), *node.args)


def in_a_closure(node, extra):
    function = node.func
    return Task(node.key, lambda *args: function(extra, *args[1:]), *node.args)


def in_a_default(node, extra):
    return Task(node.key, lambda *args, extra=extra: extra, *node.args)


# Optimized or not, the node, and the node whose rows it must not see.
TARGETS = [
    (optimized, target, held_out)
    for optimized, inner in ((False, ["fit"]), (True, ["fit", "step", "sweep"]))
    for target, held_out in [
        *(((kind, 1, 0), ("test", 1)) for kind in inner),
        *(((kind, 1, 0), ("inner_validation", 1, 0)) for kind in inner),
        *(((f"final_{kind}", 0), ("final_inner_validation", 0)) for kind in inner),
        (("select", 1), ("test", 1)),
        (("refit", 1), ("test", 1)),
    ]
]


@pytest.mark.parametrize(("optimized", "target", "held_out"), TARGETS, ids=str)
def test_an_edge_from_one_held_out_row(optimized, target, held_out):
    for wire in (repointed, appended, by_keyword, nested, listed, aliased):
        edit = Editor(make_plan(), optimized)
        node = edit.node(*target)
        harmless = edit.selecting(
            edit.rows(target[0].startswith("final") * "final_" + "inner_train", *target[1:])
        )
        edit.replace(node.key, wire(node, TaskRef(harmless.key)), harmless)
        edit.audit()
        leak = edit.selecting(Rows(edit.rows(*held_out).positions[:1]))
        edit.replace(leak.key, leak)
        with pytest.raises(LeakageError, match="1 of the held-out rows"):
            edit.audit()


@pytest.mark.parametrize("kind", ["fit", "score", "select", "refit", "evaluate"])
@pytest.mark.parametrize(
    "wire",
    [
        repointed,
        appended,
        by_keyword,
        nested,
        listed,
        in_a_dict,
        in_a_partial,
        in_a_closure,
        in_a_default,
    ],
)
def test_data_held_as_a_literal(optimize, kind, wire):
    edit = Editor(make_plan(), optimize)
    node, dataset = edit.node(kind, 1), edit.node("data").value
    for data in (dataset, DataNode(None, dataset), X, y, pd.DataFrame(X), y.tolist(), [0, 1, 1]):
        edit.replace(node.key, wire(node, data))
        with pytest.raises(LeakageError, match=f"{kind} 1"):
            edit.audit()


@pytest.mark.parametrize("kind", ["fit", "select", "refit"])
def test_an_edge_from_the_whole_data(optimize, kind):
    edit = Editor(make_plan(), optimize)
    node = edit.node(kind, 0)
    edit.replace(node.key, appended(node, TaskRef(edit.data)))
    with pytest.raises(LeakageError, match="takes data directly"):
        edit.audit()


@pytest.mark.parametrize("make", [DataNode, lambda key, data: Task(key, first)])
def test_rows_that_come_from_nowhere(optimize, make):
    edit = Editor(make_plan(), optimize)
    key = edit.key("train", 0)
    edit.replace(key, make(key, edit.node("data").value))
    with pytest.raises(LeakageError, match="train 0"):
        edit.audit()


@pytest.mark.parametrize("as_columns", [False, True])
@pytest.mark.parametrize(
    ("target", "held_out"),
    [
        (("train", 0), ("test", 0)),
        (("inner_train", 0, 1), ("test", 0)),
        (("inner_train", 0, 1), ("inner_validation", 0, 1)),
        (("inner_validation", 0, 1), ("test", 0)),
        (("inner_validation", 0, 1), ("inner_train", 0, 1)),
        (("test", 0), ("train", 0)),
    ],
    ids=str,
)
def test_changed_declared_rows(optimize, target, held_out, as_columns):
    edit = Editor(make_plan(), optimize)
    node = edit.node(*target)
    source, rows, _ = node.args
    more = Rows([*rows.positions, edit.rows(*held_out).positions[0]])
    declared = (rows, more) if as_columns else (more, None)
    edit.replace(node.key, Task(node.key, select_rows, source, *declared))
    if as_columns and held_out[0].endswith("train"):
        assert not edit.audit().held_out_seen.any()  # a kernel's columns are the training rows
    else:
        with pytest.raises(LeakageError, match="held-out rows"):
            edit.audit()


def test_a_row_of_a_held_out_group(optimize):
    groups = np.arange(N) // 4
    others = np.flatnonzero(groups > 2)
    outer = [(others[others != N - 1], [0, 1, 4]), (np.arange(24), np.arange(24, N))]
    for row, leaks in ((N - 1, False), (2, True)):
        edit = Editor(make_plan(outer=outer, groups=groups), optimize)
        node, extra = edit.node("refit", 0), edit.selecting(Rows([row]))
        edit.replace(node.key, appended(node, TaskRef(extra.key)), extra)
        if leaks:
            with pytest.raises(LeakageError, match="held-out groups"):
                edit.audit()
        else:
            assert edit.audit().refit_sees[0] == len(others)


def test_a_later_time(optimize):
    edit = Editor(make_plan(time=np.arange(N)), optimize)
    node, extra = edit.node("refit", 0), edit.selecting(Rows([N - 1]))
    edit.replace(node.key, appended(node, TaskRef(extra.key)), extra)
    with pytest.raises(LeakageError, match="time is not before"):
        edit.audit()


def test_selecting_rows_does_not_undo_what_a_computation_saw(optimize):
    edit = Editor(make_plan(), optimize)
    train, everything = edit.node("train", 0), edit.selecting(Rows(range(N)))
    scaled = Task(("scaled-rows",), first, TaskRef(everything.key))
    edit.replace(train.key, repointed(train, TaskRef(scaled.key)), everything, scaled)
    with pytest.raises(LeakageError, match="scaled → train 0"):
        edit.audit()


def test_validation_rows_transformed_by_a_step_that_saw_them():
    edit = Editor(make_plan(), True)
    node, rows = edit.node("transform", 0, 0), edit.selecting(edit.rows("train", 0))
    step = Task(("foreign-step",), first, TaskRef(rows.key))
    leaky = Task(node.key, node.func, node.args[0], TaskRef(step.key), *node.args[2:])
    edit.replace(node.key, leaky, rows, step)
    with pytest.raises(LeakageError, match="inner fold 0"):
        edit.audit()


@pytest.mark.parametrize(
    ("target", "position", "source"),
    [
        (("fit", 0, 0, 1), 0, ("inner_train", 0, 1)),
        (("score", 0, 0, 1), 0, ("fit", 0, 1, 1)),
        (("score", 0, 0, 1), 1, ("inner_train", 0, 0)),
        (("score", 0, 0, 0), 0, ("fit", 0, 1, 0)),
        (("score", 0, 0, 0), 0, ("inner_validation", 0, 0)),
        (("score", 0, 0, 0), 1, ("inner_train", 0, 0)),
        (("select", 0), 4, ("score", 1, 0, 0)),
        (("select", 0), 4, ("evaluate", 0)),
        (("refit", 0), 1, ("select", 1)),
        (("refit", 0), 1, ("final_select",)),
        (("evaluate", 0), 0, ("final_refit",)),
        (("evaluate", 0), 1, ("train", 0)),
    ],
    ids=str,
)
def test_an_edge_from_another_fold(target, position, source):
    edit = Editor(make_plan(), False)
    node = edit.node(*target)
    arguments = list(node.args)
    arguments[position] = TaskRef(edit.key(*source))
    edit.replace(node.key, Task(node.key, node.func, *arguments))
    with pytest.raises(LeakageError):
        edit.plan.audit()


def test_a_selection_that_reads_the_other_scoring_of_a_shared_fit():
    edit = Editor(make_plan(inner="aligned"), True)
    assert not edit.audit().held_out_seen.any()
    node = edit.node("select", 0)
    batch = fused_in(edit.graph[fused_in(edit.graph[node.key]).inputs[0]])
    other = next(key for key in batch.outputs if key[1] != 0)
    edit.replace(node.key, appended(node, TaskRef(other)))
    with pytest.raises(LeakageError, match="select 0 depends on"):
        edit.audit()


def test_a_fused_task_that_is_handed_something_other_than_its_inputs():
    edit = Editor(make_plan(), True)
    key = edit.key("batch", 0)
    computed = Task(None, first, TaskRef(edit.data))
    edit.graph[key] = Task(key, edit.graph[key].func, computed)
    with pytest.raises(LeakageError, match="declared inputs"):
        edit.audit()


def test_a_clean_plan_reports_what_each_fold_sees():
    seen = make_plan().audit()
    columns = ["held_out", "select_sees", "refit_sees", "held_out_seen"]
    assert seen[columns].to_numpy().tolist() == [[16, 32, 32, 0]] * 3


def test_no_way_of_running_skips_the_audit(client):
    edit = Editor(make_plan(), False)
    plan, node = edit.plan, edit.node("refit", 2)
    edit.replace(node.key, repointed(node, TaskRef(edit.key("test", 2))))
    for run in (
        plan.audit,
        plan.run,
        partial(plan.run, optimize=False),
        partial(plan.run, scheduler=client),
        plan.compute,
        partial(plan.compute, optimize_graph=False),
        partial(dask.compute, make_plan(), plan),
        partial(client.compute, plan),
        partial(client.compute, plan, optimize_graph=False),
    ):
        with pytest.raises(LeakageError, match="test 2 → refit 2"):
            run()


def test_a_leak_made_by_a_rewrite_stops_the_run(monkeypatch, client):
    edit = Editor(make_plan(), True)
    node, extra = edit.node("sweep", 0), edit.selecting(edit.rows("test", 0))
    edit.replace(node.key, repointed(node, TaskRef(extra.key)), extra)
    plan = edit.plan
    monkeypatch.setattr("dnest.api.plan.optimized_graph", lambda *arguments: edit.graph)
    for run in (plan.audit, plan.run, plan.compute, lambda: client.compute(plan).result(60)):
        with pytest.raises(LeakageError, match="sweep 0"):
            run()


@pytest.mark.parametrize("key", [7, "fit-mine", ("score-mine", 0), ("fit-mine", 99, 0, 0)])
def test_a_node_whose_key_cannot_be_read_is_not_passed(key):
    editor = Editor(make_plan(), False)
    editor.graph[key] = Task(key, first, TaskRef(editor.key("test", 0)))
    with pytest.raises(LeakageError, match="cannot be audited"):
        editor.audit()


def test_a_node_of_an_unknown_kind_is_refused(optimize):
    edit = Editor(make_plan(), optimize)
    rows, model = edit.selecting(edit.rows("test", 0)), edit.key("final_refit")
    edit.graph[rows.key] = rows
    edit.audit()
    key = ("bonus-mine", 0)
    edit.graph[key] = Task(key, first, TaskRef(model), TaskRef(rows.key))
    with pytest.raises(LeakageError, match="bonus 0 cannot be audited: dnest has no node"):
        edit.audit()


@pytest.mark.parametrize("name", ["transform-mine", "final_evaluate-mine"])
def test_the_estimate_pools_only_the_outer_folds_evaluations(name):
    edit = Editor(make_plan(), False)
    model, rows, key = edit.key("final_refit"), edit.key("test", 0), (name, 0)
    flattering = Task(key, first, TaskRef(model), TaskRef(rows))
    edit.replace(edit.key("pool"), appended(edit.node("pool"), TaskRef(key)), flattering)
    with pytest.raises(LeakageError, match="no outer fold's evaluation"):
        edit.audit()


@pytest.mark.parametrize("workers", [1, 64])
def test_every_node_that_dnest_builds_is_in_the_table(workers):
    tasks = make_plan().optimized_graph(workers).values()
    names = {kind_of(key).name for task in tasks if (f := fused_in(task)) for key in f.nodes}
    assert {"sweep", "step", "fit", "refit"} <= names <= KINDS.keys()
