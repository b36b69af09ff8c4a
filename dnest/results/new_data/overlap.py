"""Signs that the rows of a validation had a part in training."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dnest.data.checks import CheckedData
from dnest.data.profile import profile_of
from dnest.results.finished import FinishedRun
from dnest.stats.digests import digest_of_features

_FEWEST_CHANGES = 10  # of y from one row to the next; tables sorted by class agree by chance


def is_training_data(run: FinishedRun, data: CheckedData) -> bool:
    """The same X, also with its rows in another order."""
    if data.n_rows != run.record.n_rows:
        return False
    X, digest = (
        data.dataset.X if data.genotypes is None else data.genotypes,
        run.record.digests["X"],
    )
    if digest is not None and digest_of_features(X) == digest:
        return True
    if data.genotypes is not None:
        return False  # the covariates alone do not show it
    figures = ["min", "max", "mean", "sd"]
    old, new = (one.reindex(columns=figures).dropna() for one in (run.profile, profile_of(X)))
    # Whole numbers alone can agree by design, as the factors of a repeated trial do.
    measured = not old.empty and not run.profile.whole[old.index].all()
    return measured and old.shape == new.shape and np.allclose(old, new, rtol=1e-9, atol=1e-12)


def on_overlap(run: FinishedRun, new: pd.DataFrame) -> Iterator[str]:
    """`new` is the validation's table of predictions."""
    old = run.predictions.drop_duplicates("row")
    if "y_true" in new:
        # Ids that are mere positions are shared by any two tables, but their outcomes are not.
        outcomes = old.drop_duplicates("id", keep=False)
        outcomes = outcomes.set_index(outcomes["id"].astype(str)).y_true
        shared = new[new["id"].astype(str).isin(outcomes.index)]
        y = shared.y_true.to_numpy()
        varies = np.count_nonzero(y[1:] != y[:-1]) >= _FEWEST_CHANGES
        if varies and np.array_equal(y, outcomes[shared["id"].astype(str)].to_numpy()):
            yield (
                f"{len(y):,} of these {len(new):,} rows have the id and the outcome of a training "
                "row. If they are training rows, the figures are optimistic."
            )
    if "group" in old and "group" in new:
        groups = pd.Index(new["group"].astype(str).unique())
        if n := groups.isin(old["group"].astype(str)).sum():
            yield (
                f"{n:,} of these {len(groups):,} groups have the name of a training group. If they "
                "are the same, the figures are optimistic for new groups."
            )
