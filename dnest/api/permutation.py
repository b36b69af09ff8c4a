"""Whether a whole tuning procedure predicts better than chance."""

from dataclasses import dataclass
from typing import Any

from dnest.api.nested_cv import NestedCV, split_options
from dnest.api.result import Result
from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.procedure.splits.arguments import check_count


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest:
    """What `permutation_test` gives back.

    Attributes
    ----------
    result : Result
        The run on the real y. Its summary, report and saved files include the test.
    """

    result: Result

    @property
    def p_value(self) -> float:
        """(1 + the permutations that did at least as well) / (1 + the permutations)."""
        test = self.result.record.permutation_test
        assert test is not None
        return test["p_value"]

    @property
    def estimate(self) -> float:
        """The first metric on the real y."""
        return self.result.estimate

    @property
    def null_scores(self) -> Array:
        """The same under each permutation."""
        return self.result.null_scores["score"].to_numpy()

    def __repr__(self) -> str:
        return repr(self.result)


def permutation_test(
    cv: NestedCV, X: Any, y: Any, *, n_permutations: int = 200, **options: Any
) -> PermutationTest:
    """Run the whole nested procedure on y, and again on each of many permutations of y.

    With `groups`, y is permuted between whole groups if it is constant within each, and otherwise
    within them. Outer folds that you give keep their own targets. Time-ordered rows are refused.

    Parameters
    ----------
    cv : NestedCV
    X, y : as `NestedCV.plan` takes them
    n_permutations : int
        The p-value cannot be below 1 / (1 + n_permutations).
    **options
        Those of `NestedCV.plan` and `Plan.run`. A `store` resumes, and can be given more
        permutations later.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> cv = NestedCV(Ridge(), {"alpha": [0.01, 0.1, 1]})
    >>> permutation_test(cv, *load_diabetes(return_X_y=True), n_permutations=19).p_value
    0.05
    """
    if not isinstance(cv, NestedCV):
        raise InputError(f"cv must be a dnest.NestedCV; received {cv!r:.60}.")
    check_count("n_permutations", n_permutations, 1)
    of_plan, of_run = split_options("permutation_test", options)
    return PermutationTest(cv.plan(X, y, **of_plan).run(n_permutations=n_permutations, **of_run))
