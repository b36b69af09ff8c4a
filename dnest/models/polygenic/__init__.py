"""Polygenic scores, fitted to genotypes that stay on disk."""
