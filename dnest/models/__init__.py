"""Estimators of dnest's own, of which the presets are made."""
