"""Genotypes that stay on disk, as a kind of X."""

from dnest.data.genotypes.features import GenotypeFeatures
from dnest.data.genotypes.selection import Genotypes

__all__ = ["GenotypeFeatures", "Genotypes"]
