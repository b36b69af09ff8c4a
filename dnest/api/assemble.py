"""Making a Result from the outputs of a graph, and warning of what went wrong in it."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from dnest.api.result import Result
from dnest.api.setup import Setup
from dnest.errors import Arg, Message, warn
from dnest.graph.keys import Key
from dnest.process_state import Caught
from dnest.results.assemble import assemble
from dnest.results.data_summary import DataSummary
from dnest.views.summary import failure_note


class Assembler:
    def __init__(self, setup: Setup, keys: list[Key]) -> None:
        self.study, self.keys, data = setup.study, keys, setup.data
        self.data = DataSummary(self.study, data, setup.procedure.weigh_fits)

    def __call__(self, values: Sequence[Any]) -> Result:
        run, caught = assemble(self.study, self.data, zip(self.keys, values, strict=True))
        result = Result(**vars(run))
        _announce(result, caught)
        return result


def _announce(result: Result, caught: list[Caught]) -> None:
    """One warning for all failures, and one for each kind that the fits gave."""
    if note := failure_note(result):
        warn(note)
    for metric, row in result.metrics.iterrows():
        if cause := row.get("cause"):
            lost = (
                "is NaN, so it has no estimate"
                if pd.isna(row.estimate)
                else "lacks its usual interval"
            )
            warn(f"{metric} {lost}. {cause}")
    by_category: dict[type[Warning], list[str]] = {}
    for category, text in caught:
        by_category.setdefault(category, []).append(text)
    for category, texts in by_category.items():
        message = Message(
            f"{texts[0]} ({len(texts):,} such warnings; see ", Arg("result.warnings"), ".)"
        )
        # Not every category can be made from a message alone.
        plain = next(
            c for c in category.__mro__ if "__init__" not in vars(c) or c.__module__ == "builtins"
        )
        warn(message, plain)
