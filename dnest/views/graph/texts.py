"""What nodes hold, in words: parameters, steps, the members of sweeps, the table's columns."""

from collections.abc import Iterable, Mapping
from typing import Any
from unicodedata import category

import numpy as np

from dnest.graph.kinds import setting_of
from dnest.graph.nodes.sweeping import Members, Variants
from dnest.procedure import rules
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.study import Study
from dnest.views import about
from dnest.views.graph.nodes import Nodes
from dnest.views.words import counted, shortened, shown

PROPOSED = "proposed during the run"
_LONGEST_VALUE = 300
_MOST_NAMES = 200


class Texts:
    """Each text is kept once, and nodes hold its position. Position 0 is the empty text."""

    def __init__(self) -> None:
        self.all = [""]
        self.members: dict[int, list[int]] = {}  # of a sweep's text: the texts of what it serves
        self._positions: dict[Any, int] = {"": 0}
        self._values: dict[int, tuple[Any, str]] = {}

    def add(self, text: str, members: Iterable[int] = ()) -> int:
        text, members = "\n".join(map(printable, text.split("\n"))), tuple(members)
        position = self._positions.setdefault((text, members) if members else text, len(self.all))
        if position == len(self.all):
            self.all.append(text)
            if members:
                self.members[position] = list(members)
        return position

    def settings(self, params: Mapping[str, Any]) -> str:
        listed = ", ".join(f"{name}={self._value(value)}" for name, value in params.items())
        return listed or "(as given)"

    def _value(self, value: Any) -> str:
        if id(value) not in self._values:  # an estimator takes a millisecond to print
            text = printable(shown(value, 6))
            self._values[id(value)] = value, shortened(text, _LONGEST_VALUE, keep_end=False)
        return self._values[id(value)][1]


def printable(text: str) -> str:
    """Characters that no format can show, such as NUL, are spelled as Python would."""
    if text.isprintable():
        return text
    return "".join(repr(c)[1:-1] if category(c) in ("Cc", "Cs", "Cn") else c for c in text)


def describe_data(dataset: Any, study: Study, most: int = _MOST_NAMES) -> list[str]:
    def listed(title: str, names: Any) -> str:
        rest = f" and {len(names) - most:,} more" if len(names) > most else ""
        first = (shortened(str(name), _LONGEST_VALUE, keep_end=False) for name in names[:most])
        return printable(f"{title}: {', '.join(first)}{rest}")

    columns = getattr(getattr(dataset, "X", None), "columns", None)
    named = {"Columns": columns, "Classes": study.task.classes}
    return [listed(title, names) for title, names in named.items() if names is not None]


class Contents:
    """`about` has each node's text; `titles` has the class of the step that a node works with."""

    def __init__(self, nodes: Nodes, study: Study, texts: Texts) -> None:
        self._nodes, self._study, self._texts = nodes, study, texts
        self._known: dict[int, int] = {}
        self.about = np.zeros(len(nodes), int)
        self.titles: dict[int, str] = {}
        self._fits()
        for i in nodes.of_kind("sweep", "recheck", "step", "step_sweep", "branch").tolist():
            self._step_or_sweep(i)
        self._inherit("score", "fit")
        self._inherit("scores", "sweep")
        self._inherit("rescores", "recheck")
        for step, transform in self._inherit("transform", "step"):
            self.titles[transform] = f"apply {self.titles.get(step, 'step')}"
        self.dataset = None
        for i in nodes.of_kind("data").tolist():
            self.dataset = getattr(nodes.values[i], "value", None)
            self.about[i] = texts.add("\n".join(describe_data(self.dataset, study)))
        for family in nodes.families:
            noun = {"propose": "round", "importance": "block"}.get(family.kind)
            if noun and family.indices.size:
                self.about[family.span] = [texts.add(f"{noun} {n}") for n in family.indices[:, -1]]
            elif family.kind in ("markers", "refit_markers"):
                blocks = family.indices[:, -2 if family.kind == "markers" else -1]
                self.about[family.span] = [texts.add(f"block {n}") for n in blocks]
        rule = about.rule(rules.name_of(study.rule))
        self.about[nodes.of_kind("select")] = texts.add(f"The winner is {rule}.")

    def _fits(self) -> None:
        nodes, known, candidates = self._nodes, self._known, self._study.candidates
        self._of_candidate = [self._texts.add(self._texts.settings(p)) for p in candidates.params]
        known |= zip(map(id, candidates.recipes), self._of_candidate, strict=False)
        fits, found = nodes.of_kind("fit"), []
        proposed = self._texts.add(PROPOSED)
        for i, c in zip(fits.tolist(), nodes.item[fits].tolist(), strict=True):
            recipe = setting_of(nodes.values[i], Recipe)
            if recipe is not None and id(recipe) not in known:
                # In a fused task, a fit holds only the last step of its candidate.
                fused = nodes.tasks and 0 <= c < len(candidates)
                known[id(recipe)] = self._of_candidate[c] if fused else self._recipe(recipe)
            found.append(proposed if recipe is None else known[id(recipe)])
        self.about[fits] = found

    def _recipe(self, recipe: Recipe) -> int:
        return self._texts.add(self._texts.settings(recipe.params) if recipe.params else "")

    def _step_or_sweep(self, i: int) -> None:
        held = setting_of(self._nodes.values[i], (Recipe, Members, Variants))
        if held is None:
            return
        if id(held) not in self._known:
            self._known[id(held)] = self._recipe(held) if type(held) is Recipe else self._many(held)
        self.about[i] = self._known[id(held)]
        if type(held) is Recipe:
            self.titles[i] = _class_of(held)
        elif type(held) is Variants:
            self.titles[i] = f"{_class_of(held.shared)} sweep"

    def _many(self, held: Members | Variants) -> int:
        texts = self._texts
        if isinstance(held, Members):
            noun, members = "candidate", [self._of_candidate[c] for c in held.candidates]
        else:
            noun, members = "setting", [texts.add(texts.settings(s)) for s in held.settings]
        return texts.add(f"{_class_of(held.shared)}, {counted(len(members), noun)}", members)

    def _inherit(self, kind: str, giver: str) -> Iterable[tuple[int, int]]:
        nodes = self._nodes
        gives, takes = np.zeros((2, len(nodes)), bool)
        gives[nodes.of_kind(giver)] = takes[nodes.of_kind(kind)] = True
        along = gives[nodes.source] & takes[nodes.target]
        source, target = nodes.source[along], nodes.target[along]
        self.about[target] = self.about[source]
        return zip(source.tolist(), target.tolist(), strict=True)


def _class_of(recipe: Recipe) -> str:
    return type(recipe.template.estimator).__name__
