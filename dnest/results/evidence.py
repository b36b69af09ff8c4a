"""What a result holds beside the estimate, so that questions can be asked of it later."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.dataset import Dataset
from dnest.data.features import features_of
from dnest.data.rows import Array
from dnest.graph.nodes.node_results import Evaluation, Pooled
from dnest.procedure.metrics.costs import Costs
from dnest.procedure.study import Study
from dnest.procedure.tasks.target import Truth
from dnest.results.feature_table import summarize_features
from dnest.results.fold_layout import lay_out_folds
from dnest.runtime.store.code import digest_with_code
from dnest.stats.baseline import against_baseline
from dnest.stats.digests import digest_of_features, digests_of_rows

_SPELLED_WHOLE = (str, bytes, Number, date, timedelta, np.generic)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What must be known of the data to gather that. It holds no X."""

    truth: Truth
    groups: Array | None
    feature_names: pd.Index | None
    target_names: Sequence[Any] | None
    digests_of_X: dict[str, str | None]
    scoring: dict[str, Any]  # see `_definition`

    @classmethod
    def of(cls, study: Study, data: Dataset) -> "Evidence":
        return cls(
            Truth.of(data, study.task),
            data.per_row.get("groups"),
            features_of(data.X).names,
            getattr(data.y, "columns", None),
            _digests_of(data.X),
            {name: _definition(entry, study) for name, entry in study.scoring.items()},
        )

    def gather(
        self,
        study: Study,
        pooled: Sequence[Pooled],
        evaluations: Sequence[Evaluation],
        metrics: pd.DataFrame,
    ) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        """Tables of the result by name, and entries of `about`."""
        design, truth = study.design, self.truth
        baseline, no_skill = against_baseline(study, pooled, metrics, truth)
        codes = truth.codes if truth.classes is not None else None
        layout, order = lay_out_folds(design, codes)
        readings = [fold.features for fold in evaluations]
        features, stability = summarize_features(readings, self.feature_names, self.target_names)
        tables = {
            "baseline": baseline,
            "layout": layout,
            "features": features,
            "influence": _influence(study, pooled),
        }
        return tables, {
            "pooling": study.pooling,
            "task": study.task.recorded_name,
            "classes": None if study.task.classes is None else study.task.classes.tolist(),
            "baseline": no_skill,
            "layout_order": order,
            "stability": stability,
            "scoring": self.scoring,
            "partitions": bool(design.partitions),
            "time_ordered": bool(design.time_ordered),
            "y_fields": None if truth.y is None else list(truth.y.dtype.names or ()) or None,
            "digests": {**self.digests_of_X, **digests_of_rows(design, truth)},
        }


def _digests_of(X: Any) -> dict[str, str | None]:
    """An object's text can leave out its values or hold its address, so objects get a second."""
    has_objects = False

    def as_text(cell: Any) -> str:
        nonlocal has_objects
        has_objects = has_objects or not isinstance(cell, _SPELLED_WHOLE)
        return str(cell)

    digests = {"X": digest_of_features(X, as_text)}
    if has_objects:
        digests["objects in X"] = digest_of_features(X, digest_with_code)
    return digests


def _definition(entry: Any, study: Study) -> Any:
    """A metric's name, a matrix of costs, or for the user's own code a digest to tell it by."""
    if isinstance(entry, Costs) and study.task.classes is not None:
        return entry.by_class(study.task.classes.tolist()).tolist()
    return entry if isinstance(entry, str) else {"digest": digest_with_code(entry)[:16]}


def _influence(study: Study, pooled: Sequence[Pooled]) -> pd.DataFrame:
    """In the order of the table of predictions."""
    outer, n = study.design.outer, study.design.separation.n_rows
    places = np.concatenate([split.repeat * n + split.test.positions for split in outer])
    order = np.argsort(places, kind="stable")
    return pd.DataFrame(
        {
            metric.name: np.concatenate(one.influence)[order]
            for metric, one in zip(study.metrics, pooled, strict=True)
            if one.influence is not None
        }
    )
