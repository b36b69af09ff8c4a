"""The rows that estimators are really given, in both loops and in the final model's tuning."""

import numpy as np
import pandas as pd
import pytest
from references import ScriptedClassifier, splits_seen
from sklearn import model_selection as ms
from sklearn.linear_model import Ridge

import dnest

N = 120
RNG = np.random.default_rng(0)
ZEROS, NUMBERS = np.zeros(N), RNG.lognormal(size=N)
LABELS = RNG.permutation(np.repeat([0, 1, 2], [80, 28, 12]))
GROUPS = RNG.integers(40, size=N)


def loops(y=ZEROS, per_row=None, **options):
    """Each cross-validation that is run: the rows that it divides, and its splits."""
    outer, inner, final = splits_seen(y, per_row, **{"inner": 3, "final": True} | options)
    assert final
    within = [(train, splits) for (train, _), splits in zip(outer, inner, strict=True)]
    return [(np.arange(N), outer), *within, (np.arange(N), final)]


def listed(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits]


def assert_partition(rows, splits):
    assert sorted(np.concatenate([test for _, test in splits])) == sorted(rows)
    assert all(sorted([*train, *test]) == sorted(rows) for train, test in splits)


def imbalance(values, splits):
    counts = [np.bincount(values[test], minlength=values.max() + 1) for _, test in splits]
    return np.ptp(counts, axis=0).max()


def test_plain_folds_are_shuffled_and_even():
    for rows, splits in loops(outer=7):
        assert_partition(rows, splits)
        assert np.ptp([len(test) for _, test in splits]) <= 1
        assert all(np.ptp(test) > N / 2 for _, test in splits)


@pytest.mark.parametrize(
    "given",
    [
        {"y": LABELS, "kind": ScriptedClassifier},
        {"per_row": {"stratify": LABELS}},
        {"per_row": {"stratify": pd.Categorical(np.array(list("cab"))[LABELS])}},
        {"per_row": {"stratify": LABELS}, "outer": ms.StratifiedKFold(3)},
    ],
)
def test_strata_are_spread_evenly(given):
    for rows, splits in loops(**given):
        assert_partition(rows, splits)
        assert imbalance(LABELS, splits) <= 1


@pytest.mark.parametrize("values", [NUMBERS, NUMBERS.astype(object)], ids=["float", "object"])
def test_continuous_strata_are_quantile_bins_of_the_rows_being_split(values):
    for rows, splits in loops(per_row={"stratify": values}):
        edges = np.quantile(NUMBERS[rows], np.arange(1, 10) / 10, method="lower")
        assert imbalance(np.searchsorted(edges, NUMBERS), splits) <= 1


