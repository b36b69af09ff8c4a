"""scikit-learn's logistic regression with an L1 part, and how far off its solvers stop."""

from collections.abc import Callable

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.linear import fixed_signs
from dnest.sweeps.solvers.likelihoods import Likelihood
from dnest.sweeps.solvers.path.solver import Path
from dnest.sweeps.solvers.strides import steps

# From the coefficients and the L1 penalties: the typical violation of optimality that a plain fit
# leaves in a coefficient that is off zero.
Slack = Callable[[Array, Array], float]


def logistic_path(
    data: Standardized,
    likelihood: Likelihood,
    penalties: Array,
    factors: tuple[Array, Array],
    slack: Slack,
    tol: float,
) -> tuple[Array, Array]:
    """Solutions and errors of shape (penalties, outputs, columns); NaN where none was found.

    A penalty times the `factors` gives each column's l1 and l2.
    """
    start = np.zeros((len(likelihood.intercepts), len(data.squares)))
    start[:, factors[0] == 0] = likelihood.intercepts[:, None]
    path = Path(data.matrix, likelihood, start, data.squares)
    pulls = abs(path.working.reference) / np.where(factors[0] > 0, factors[0], np.inf)
    solutions, errors = np.zeros((2, len(penalties), *start.shape))
    for penalty, is_wanted in steps(penalties, pulls.max() or penalties.max(), 0.6):
        l1, l2 = (penalty * factor for factor in factors)
        converged = path.solve(l1, l2, tol if is_wanted else 1e-2)
        if is_wanted:
            coefs, at = path.coefs, penalties == penalty
            solutions[at] = coefs if converged else np.nan
            # A solver mostly stops short, as if the penalty were a little stronger.
            signs = fixed_signs(coefs.shape).ravel()[path.working.members]
            push = slack(coefs, l1) * (np.sign(path.w) / 2 + signs)
            errors[at] = path.response(push, l1, l2)
    if len(start) > 1:  # the same shift in every intercept changes nothing
        for values in solutions, errors:
            values[..., factors[0] == 0] -= values[..., factors[0] == 0].mean(axis=1, keepdims=True)
    return solutions, errors
