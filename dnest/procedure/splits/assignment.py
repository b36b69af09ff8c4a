"""Assigning rows to k folds: shuffled, by group or by time. Positions are among the given rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.errors import Arg, InputError

_MOST_BINS = 10
_MOST_LEVELS = 20  # numbers with more distinct values than this are taken as continuous
_MOST_BUNDLES = 1000


def strata_of(values: Array, n_folds: int, *, categorical: bool) -> Array:
    """Stratum numbers: the distinct values, or quantile bins where those are continuous."""
    codes, levels = pd.factorize(values, sort=values.dtype != object)
    if categorical or values.dtype.kind not in "fiumM":
        return codes
    repeated = len(values) >= n_folds * len(levels)
    if len(levels) <= _MOST_LEVELS and repeated:
        return codes
    n_bins = int(np.clip(len(values) // n_folds, 1, _MOST_BINS))
    edges = np.unique(np.quantile(codes, np.arange(1, n_bins) / n_bins, method="lower"))
    return np.searchsorted(edges, codes)


def deal_rows(n_rows: int, n_folds: int, strata: Array | None, rng: np.random.Generator) -> Array:
    """Each row's fold. Dealing in turn keeps folds, and strata in them, within one row of equal."""
    order = rng.permutation(n_rows)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    folds = np.empty(n_rows, dtype=int)
    folds[order] = np.arange(n_rows) % n_folds
    return folds


def spread_out(strata: Array, rng: np.random.Generator) -> Array:
    """A random order that starts with one of each stratum, and keeps their shares from there on."""
    shuffled = rng.permutation(len(strata))
    by_stratum = shuffled[np.argsort(strata[shuffled], kind="stable")]
    sizes = np.bincount(strata)
    ranks = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return by_stratum[np.argsort(ranks / np.repeat(sizes, sizes), kind="stable")]


def deal_groups(
    groups: Array, n_folds: int, strata: Array | None, rng: np.random.Generator
) -> Array:
    """Each row's fold: large groups first, each to the fold that it unbalances least."""
    bundles = _bundle(pd.factorize(groups)[0], n_folds, rng)
    strata = np.zeros_like(bundles) if strata is None else strata
    counts = np.zeros((bundles.max() + 1, strata.max() + 1))
    np.add.at(counts, (bundles, strata), 1)
    sizes = counts.sum(axis=1)
    # A group's share of each stratum and of all rows; folds should hold equal shares of each.
    shares = np.column_stack([counts / counts.sum(axis=0).clip(min=1), sizes / len(groups)])
    # The jitter lets the seed matter even when no two groups are of one size.
    order = np.argsort(-shares.max(axis=1) * rng.uniform(0.3, 1, len(sizes)))
    loads = np.zeros((n_folds, shares.shape[1]))
    folds = np.empty(len(sizes), dtype=int)
    for turn, bundle in enumerate(order):
        folds[bundle] = turn if turn < n_folds else np.argmin(loads @ shares[bundle])
        loads[folds[bundle]] += shares[bundle]
    return folds[bundles]


def _bundle(groups: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Join the small groups at random, so that a million groups cost no more than a thousand."""
    sizes = np.bincount(groups)
    most = max(_MOST_BUNDLES, 20 * n_folds)
    small = np.flatnonzero(sizes < len(groups) / (2 * most))
    labels = np.arange(len(sizes))
    labels[rng.permutation(small)] = len(sizes) + np.arange(len(small)) % most
    return pd.factorize(labels[groups])[0]


def chain_forward(
    times: Array, n_folds: int, groups: Array | None, what: str, first: int
) -> Iterator[tuple[Array, Array]]:
    """Cut time into `n_folds + 1` blocks of about equal size; test on each after the first.

    The first block has at least `first` distinct times.
    """
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < n_folds + first:
        most = len(moments) - 1
        fewer = f"at most {most} {'outer and inner folds together' if first > 1 else 'folds'}"
        advice = f"{fewer}, or a finer time" if most >= (2 if first > 1 else 1) else "a finer time"
        with_inner = " with the inner folds" if first > 1 else ""
        raise InputError(
            what,
            f" asks for {n_folds} time-ordered fold{'s' if n_folds > 1 else ''}, which needs "
            f"{n_folds + first} distinct times{with_inner}, but there are {len(moments)}. Use "
            f"{advice}.",
        )
    before = np.cumsum(counts) - counts
    starts = [0]
    for block in range(1, n_folds + 1):
        nearest = np.argmin(np.abs(before - block * len(times) / (n_folds + 1)))
        starts.append(
            int(np.clip(nearest, max(first, starts[-1] + 1), len(moments) - 1 - n_folds + block))
        )
    blocks = np.searchsorted(moments[starts], times, side="right") - 1
    for block in range(1, n_folds + 1):
        past, test = blocks < block, blocks == block
        train = past if groups is None else past & ~np.isin(groups, groups[test])
        if not train.any():
            raise InputError(
                "With both groups and time, a fold of ",
                what,
                " has nothing to train on: every earlier row belongs to a group that is tested in "
                "it. To assess later rows of known groups, give that column as ",
                Arg("subjects"),
                " instead. To assess new groups, leave ",
                Arg("time"),
                " out.",
            )
        yield np.flatnonzero(train), np.flatnonzero(test)
