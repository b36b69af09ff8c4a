"""Which estimators read genotypes from disk, and room in memory for those that do not."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from dnest.data.checks import CheckedData
from dnest.data.features import features_of
from dnest.data.genotypes import Genotypes
from dnest.procedure.estimators.traits import takes_genotypes

_BYTES_PER_CALL = 4 + 3 * 8  # the array; a training set, its transform and a solver's copy


def check_room(genotypes: Genotypes) -> None:
    calls = len(genotypes) * genotypes.n_markers
    what = f"As an array ({4e-9 * calls:,.1f} GB) and the copies that a fit makes"
    genotypes.check_fits(_BYTES_PER_CALL * calls, what)


def as_taken_by(estimator: Any, data: CheckedData) -> CheckedData:
    """Genotypes become a frame once, unless the estimator reads them from disk."""
    if data.genotypes is None or takes_genotypes(estimator):
        return data
    check_room(data.genotypes)
    frame = data.genotypes.to_frame()
    return replace(data, dataset=data.dataset.with_features(frame), features=features_of(frame))


def needs_array(estimators: Iterable[Any]) -> bool:
    return not all(map(takes_genotypes, estimators))
