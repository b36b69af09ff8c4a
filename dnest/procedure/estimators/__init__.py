"""From the user's estimator to the recipes that fit it."""
