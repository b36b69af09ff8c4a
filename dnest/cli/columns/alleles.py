"""Flipping new genotypes, so that they count the same alleles as the training data.

PLINK counts the rarer allele of each file, so two files of one population often differ.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dnest.cli.columns.names import ColumnFinder
from dnest.cli.output.console import say
from dnest.data.files import Table
from dnest.errors import InputError
from dnest.views.words import counted

_UNSEEN = ("0", ".")  # PLINK's names for an allele that no sample of the file has


def align_alleles(
    X: pd.DataFrame, table: Table, finder: ColumnFinder, record: Mapping[str, Any]
) -> pd.DataFrame:
    given, flipped = dict(zip(table.genotypes, table.alleles, strict=True)), []
    for name, trained in record["alleles"].items():
        new = given.get(finder.find(name) or name, trained)
        if new == trained or _agree(trained.split(), new.split()):
            continue
        if not _agree(trained.split(), new.split()[::-1]):
            raise InputError(
                f"Marker {name!r} had the alleles {trained} in training, but has {new} in the new "
                "data. Bring both sets to the same strand and build."
            )
        flipped.append(name)
    if not flipped:
        return X
    say(
        f"{counted(len(flipped), 'marker')} counted the other allele, and now count as in training."
    )
    return pd.concat([X.drop(columns=flipped), 2 - X[flipped]], axis=1)[X.columns]


def _agree(trained: list[str], new: list[str]) -> bool:
    """Whether one pair of different alleles, in this order, fits both."""
    joint = [{a, b}.difference(_UNSEEN) for a, b in zip(trained, new, strict=True)]
    return all(len(alleles) <= 1 for alleles in joint) and not joint[0] & joint[1]
