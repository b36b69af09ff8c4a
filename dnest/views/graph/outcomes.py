"""A finished run's times, scores, winners and failures, on the nodes that they belong to."""

from typing import Any

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.graph.sweeping import Members
from dnest.procedure.study import Study
from dnest.views.graph.nodes import NONE, Nodes
from dnest.views.graph.texts import Texts


class Run:
    """A result's tables as arrays by lane, inner fold and candidate. The last lane is final."""

    def __init__(self, result: Any, study: Study, texts: Texts) -> None:
        self.result, design = result, study.design
        self._lanes = pd.MultiIndex.from_tuples([(s.repeat, s.fold) for s in design.outer])
        n_inner = max(len(branch.inner) for branch in design.all_branches)
        self.shape = len(design.outer) + 1, n_inner, len(study.candidates)
        self.scores, self.seconds = np.full((2, *self.shape), np.nan)
        at = self._places(result.inner)
        self.scores[at], self.seconds[at] = result.inner.score, result.inner.seconds
        self.errors = np.zeros(self.shape, int)
        failures = result.failures.dropna(subset=["inner_fold", "candidate"])
        self.errors[self._places(failures)] = [texts.add(error[:500]) for error in failures.error]
        final, listed = result.about["final_params"], result.candidates.params
        chosen = [*result.folds.params, final]
        self.chosen = np.array([0 if p is None else texts.add(texts.settings(p)) for p in chosen])
        final_text = texts.all[self.chosen[-1]]
        in_final = (c for c, params in enumerate(listed) if texts.settings(params) == final_text)
        self.winners = np.array([*result.folds.candidate, next(in_final, NONE)])

    def _places(self, table: pd.DataFrame) -> tuple[Array, Array, Array]:
        splits = pd.MultiIndex.from_frame(table[["repeat", "fold"]].fillna(NONE).astype(int))
        lane = self._lanes.get_indexer(splits)  # -1, and so the last lane, for the final model
        return lane, table.inner_fold.to_numpy(int), table.candidate.to_numpy(int)


class Outcomes:
    """Columns over the nodes. A sweep's scores run from `score` to `highest`."""

    def __init__(self, run: Run, nodes: Nodes) -> None:
        self._run, self._nodes = run, nodes
        self.seconds, self.score, self.highest = np.full((3, len(nodes)), np.nan)
        self.winner, self.failed, self.error, self.chosen = np.zeros((4, len(nodes)), int)
        self._plain()
        self._swept()
        result = run.result
        final_score = result.about["final_inner_score"]
        by_lane = {
            "select": [*result.folds.inner_score, np.nan if final_score is None else final_score],
            "evaluate": [*result.folds.score, np.nan],
        }
        for kind, scores in by_lane.items():
            at = self._in_lanes(kind)
            self.score[at] = np.array(scores)[nodes.lane[at]]
        at = self._in_lanes("select", "refit", "evaluate")
        self.chosen[at] = run.chosen[nodes.lane[at]]
        self.score[nodes.of_kind("pool")] = result.estimate

    def _in_lanes(self, *kinds: str) -> Array:
        at = self._nodes.of_kind(*kinds)
        return at[self._nodes.lane[at] != NONE]

    def _placed(self, kind: str) -> tuple[Array, tuple[Array, ...]]:
        """The nodes of a kind that the run has a place for, and those places."""
        nodes, at = self._nodes, self._nodes.of_kind(kind)
        places = np.array([nodes.lane[at], nodes.fold[at], nodes.item[at]])
        inside = ((places >= 0) & (self._run.shape > places.T).T).all(axis=0)
        return at[inside], tuple(places[:, inside])

    def _plain(self) -> None:
        run = self._run
        for kind, column, values in (
            ("fit", self.seconds, run.seconds),
            ("score", self.score, run.scores),
        ):
            at, place = self._placed(kind)
            column[at], self.error[at] = values[place], run.errors[place]
            self.failed[at] = self.error[at] > 0
            self.winner[at] = run.winners[place[0]] == place[2]

    def _swept(self) -> None:
        run, served = self._run, {}
        for kind in ("sweep", "scores"):
            at, place = self._placed(kind)
            for i, k, j, first in zip(at.tolist(), *(p.tolist() for p in place), strict=True):
                for held in getattr(self._nodes.values[i], "args", ()):
                    if isinstance(held, Members) and first not in served:
                        served[first] = np.array(held.candidates)
                if (members := served.get(first)) is None:
                    continue
                errors, scores = run.errors[k, j, members], run.scores[k, j, members]
                self.failed[i], self.error[i] = np.count_nonzero(errors), errors.max()
                self.winner[i] = run.winners[k] in members
                if kind == "sweep":
                    self.seconds[i] = run.seconds[k, j, members].sum()
                else:
                    self.score[i], self.highest[i] = np.fmin.reduce(scores), np.fmax.reduce(scores)
