"""What a run keeps of its data from planning until its result is assembled."""

from datetime import date, timedelta
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.checks import CheckedData
from dnest.data.features import features_of
from dnest.data.profile import profile_of
from dnest.procedure.genotypes import needs_array
from dnest.procedure.metrics.costs import Costs
from dnest.procedure.study import Study
from dnest.procedure.tasks.target import Truth
from dnest.runtime.store.code import digest_with_code
from dnest.stats.digests import digest_of_features, digests_of_rows

# Types whose `str` shows their whole value.
_PLAIN_TYPES = (str, bytes, Number, date, timedelta, np.generic)


class DataSummary:
    """Targets, names and digests that the tables and the record need. It holds no X."""

    def __init__(self, study: Study, checked: CheckedData, weigh_fits: bool) -> None:
        data, self.ids, self.weigh_fits = checked.dataset, checked.ids, weigh_fits
        given = data.X if checked.genotypes is None else checked.genotypes
        self.truth = Truth.of(data, study.task)
        self.groups = data.per_row.get("groups")
        self.subjects = checked.subjects
        self.feature_names = features_of(data.X).names
        has_model = study.design.final is not None and not study.pairwise
        in_memory = needs_array(template.estimator for template in study.candidates.templates)
        self.profile = profile_of(given, markers=in_memory) if has_model else pd.DataFrame()
        self.target_names = getattr(data.y, "columns", None)
        self._design, self._digests_of_X = study.design, _digests_of(given)
        self.scoring = {name: _definition(entry, study) for name, entry in study.scoring.items()}

    def digests(self) -> dict[str, str | None]:
        return self._digests_of_X | digests_of_rows(self._design, self.truth)


def _digests_of(X: Any) -> dict[str, str | None]:
    """A digest of the cells' text, and a second of their content if any are other objects.

    The text of an object can leave out its values, or hold its address.
    """
    has_objects = False

    def as_text(cell: Any) -> str:
        nonlocal has_objects
        has_objects = has_objects or not isinstance(cell, _PLAIN_TYPES)
        return str(cell)

    digests = {"X": digest_of_features(X, as_text)}
    if has_objects:
        digests["objects in X"] = digest_of_features(X, digest_with_code)
    return digests


def _definition(entry: Any, study: Study) -> Any:
    """A metric's name, a matrix of costs, or a digest of the user's own code."""
    if isinstance(entry, Costs) and study.task.classes is not None:
        return entry.by_class(study.task.classes.tolist()).tolist()
    return entry if isinstance(entry, str) else {"digest": digest_with_code(entry)[:16]}
