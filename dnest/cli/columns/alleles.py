"""New genotypes as a table that counts the same alleles as the training data.

PLINK counts the rarer allele of each file, so two files of one population often differ.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import pandas as pd

import dnest
from dnest.cli.columns.blocks import of_kind
from dnest.data.files import Table
from dnest.data.genotypes.matching import ALLELES
from dnest.results.new_data.marker_checks import Coverage
from dnest.results.new_data.preparing import wanted_markers


def recounted(
    result: dnest.Result, trained: Mapping[str, str], table: Table, accepted: Collection[str]
) -> tuple[pd.DataFrame, Coverage]:
    """`trained` has the alleles of a run whose markers were in memory."""
    markers = _listed(trained) if trained else None
    wanted = wanted_markers(result, result.final_model, markers, accepted)
    if (genotypes := table.on_disk) is not None:
        return wanted.recount(genotypes.markers.assign(id=genotypes.columns), genotypes.counts)
    # A plain table does not name its alleles, so they are taken to be those of training.
    unnamed = dict.fromkeys(of_kind(table.frame, "biuf"), "0 0")
    alleles = dict(zip(table.genotypes, table.alleles, strict=True)) or unnamed
    counts = table.frame[list(alleles)]
    return wanted.recount(_listed(alleles), lambda at: counts.iloc[:, at].to_numpy(float))


def with_raw_headings(table: Table, features: Collection[str]) -> Table:
    """A run on a plain table, as .raw files were in release 0.1, may know rs12 as rs12_A."""
    pairs = zip(table.genotypes, table.alleles, strict=True)
    headings, known = {name: f"{name}_{pair.split()[0]}" for name, pair in pairs}, set(features)
    renamed = {name: heading for name, heading in headings.items() if heading in known}
    return replace(table, frame=table.frame.rename(columns=renamed)) if renamed else table


def _listed(alleles: Mapping[str, str]) -> pd.DataFrame:
    rows = [(name, *pair.split()) for name, pair in alleles.items()]
    return pd.DataFrame(rows, columns=["id", *ALLELES], dtype=str)
