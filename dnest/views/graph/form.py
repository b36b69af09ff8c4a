"""One form of the graph, explicit or optimized, with all that any drawing of it shows."""

from itertools import pairwise

import numpy as np

from dnest.graph.audit.proof import Inspection
from dnest.graph.keys import ReadGraph
from dnest.procedure.splits.design import Design
from dnest.procedure.study import Study
from dnest.views.graph.exposure import Exposure
from dnest.views.graph.nodes import NONE, Nodes
from dnest.views.graph.outcomes import Outcomes, RunArrays
from dnest.views.graph.stages import find_stages
from dnest.views.graph.texts import PROPOSED, Contents, Texts
from dnest.views.words import counted


class Form:
    """`leaks` has the audit's message and the path of nodes for each fault that it found."""

    def __init__(self, graph: ReadGraph, study: Study, texts: Texts, run: RunArrays | None) -> None:
        design = study.design
        self.study, self.texts, self.n_tasks = study, texts, len(graph)
        self.nodes = nodes = Nodes(graph, len(design.outer))
        contents = Contents(nodes, study, texts)
        self.about, self.dataset = contents.about, contents.dataset
        self.stages, self.stage_of = find_stages(nodes, contents.titles)
        inspection = Inspection(graph, design)
        self.exposure = Exposure(nodes, inspection, design)
        paths = {str(fault): dict.fromkeys(fault.path) for fault in inspection.leaks}
        self.leaks = [
            (message, [nodes.number[key] for key in path if key in nodes.number])
            for message, path in paths.items()
        ]
        self.leaking = np.zeros(len(nodes), bool)
        self.leaking[[i for _, path in self.leaks for i in path]] = True
        steps = [a * len(nodes) + b for _, path in self.leaks for a, b in pairwise(path)]
        self.leaking_edges = np.isin(nodes.source * len(nodes) + nodes.target, steps)
        self.outcomes = run and Outcomes(run, nodes)
        if self.outcomes:
            now_known = (self.about == texts.add(PROPOSED)) & (self.outcomes.filled > 0)
            self.about[now_known] = self.outcomes.filled[now_known]

    @property
    def causes(self) -> list[tuple[str, list[int]]]:
        """The leaks, without those that only carry an earlier one further."""
        blamed: set[int] = set()
        causes = []
        for message, path in self.leaks:
            if blamed.isdisjoint(path):
                causes.append((message, path))
                blamed.update(path[-1:])
        return causes

    @property
    def levels(self) -> list[tuple[str, str]]:
        """The columns of `nodes` by which the graph unfolds, and what their values number."""
        lanes = [("lane", "outer fold"), ("fold", "inner fold")]
        if (self.nodes.round != NONE).any():
            return [*lanes, ("round", "round"), ("item", "trial")]
        return [*lanes, ("item", "candidate")]

    @property
    def size(self) -> str:
        nodes = counted(len(self.nodes), "node")
        return f"{nodes} in {counted(self.n_tasks, 'task')}" if self.nodes.tasks else nodes

    @property
    def remarks(self) -> list[str]:
        """On edges that a careful reader might take for leaks."""
        nodes, remarks = self.nodes, []
        if self.leaks:
            return []
        if nodes.of_kind("part").size:
            remarks.append(
                "A part summarizes the rows of one inner fold. Each sweep is fitted from the parts "
                "of the other inner folds, never from the part that it is scored on."
            )
        before, after = nodes.lane[nodes.source], nodes.lane[nodes.target]
        if ((before != after) & (before != NONE) & (after != NONE)).any():
            remarks.append(
                "Arrows between lanes are shared fits: two outer folds train on the same rows, "
                "which neither of them holds out, so one fit serves both."
            )
        if nodes.of_kind("propose").size:
            remarks.append(
                "The search runs in rounds: propose reads the inner scores so far, and chooses "
                "the candidates of the next round's fits."
            )
        return remarks

    @property
    def verdict(self) -> str:
        if self.leaks:
            return f"The audit failed. {self.leaks[0][0]}"
        separation = self.study.design.separation
        also = " or row of its group" if separation.groups is not None else ""
        also += " or later row" if separation.times is not None else ""
        return f"The audit passed: no held-out row{also} reaches a fit or choice scored on it."


def lane_names(design: Design) -> list[str]:
    """The last is the final model's, whether or not the study has one."""
    name = "repeat {0.repeat}, fold {0.fold}" if design.repeats > 1 else "outer fold {0.fold}"
    return [*map(name.format, design.outer), "final model"]


def heading(study: Study) -> str:
    design = study.design
    sizes = {
        "row": design.separation.n_rows,
        "outer fold": len(design.outer),
        "inner fold": len(design.branches[0].inner),
        "trial" if study.candidates.rounds else "candidate": study.candidates.n_slots,
    }
    return ", ".join(counted(n, noun) for noun, n in sizes.items())
