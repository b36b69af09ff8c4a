"""Each check fires where it should, and keeps quiet where it should."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from references import classification, regression, run
from report_cases import dialled, numeric, told, with_questions
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB

X, Y = regression(60)


def found(result, check):
    table = result.checks()
    return table[table.check == check]


def quietly(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return run(*args, **options)


def rising(**dials):
    return 1 + next(iter(dials.values()))


def falling(**dials):
    value = next(iter(dials.values()))
    return 0.5 if value is None else 1 + 1 / value


def test_a_sound_run_has_no_findings():
    table = run(Ridge(), {"alpha": [1, 1000]}, X, X[:, 0] + Y / 9).checks()
    assert list(table) == ["check", "level", "finding", "advice"]
    assert table.empty


@pytest.mark.parametrize(
    ("loss", "grid", "edge"),
    [
        (rising, {"alpha": [10, 1, 100]}, "lowest alpha, 1."),
        (rising, {"C": [1, 10, 100]}, "lowest C, 1."),
        (lambda a: 9 - 1 / a, {"a": [1e3, 1e4, 1e5]}, "lowest a, 1000."),  # far from the best
        (falling, {"max_depth": [1, 2, 3]}, "highest max_depth, 3."),
        (falling, {"C": [0.01, 0.1, 1]}, "highest C, 1."),
        (rising, {"n_neighbors": [3, 5, 9]}, "lowest n_neighbors, 3."),
        (lambda max_depth: max_depth or 99, {"max_depth": [2, 4, None]}, "lowest max_depth, 2."),
        (lambda a, b: a + abs(b - 2), {"a": [1, 2, 3], "b": [1, 2, 3]}, "lowest a, 1."),
        # Another grid goes lower, but for another kernel.
        (
            lambda C, kernel: C + 50 * (kernel == "b"),
            [{"kernel": ["a"], "C": [2, 4, 8]}, {"kernel": ["b"], "C": [0.5, 1, 2]}],
            "lowest C, 2.",
        ),
    ],
)
def test_a_winner_at_an_edge(loss, grid, edge):
    (row,) = found(dialled(loss, grid), "edge").itertuples()
    assert edge in row.finding
    assert "In 3 of 3 outer folds" in row.finding
    assert "after seeing the outer scores makes those scores optimistic" in row.advice


@pytest.mark.parametrize(
    ("loss", "grid"),
    [
        (lambda a: 1 + abs(a - 2), {"a": [1, 2, 3]}),
        (rising, {"alpha": [1, 2]}),
        (lambda kind: ord(kind), {"kind": ["a", "b", "c"]}),
        (rising, {"alpha": [0, 1, 2]}),
        (rising, {"n_neighbors": [1, 3, 5]}),
        (rising, {"min_samples_split": [2, 5, 10]}),
        (rising, {"random_state": [1, 2, 3]}),
        (falling, {"l1_ratio": [0.1, 0.5, 1]}),
        (falling, {"max_depth": [2, 4, 8, None]}),
        (lambda d: 5 if d is None else 1 + 1 / d, {"d": [2, 4, 8, None]}),
        (rising, {"alpha": [1e-4, 1e-3, 1e-2, 0.1, 1]}),  # it has levelled off
        (lambda a: 1 + (a == 2) / 1e4 + a / 1e5, {"a": [1, 2, 3]}),  # a ripple
        (lambda a: 1, {"a": [1, 2, 3]}),  # a tie, which the first wins
        (lambda a: 1 + abs(a - 3), [{"a": [1, 2, 3]}, {"a": [4, 5, 6]}]),
    ],
)
def test_what_is_no_edge(loss, grid):
    assert found(dialled(loss, grid), "edge").empty


def test_an_edge_that_wins_few_folds_is_no_edge():
    result = dialled(rising, {"alpha": [1, 10, 100]})
    assert found(replace(result, folds=result.folds.assign(candidate=[0, 1, 1])), "edge").empty


def test_an_edge_follows_the_direction_of_the_metric():
    result = dialled(rising, {"alpha": [1, 10, 100]}, scoring="neg_mean_squared_error")
    assert "lowest alpha" in found(result, "edge").finding.item()


def test_off_the_grid_an_edge_needs_a_trend():
    points = np.random.default_rng(0).uniform(1, 2, (30, 2))
    points[points[:, 0].argmin(), 1] = 2.5  # b does not matter, and its highest value wins
    result = dialled(lambda a, b: a, [{"a": [a], "b": [b]} for a, b in points])
    result = told(result, search={"kind": "random", "description": "a random search"})
    assert "lowest a," in found(result, "edge").finding.item()


@pytest.mark.parametrize(
    ("loss", "name", "power", "fires"),
    [(falling, "l1_ratio", 1, 0), (falling, "C", 1, 1), (rising, "C", 1, 0), (rising, "C", 6, 1)],
)
def test_draws_that_come_near_a_natural_bound_are_no_edge(loss, name, power, fires):
    result = dialled(loss, {name: np.linspace(0.03, 0.97, 20) ** power})
    result = told(result, search={"kind": "random", "description": "a random search"})
    assert len(found(result, "edge")) == fires


def test_a_flat_surface():
    flat = found(run(Ridge(), {"alpha": [1e-4, 1e-3, 1e-2]}, X, Y), "flat")
    assert "optimistic" in flat.advice.item()
    assert found(run(Ridge(), {"alpha": [1e-4, 1e3]}, X, Y), "flat").empty
    assert found(run(Ridge(), [{}], X, Y), "flat").empty


def test_failed_fits():
    result = quietly(Ridge(), {"alpha": [-1, 1, 100]}, X, Y)
    assert "1 of 3 candidates failed in 6 inner fits" in found(result, "failed").finding.item()
    assert "alpha=-1" in found(result, "failed").finding.item()
    assert found(result, "edge").empty
    assert found(numeric(), "failed").empty


@pytest.mark.parametrize(("others", "level"), [([], "warning"), ([1000], "note")])
def test_unconverged_fits_matter_more_when_they_win(others, level):
    alike = X + 5 * X[:, :1]
    result = quietly(Lasso(1e-3), {"max_iter": [1, *others]}, alike, Y)
    assert found(result, "unconverged").level.item() == level
    assert found(result, "warned").empty
    assert found(numeric(), "unconverged").empty


def test_other_warnings():
    def loss(a):
        warnings.warn("mind the gap", FutureWarning, stacklevel=1)
        return a

    with pytest.warns(FutureWarning):
        assert "mind the gap" in found(dialled(loss, {"a": [1]}), "warned").finding.item()


def test_folds_too_small_for_the_metric():
    def small(**options):
        return found(run(Ridge(), [{}], X, Y, **options), "small_folds")

    assert "only 4 rows" in small(outer=15, scoring="pearson_r").finding.item()
    assert not small(outer=15, scoring="r2", pooling="folds").empty
    assert small(outer=3, scoring="pearson_r").empty
    assert small(outer=15, scoring=["r2", "mse"]).empty
    assert small(outer=15, scoring="mse", pooling="folds").empty


def test_too_few_rows_of_a_class():
    y = np.where(np.arange(60) < 6, "rare", "common")

    def checks(metric):
        return run(GaussianNB(), [{}], X, y, scoring=metric).checks().set_index("check").finding

    assert "only 2 rows of class rare" in checks("roc_auc")["small_folds"]
    assert "only 6 held-out rows of class rare" in checks("f1:rare")["rare_class"]
    assert {"small_folds", "rare_class"}.isdisjoint(checks("accuracy").index)


@pytest.mark.parametrize(("size", "fires"), [(10, True), (3, False)])
def test_few_groups(size, fires):
    result = run(Ridge(), [{}], X, Y, {"groups": np.arange(60) // size})
    assert len(found(result, "few_groups")) == fires


@pytest.mark.parametrize("metric", ["mse", "r2", "neg_mean_absolute_error"])
def test_no_gain_over_the_baseline(metric):
    noise = np.random.default_rng(1).normal(size=60)
    assert not found(run(Ridge(), [{}], X, noise, scoring=metric), "no_gain").empty
    assert found(run(Ridge(), [{}], X, X[:, 0] + noise / 9, scoring=metric), "no_gain").empty


def test_worse_than_the_baseline():
    assert "worse than" in found(dialled(rising, {"a": [1]}), "no_gain").finding.item()


def test_an_undefined_metric():
    scoring = {"mse": "mse", "odd": lambda model, X, y: np.nan}
    result = quietly(Ridge(), [{}], X, Y, scoring=scoring)
    assert found(result, "undefined").finding.item().startswith("odd is undefined")


def test_chance_and_unstable_features():
    result = with_questions(run(LogisticRegression(), [{}], *classification()))
    assert found(result, "chance").empty
    test = {"p_value": 0.1, "n_permutations": 9, "scheme": ""}
    assert "at least 99" in found(told(result, permutation_test=test), "chance").advice.item()
    for index, fires in [(0.1, True), (0.8, False)]:
        stability = {"index": index, "low": 0, "high": 1}
        assert len(found(told(result, stability=stability), "unstable_features")) == fires
