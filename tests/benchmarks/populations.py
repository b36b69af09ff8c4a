"""Populations that the simulations draw data sets from."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit


@dataclass(frozen=True)
class Population:
    """Gaussian features, of which the first five carry a linear signal of sd `signal`.

    `noise` is "normal", "t5" (Student's, with 5 degrees of freedom), "binary" (logistic) or
    "poisson" (y is a count divided by its weight). Weights are log-normal with `weight_sd`.
    Group sizes are log-normal too, about `group_size`; a group shares half of the variance of each
    feature, and an effect on y of sd 1.
    """

    noise: str = "normal"
    features: int = 10
    signal: float = 1.0
    intercept: float = 0.0
    weight_sd: float = 0.0
    group_size: int = 0

    def draw(self, rng, units):
        """X, y and the per-row arguments, for a number of rows or, with groups, of groups."""
        X, effect, per_row = rng.normal(size=(units, self.features)), 0, {}
        if self.group_size:
            sizes = np.ceil(self.group_size * rng.lognormal(-0.32, 0.8, units)).astype(int)
            groups = per_row["groups"] = np.repeat(np.arange(units), sizes)
            X = (X[groups] + rng.normal(size=(len(groups), self.features))) / np.sqrt(2)
            effect = rng.normal(size=units)[groups]
        n = len(X)
        if self.weight_sd:
            per_row["sample_weight"] = rng.lognormal(-(self.weight_sd**2) / 2, self.weight_sd, n)
        mean = self.intercept + self.signal * X[:, :5].sum(axis=1) / np.sqrt(5) + effect
        if self.noise == "binary":
            y = (rng.random(n) < expit(mean)).astype(int)
        elif self.noise == "poisson":
            exposure = per_row["sample_weight"]
            y = rng.poisson(exposure * np.exp(mean)) / exposure
        else:
            y = mean + (rng.standard_t(5, n) if self.noise == "t5" else rng.normal(size=n))
        return X, y, per_row
