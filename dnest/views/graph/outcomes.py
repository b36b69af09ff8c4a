"""A finished run's times, scores, winners and failures, on the nodes that they belong to."""

from typing import Any

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.graph.nodes.sweeping import Members
from dnest.procedure.study import Study
from dnest.views.graph.nodes import NONE, Nodes
from dnest.views.graph.texts import Texts
from dnest.views.words import shortened

_LONGEST_ERROR = 500


class RunArrays:
    """A result's tables as arrays by lane, inner fold and slot. The last lane is the final one.

    In a grid, slot c holds candidate c. A search in rounds fills its slots anew in each lane.
    """

    def __init__(self, result: Any, study: Study, texts: Texts) -> None:
        self.result, design, inner = result, study.design, result.inner
        self._splits = pd.MultiIndex.from_tuples([(s.repeat, s.fold) for s in design.outer])
        in_rounds = "slot" in inner
        lanes, slots = self._lanes(inner), inner["slot" if in_rounds else "candidate"].to_numpy(int)
        n_inner = max(len(branch.inner) for branch in design.all_branches)
        self.shape = len(design.outer) + 1, n_inner, study.candidates.n_slots
        self.scores, self.seconds = np.full((2, *self.shape), np.nan)
        at = lanes, inner.inner_fold.to_numpy(int), slots
        self.scores[at], self.seconds[at] = inner.score, inner.seconds
        candidates = np.full(self.shape[::2], NONE)
        candidates[lanes, slots] = inner.candidate
        if not in_rounds:  # a result does not say what the final model's search put where
            candidates[-1] = np.arange(self.shape[2])
        self.errors = self._errors(candidates, texts)
        listed = np.array([texts.add(texts.settings(p)) for p in result.candidates.params])
        self.filled = np.where(candidates == NONE, 0, listed[candidates])
        self.filled[:-1][candidates[:-1] == NONE] = texts.add("left empty by the search")
        final = result.record.final_params
        final_text = 0 if final is None else texts.add(texts.settings(final))
        self.chosen = np.array([*listed[result.folds.candidate], final_text])
        winners = np.array([*result.folds.candidate, np.argmax(listed == final_text)])
        self.won = (candidates == winners[:, None]) & (self.filled == self.chosen[:, None])

    def _lanes(self, table: pd.DataFrame) -> Array:
        splits = pd.MultiIndex.from_frame(table[["repeat", "fold"]].fillna(NONE).astype(int))
        return self._splits.get_indexer(splits) % (len(self._splits) + 1)

    def _errors(self, candidates: Array, texts: Texts) -> Array:
        failures = self.result.failures.dropna(subset=["inner_fold", "candidate"])
        lane, slot = np.indices(candidates.shape).reshape(2, -1)
        slots = pd.DataFrame({"lane": lane, "slot": slot, "candidate": candidates.ravel()})
        failures = failures[["inner_fold", "candidate"]].assign(
            lane=self._lanes(failures),
            text=[
                texts.add(shortened(error, _LONGEST_ERROR, keep_end=False))
                for error in failures.error
            ],
        )
        found, errors = failures.astype(int).merge(slots), np.zeros(self.shape, int)
        errors[found.lane, found.inner_fold, found.slot] = found.text
        # A candidate that failed in one round may have been scored in another.
        return np.where(np.isnan(self.scores), errors, 0)


class Outcomes:
    """Columns over the nodes. A sweep's scores run from `score` to `highest`.

    `error`, `chosen` (the lane's winner) and `filled` (the slot's candidate) are texts.
    """

    def __init__(self, run: RunArrays, nodes: Nodes) -> None:
        self._run, self._nodes = run, nodes
        self.seconds, self.score, self.highest = np.full((3, len(nodes)), np.nan)
        self.winner, self.failed, self.error, self.chosen = np.zeros((4, len(nodes)), int)
        self.filled = np.zeros(len(nodes), int)
        self._plain()
        self._swept()
        result = run.result
        final_score = result.record.final_inner_score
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
            self.winner[at] = run.won[place[::2]]
            self.filled[at] = run.filled[place[::2]]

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
                self.winner[i] = run.won[k, members].any()
                if kind == "sweep":
                    self.seconds[i] = run.seconds[k, j, members].sum()
                else:
                    self.score[i], self.highest[i] = np.fmin.reduce(scores), np.fmax.reduce(scores)
