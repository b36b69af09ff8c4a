"""New genotypes, made to count the alleles that a model was trained on.

PLINK counts the rarer allele of each file, so two files of one population often differ.
"""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dnest.cli.columns.names import Header
from dnest.cli.output.console import say
from dnest.data.files import Table
from dnest.errors import InputError
from dnest.views.words import counted

_UNSEEN = ("0", ".")  # PLINK's names for an allele that no sample of the file has


def counting_as_in_training(
    X: pd.DataFrame, table: Table, header: Header, record: Mapping[str, Any]
) -> pd.DataFrame:
    given, turned = dict(zip(table.genotypes, table.alleles, strict=True)), []
    for name, trained in record["alleles"].items():
        new = given.get(header.find(name) or name, trained)
        if new == trained or _agree(trained.split(), new.split()):
            continue
        if not _agree(trained.split(), new.split()[::-1]):
            raise InputError(
                f"Marker {name!r} had the alleles {trained} in training, but has {new} in the new "
                "data. Bring both sets to the same strand and build."
            )
        turned.append(name)
    if not turned:
        return X
    say(f"{counted(len(turned), 'marker')} counted the other allele, and now count as in training.")
    return pd.concat([X.drop(columns=turned), 2 - X[turned]], axis=1)[X.columns]


def _agree(trained: list[str], new: list[str]) -> bool:
    """Whether one pair of different alleles, in this order, fits both."""
    joint = [{a, b}.difference(_UNSEEN) for a, b in zip(trained, new, strict=True)]
    return all(len(alleles) <= 1 for alleles in joint) and not joint[0] & joint[1]
