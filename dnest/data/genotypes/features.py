"""What dnest asks of X, answered for genotypes without reading their calls."""

from typing import Any

import numpy as np
import pandas as pd

from dnest.data.features import Features, Spell, features_of
from dnest.data.genotypes.selection import Genotypes
from dnest.data.rows import Array

_SAMPLED_MARKERS = 256


@features_of.register(Genotypes)
class GenotypeFeatures(Features):
    values: Genotypes

    @property
    def names(self) -> pd.Index:  # type: ignore[override]
        return self.values.columns

    @property
    def index(self) -> pd.Index:  # type: ignore[override]
        return self.values.index

    def take(self, rows: Array) -> Any:
        return self.values[rows]

    def to_digest(self, spell: Spell) -> list[Array]:
        """Of the table and evenly spaced markers, which tell one cohort from another."""
        X = self.values
        sampled = np.arange(0, X.n_markers, max(1, X.n_markers // _SAMPLED_MARKERS))
        table = features_of(X.table).to_digest(spell) if X.table.shape[1] else []
        return [np.array(X.shape), X.counts(sampled), *table]
