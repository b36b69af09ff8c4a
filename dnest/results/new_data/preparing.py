"""New rows as the final model takes them, once they have passed the checks."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import pandas as pd

from dnest.data.genotypes import Genotypes
from dnest.data.genotypes.matching import ALLELES
from dnest.errors import InputError
from dnest.inspection.equation import coefficient_table, polygenic_score
from dnest.results.finished import FinishedRun
from dnest.results.new_data.column_checks import check_columns
from dnest.results.new_data.marker_checks import MARKERS, Coverage, Wanted


def prepare_rows(
    run: FinishedRun, model: Any, X: Any, accepted: Collection[str] | str
) -> tuple[Any, Coverage | None]:
    """For genotypes, also how much of the model's markers they have."""
    accepted = {accepted} if isinstance(accepted, str) else set(map(str, accepted))
    profile = run.profile
    if not isinstance(X, Genotypes):
        check_columns(profile, X, accepted)
        return X, None
    if polygenic_score(model) is None and ALLELES[0] not in profile:
        raise InputError(
            "The run's X was no Genotypes, so it does not say which alleles it counted. If these "
            "files count the same ones, give X.to_frame()."
        )
    profile = profile[profile[ALLELES[0]].isna()] if ALLELES[0] in profile else profile
    check_columns(profile, X.table, accepted - {MARKERS})
    wanted = wanted_markers(run, model, None, accepted)
    if polygenic_score(model) is not None:
        return X, wanted.check_files(X)
    counts, coverage = wanted.recount(X.markers.assign(id=X.columns[-X.n_markers :]), X.counts)
    table = X.table.loc[:, X.table.columns.astype(str).isin(profile["feature"])]
    return pd.concat([table, counts], axis=1).set_axis(X.index), coverage


def wanted_markers(
    run: FinishedRun, model: Any, trained: pd.DataFrame | None, accepted: Collection[str]
) -> Wanted:
    """`trained` has the id and alleles of each marker, if the run's X was no `Genotypes`."""
    if (score := polygenic_score(model)) is not None:
        return Wanted(score.markers, run.record.n_rows, MARKERS in accepted)
    if trained is None:
        trained = run.profile[["feature", *ALLELES]].dropna().rename(columns={"feature": "id"})
    ids = trained["id"].reset_index(drop=True)
    weights = pd.Series(1.0, ids)  # in a model without coefficients, all count alike
    with suppress(InputError, AttributeError):
        terms = coefficient_table(model)
        weights = terms["coefficient"].abs().groupby(terms["column"]).sum()
    profile = run.profile.reindex(columns=["feature", "mean", "rows"]).set_index("feature")
    markers = trained.reset_index(drop=True).assign(
        weight=weights.reindex(ids, fill_value=0.0).to_numpy(),
        frequency=profile["mean"].reindex(ids).to_numpy(float) / 2,
    )
    n_people = int(profile["rows"].max()) if len(profile) else run.record.n_rows
    return Wanted(markers, n_people, MARKERS in accepted)
