"""What another cohort has of a model's markers, in words."""

import math
from collections.abc import Mapping
from typing import Any

from dnest.errors import warn
from dnest.results.new_data.marker_checks import Coverage
from dnest.views.words import counted

_DETAILS = {
    "n_swapped": "counted the other allele, and now count as in training",
    "n_other_strand": "had the other strand's alleles, and were turned",
    "n_other_alleles": "had other alleles, and are left out",
}


def describe_coverage(found: Mapping[str, Any]) -> str:
    """`found` has the fields of `Coverage`."""
    text = (
        f"Found {found['n_found']:,} of the score's {counted(found['n_markers'], 'marker')}, with "
        f"{_share(found['weight_found'])} of its weight; calls are there for "
        f"{_share(found['weight_called'])}."
    )
    return text + "".join(
        f" {counted(found[key], 'marker')} {words}."
        for key, words in _DETAILS.items()
        if found[key]
    )


def warn_of_gaps(coverage: Coverage) -> None:
    if absent := coverage.n_markers - coverage.n_found:
        warn(
            f"The new genotypes have {_share(coverage.weight_found)} of the score's weight. At "
            f"{counted(absent, 'marker')} that they lack, everyone gets the mean of training."
        )


def _share(value: float) -> str:
    """Rounded down, so that 100% is all of it."""
    return f"{math.floor(max(value, 0) * 1000 + 1e-6) / 10:g}%"
