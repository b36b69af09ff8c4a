"""The tables of the inner loops: candidates, their scores, their failures and warnings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.graph.nodes.node_results import Selection
from dnest.procedure.study import Study


class Trials:
    """Numbers the distinct candidates of all branches.

    A branch is the tuning for one outer fold or, last, for the final model. A slot is a place in
    its list of candidates, which an adaptive search fills differently in each branch.
    """

    def __init__(self, study: Study, selections: Sequence[Selection]) -> None:
        self.study, self.selections = study, selections
        candidates, rounds = study.candidates, study.candidates.rounds
        self.params = [dict(params) for params in candidates.params]
        # For each branch, the candidate in each slot; -1 for an empty one.
        self.numbers: list[Array] = [np.arange(len(candidates))] * len(selections)
        if rounds is None:
            return
        known = {point: c for c, point in reversed(list(enumerate(rounds.first)))}
        for k, chosen in enumerate(selections):
            later = chosen.points[len(candidates) :]
            for point in later:
                if point is not None and point not in known:
                    known[point] = len(self.params)
                    self.params.append(rounds.space.candidate(point)[0])
            filled = [-1 if point is None else known[point] for point in later]
            self.numbers[k] = np.array([*range(len(candidates)), *filled])

    @property
    def winners(self) -> list[int]:
        return [int(self.numbers[k][chosen.winner]) for k, chosen in enumerate(self.selections)]

    def candidates(self) -> pd.DataFrame:
        n = len(self.params)
        wins = np.bincount(self.winners[: len(self.study.design.outer)], minlength=n)
        return pd.DataFrame({"candidate": np.arange(n), "params": self.params, "wins": wins})

    def inner(self) -> pd.DataFrame:
        folds = [self._inner(k) for k in range(len(self.study.design.outer))]
        return pd.DataFrame({name: np.concatenate([f[name] for f in folds]) for name in folds[0]})

    def _inner(self, k: int) -> dict[str, Array]:
        split, chosen = self.study.design.outer[k], self.selections[k]
        slots, folds = np.nonzero(np.broadcast_to(self.numbers[k] >= 0, chosen.seconds.shape).T)
        columns = {
            "repeat": np.full(len(slots), split.repeat),
            "fold": np.full(len(slots), split.fold),
            "candidate": self.numbers[k][slots],
            "inner_fold": folds,
            "score": chosen.fold_scores[folds, slots],
            "seconds": chosen.seconds[folds, slots],
        }
        if rounds := self.study.candidates.rounds:
            in_round = [rounds.round_of(slot) for slot in slots.tolist()]
            columns |= {"round": np.array(in_round), "slot": slots}
            sizes = [len(inner.train) for inner in self.study.design.branches[k].inner]
            budgets = [rounds.resources(r, sizes[j]) for r, j in zip(in_round, folds, strict=True)]
            if budgets[0] is not None:
                columns["resources"] = np.array(budgets)
        return columns

    def log_table(self, records: Sequence[tuple[Any, ...]], columns: list[str]) -> pd.DataFrame:
        """Failures or warnings. Each record starts with its branch, inner fold and slot."""
        places = [(split.repeat, split.fold) for split in self.study.design.outer] + [(None, None)]
        rows = [
            (*places[k], j, (c := self.numbers[k][slot]), self.params[c], *rest)
            for k, j, slot, *rest in records
        ]
        numbers = ["repeat", "fold", "inner_fold", "candidate"]
        table = pd.DataFrame(rows, columns=[*numbers, "params", *columns])
        return table.astype(dict.fromkeys(numbers, "Int64"))
