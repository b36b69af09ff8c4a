"""Which candidate a rule picks."""

import numpy as np
import pytest
from references import choose_among

import dnest

HIGH = dnest.OneSE({"name": "high"})


def winner(losses, **options):
    return choose_among(losses, **options).folds.params[0]["name"]


@pytest.mark.parametrize("scoring", ["mse", "neg_mean_squared_error"])
@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize(("gap", "expected"), [(0, "a"), (1e-13, "a"), (1e-11, "b")])
def test_ties_are_relative_and_go_to_the_first(scoring, scale, gap, expected):
    assert winner({"a": [scale * (1 + gap)] * 2, "b": [scale] * 2}, scoring=scoring) == expected


@pytest.mark.parametrize(("pooling", "expected"), [("rows", "a"), ("folds", "b")])
@pytest.mark.parametrize("uneven", [{"sizes": [9, 1]}, {"weights": [9, 1]}])
def test_pooling_governs_the_inner_loop(pooling, expected, uneven):
    assert winner({"a": [1, 9], "b": [3, 3]}, pooling=pooling, **uneven) == expected


@pytest.mark.parametrize("scoring", ["mse", "neg_mean_squared_error"])
@pytest.mark.parametrize("sizes", [[4, 4, 4], [2, 3, 10]])
def test_one_se_reaches_exactly_one_weighted_standard_error(scoring, sizes):
    best, shares = np.array([8, 10, 15]), np.array(sizes) / sum(sizes)
    mean = shares @ best
    se = np.sqrt(shares @ (best - mean) ** 2 / 2)
    losses = {3: [mean + 1.001 * se] * 3, 1: best, 2: [mean + 0.999 * se] * 3}
    assert winner(losses, sizes=sizes, rule=HIGH, scoring=scoring) == 2


@pytest.mark.parametrize(
    ("simplicity", "expected"),
    [({"name": "low"}, 1), ({"name": "high"}, None), (lambda p: p["name"] != 5, 5)],
)
def test_simplicity_is_stated_not_guessed(simplicity, expected):
    losses = {3: [5, 15], None: [11, 11], 1: [12, 12], 5: [13, 13]}
    assert winner(losses, rule=dnest.OneSE(simplicity)) == expected


@pytest.mark.parametrize(("order", "expected"), [("ab", 1), ("ba", 2)])
def test_earlier_entries_of_simplicity_come_first(order, expected):
    params = [{"a": 1, "b": 1}, {"a": 2, "b": 1}, {"a": 1, "b": 2}]
    inner = dnest.InnerScores(params, np.ones(3), np.ones((3, 2)), np.ones(2), False)
    assert dnest.OneSE(dict.fromkeys(order, "high"))(inner) == expected


def test_a_callable_chooses_among_the_candidates_that_have_scores():
    def lowest_worst_fold(inner):
        assert [params["name"] for params in inner.params] == ["a", "b"]
        return inner.fold_scores.max(axis=1).argmin()

    with pytest.warns(dnest.DnestWarning, match="1 of 3 candidates failed"):
        assert winner({"nan": [0, np.nan], "a": [1, 6], "b": [5, 5]}, rule=lowest_worst_fold) == "b"


def test_a_callable_cannot_change_the_candidates():
    assert winner({0: [1, 1]}, rule=lambda inner: inner.params[0].pop("name")) == 0


@pytest.mark.parametrize("choice", [-1, 2, 0.0, None, True])
def test_a_choice_that_is_no_position_fails_the_run(choice):
    with pytest.raises(dnest.FitError, match="from 0 to 1"):
        winner({"a": [1, 1], "b": [2, 2]}, rule=lambda inner: choice)


def test_the_run_fails_when_no_candidate_is_left():
    with pytest.raises(dnest.FitError, match=r"No candidate can win.*mse is NaN"):
        winner({"a": [1, np.nan], "b": [np.inf, 2]})