@pytest.mark.parametrize("groups", [GROUPS, GROUPS.astype(str), [(g % 5, g // 5) for g in GROUPS]])
def test_groups_stay_whole_and_sizes_are_balanced(groups):
    for rows, splits in loops(per_row={"groups": groups}):
        assert_partition(rows, splits)
        assert not any(set(GROUPS[train]) & set(GROUPS[test]) for train, test in splits)
        assert np.ptp([len(test) for _, test in splits]) <= 3


def test_groups_are_stratified_too():
    groups = np.arange(N) // 2
    y = (groups < 9).astype(int)
    for _, splits in loops(y, {"groups": groups}, kind=ScriptedClassifier):
        assert imbalance(y, splits) <= 2


DAYS = RNG.integers(40, size=N)
DATES = pd.Timestamp("2024-03-01") + pd.to_timedelta(DAYS, "h")
ZONES = ["Asia/Tokyo", "America/Lima"]


@pytest.mark.parametrize(
    "time",
    [
        DAYS,
        DATES,
        DATES.tz_localize("UTC").tz_convert(ZONES[0]),
        [t.tz_convert(ZONES[i % 2]) for i, t in enumerate(DATES.tz_localize("UTC"))],
        DATES.to_period("h"),
        (pd.Timestamp("2024") + pd.to_timedelta(DAYS, "D")).date,
        pd.Categorical.from_codes(DAYS, [f"day {d}" for d in range(40)], ordered=True),
    ],
)
def test_time_trains_on_all_of_the_past_and_keeps_ties_together(time):
    for rows, splits in loops(per_row={"time": time}):
        assert len(splits) == 3
        for train, test in splits:
            first, last = DAYS[test].min(), DAYS[test].max()
            assert set(train) == {row for row in rows if DAYS[row] < first}
            assert set(test) == {row for row in rows if first <= DAYS[row] <= last}
        assert max(len(train) + len(test) for train, test in splits) == len(rows)


def test_time_and_groups_hold_together():
    groups = np.arange(N) // 4
    for _, splits in loops(per_row={"time": np.arange(N), "groups": groups}):
        assert all(groups[train].max() < groups[test].min() for train, test in splits)


def test_time_overrules_stratify_with_a_warning():
    with pytest.warns(dnest.DnestWarning, match="stratify"):
        loops(per_row={"time": DAYS, "stratify": LABELS})


def test_a_time_series_splitter_orders_the_inner_loop_too():
    for _, splits in loops(outer=ms.TimeSeriesSplit(3)):
        assert all(train.max() < test.min() for train, test in splits)


@pytest.mark.parametrize(
    "names", [[1, 5, 9], ["a", "b", "c"], pd.date_range("2024", periods=3), [0.5, 1.5, 2.5]]
)
def test_fold_ids_are_the_outer_folds(names):
    outer, _, _ = splits_seen(ZEROS, {"fold_ids": np.array(names)[LABELS]})
    assert listed(outer) == listed(ms.PredefinedSplit(LABELS).split())


def test_fold_id_minus_one_is_only_trained_on():
    outer, _, _ = splits_seen(ZEROS, {"fold_ids": LABELS - 1}, outer=2)
    assert listed(outer) == listed(ms.PredefinedSplit(LABELS - 1).split())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("options", "per_row"),
    [
        ({"repeats": 2}, {}),
        ({"repeats": 2}, {"groups": GROUPS}),
        ({"repeats": 2, "outer": ms.KFold(3, shuffle=True)}, {}),
        ({"outer": ms.RepeatedKFold(n_splits=3, n_repeats=2)}, {"groups": np.arange(N)}),
    ],
)
def test_repeats_are_different_partitions(options, per_row):
    outer, _, _ = splits_seen(ZEROS, per_row, **options)
    assert_partition(range(N), outer[:3])
    assert_partition(range(N), outer[3:])
    assert len({tuple(test) for _, test in outer}) == 6


def test_aligned_inner_folds_are_the_other_outer_folds_of_the_repeat():
    outer, inner, final = splits_seen(ZEROS, outer=4, repeats=2, inner="aligned", final=True)
    for k, splits in enumerate(inner):
        others = [outer[j][1].tolist() for j in range(8) if j // 4 == k // 4 and j != k]
        assert [test.tolist() for _, test in splits] == others
        assert_partition(outer[k][0], splits)
    assert sorted(listed(final)) == sorted(listed(outer[:4]))


@pytest.mark.parametrize(
    "splitter",
    [ms.GroupKFold(3), ms.GroupShuffleSplit(2, random_state=0), ms.StratifiedGroupKFold(2)],
)
def test_a_splitter_is_used_as_it_is(splitter):
    for rows, splits in loops(LABELS, {"groups": GROUPS}, outer=splitter, inner=splitter):
        expected = [(rows[a], rows[b]) for a, b in splitter.split(rows, LABELS[rows], GROUPS[rows])]
        assert sorted(listed(splits)) == sorted(listed(expected))


@pytest.mark.parametrize(
    "folds",
    [3, ms.ShuffleSplit(2), ms.KFold(2, shuffle=True, random_state=np.random.RandomState(0))],
)
def test_the_seed_alone_decides_the_folds(folds):
    first, again, other = (
        [sorted(listed(splits)) for _, splits in loops(outer=folds, inner=folds, seed=seed)]
        for seed in (1, 1, 2)
    )
    assert first == again
    assert all(a != b for a, b in zip(first, other, strict=True))


def test_five_years_are_enough_for_two_folds_in_each_loop():
    years = np.repeat(np.arange(2006, 2011), 8)
    cv = dnest.NestedCV(Ridge(), {"alpha": [1]}, outer=2, inner=2)
    result = cv.run(np.eye(40), np.arange(40.0), time=years, scheduler="sync")
    assert result.folds[["n_train", "n_test"]].to_numpy().tolist() == [[24, 8], [32, 8]]


class Fixed:
    """A splitter that was made for the first `n` rows."""

    def __init__(self, n):
        self.n = n

    def split(self, X, y=None, groups=None):
        return ms.KFold(3).split(np.arange(self.n))


def planned(per_row=None, **options):
    return dnest.NestedCV(Ridge(), [{}], **options).plan(NUMBERS[:, None], ZEROS, **per_row or {})


@pytest.mark.parametrize("loop", ["outer", "inner"])
@pytest.mark.parametrize(
    ("splitter", "cause"),
    [
        *[(ms.PredefinedSplit(np.arange(n) % 3), f"has {n} fold") for n in (60, 96, N - 1, N + 1)],
        (Fixed(96), "never uses the last 24"),
        (ms.check_cv(list(Fixed(60).split(None))), "never uses the last"),
        (Fixed(N + 1), "row positions"),
    ],
)
def test_a_splitter_for_other_data_is_refused(loop, splitter, cause):
    with pytest.raises(dnest.InputError, match=cause):
        planned(**{loop: splitter})


@pytest.mark.parametrize(
    "splitter", [ms.KFold(3), ms.ShuffleSplit(2, train_size=0.4, random_state=0)]
)
def test_listed_splits_for_fewer_rows_are_refused_unless_they_are_masks(splitter):
    pairs = list(splitter.split(np.arange(80)))
    with pytest.raises(dnest.InputError, match=r"never uses the last.*mask"):
        planned(outer=pairs)
    planned(outer=[[np.isin(np.arange(N), side) for side in pair] for pair in pairs])


def test_splitters_may_leave_rows_out_by_design():
    few = ms.ShuffleSplit(2, train_size=0.2, test_size=0.1, random_state=0)
    planned(outer=list(few.split(ZEROS)), inner=few)
    planned(outer=ms.TimeSeriesSplit(3, max_train_size=20), inner=2)


@pytest.mark.parametrize("inner", [5, ms.KFold(4, shuffle=True), ms.PredefinedSplit(GROUPS % 3)])
def test_copies_of_a_row_stay_together(inner):
    rng = np.random.default_rng(0)
    samples = rng.integers(N, size=(2, N))
    outer = [(sample, np.setdiff1d(np.arange(N), sample)) for sample in samples]
    X = rng.normal(size=(N, 3))
    alphas = [0.1, 10, 100]
    plan = dnest.NestedCV(Ridge(), {"alpha": alphas}, outer=outer, inner=inner).plan(X, NUMBERS)
    expected = []
    for sample, branch in zip(samples, plan._study.design.branches, strict=True):
        splits = [(split.train.positions, split.test.positions) for split in branch.inner]
        assert_partition(sample, splits)
        assert not any(np.isin(train, test).any() for train, test in splits)
        for alpha in alphas:
            scores = ms.cross_val_score(
                Ridge(alpha), X, NUMBERS, cv=splits, scoring="neg_mean_squared_error"
            )
            expected += list(-scores)
    assert plan.run(scheduler="sync").inner.score.tolist() == pytest.approx(expected)


def test_the_advised_number_of_inner_folds_works():
    per_row = {"groups": np.minimum(np.arange(N) // 4, 11)}  # one large group, and 11 small ones
    with pytest.raises(dnest.InputError, match="at most") as refusal:
        planned(per_row, outer=3, inner=12)
    planned(per_row, outer=3, inner=int(str(refusal.value).split("at most ")[1].split()[0]))
