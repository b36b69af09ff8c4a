"""Rows that belong together, as subjects, batches or duplicates, and that the folds would part."""

from collections.abc import Iterator
from shlex import quote

import numpy as np
import pandas as pd

from dnest.cli.columns.blocks import evenly, numeric_blocks
from dnest.cli.columns.checks.suspicion import Suspicion
from dnest.cli.columns.identifiers.recognition import Identifier
from dnest.cli.columns.roles import ColumnRoles
from dnest.data.rows import Array
from dnest.views.words import counted

# Shares of the rows that can be parted from others of their kind.
_EVIDENT, _WORTH_A_WARNING = 0.1, 0.02
_COMPARED_FIRST = 100  # columns


def parted_subjects(columns: ColumnRoles) -> Iterator[Suspicion]:
    """At most one: advice on several columns at once could not be followed."""
    roles, frame, apart = columns.roles, columns.frame, _kept_together_by(columns)
    declared = {
        name for role, names in roles.items() if role not in ("id", "covariates") for name in names
    }
    shares = {
        name: _share_parted(frame[name], apart)
        for name, one in columns.identifiers.items()
        if name not in declared and not (one.kind == "batch" and name in columns.X)
    }
    found = [name for name, share in shares.items() if _matters(name, share, columns)]
    if not found:
        return
    # Subjects come first, and then the largest sets, which are likely to hold the others whole.
    name = min(found, key=lambda n: (columns.identifiers[n].kind != "subject", frame[n].nunique()))
    identifier = columns.identifiers[name]
    if "time" not in roles:
        yield _in_shuffled_folds(name, identifier, shares[name], columns)
    elif identifier.kind == "subject" and not roles.keys() & {"groups", "subjects"}:
        yield Suspicion(
            f"{_looks_like(name, identifier)}, and its subjects recur over time. The estimate is "
            "then for later rows of subjects that the model may know, as at a renewal. If that is "
            f"meant, say so with --subjects {quote(name)}. For new subjects, give --groups "
            f"{quote(name)} in place of --time."
        )


def _share_parted(labels: pd.Series, apart: pd.Series) -> float:
    """The share of rows whose label goes with more than one value of `apart`."""
    spread = apart.groupby(labels, observed=True).agg(["nunique", "size"])
    return float(spread["size"][spread["nunique"] > 1].sum() / len(apart))


def _matters(name: str, share: float, columns: ColumnRoles) -> bool:
    if "groups" not in columns.roles:
        return share >= _WORTH_A_WARNING
    if share < _EVIDENT:
        return False
    chosen = columns.identifiers.get(columns.roles["groups"][0])
    if columns.identifiers[name].kind == "subject" and not (chosen and chosen.kind == "subject"):
        return True
    # If it cuts across the groups, advice to use it would only lead back to them.
    return _share_parted(columns.of("groups"), columns.frame[name]) < _EVIDENT


def _in_shuffled_folds(
    name: str, identifier: Identifier, share: float, columns: ColumnRoles
) -> Suspicion:
    kind, flag = identifier.kind, quote(name)
    units = {"subject": "subjects", "batch": "batches", "possible": "subjects"}.get(kind, "sets")
    instead = " in place of the present folds" if "fold_ids" in columns.roles else ""
    if "groups" in columns.roles:
        instead = f" in place of {columns.roles['groups'][0]!r}"
    text = (
        f"{_looks_like(name, identifier)}. The folds can part {share:.0%} of the rows from others "
        f"with the same value, so a model would be tested on {units} that it knows. To assess it "
        f"on new ones, give --groups {flag}{instead}."
    )
    if kind == "subject":
        text += f" To predict their later rows, give --subjects {flag} with --time."
    text += " To treat the rows as independent, give --independent-rows."
    if identifier.evidence:
        text += f" If it is a measurement, give --keep {flag}."
    return Suspicion(text, evident=kind == "subject" and share >= _EVIDENT)


def _looks_like(name: str, identifier: Identifier) -> str:
    what = {
        "subject": "looks like a subject id",
        "cluster": "seems to name sets of related rows",
        "batch": "looks like a batch",
        "possible": "may tell subjects apart",
    }[identifier.kind]
    return f"{name!r} {what}" + (f" ({identifier.evidence})" if identifier.evidence else "")


def _kept_together_by(columns: ColumnRoles) -> pd.Series:
    """Rows with the same value here are never on both sides of an outer split."""
    for role in ("groups", "fold_ids"):
        if role in columns.roles:
            return columns.of(role)
    return columns.times() if "time" in columns.roles else columns.frame.index.to_series()


def duplicates(columns: ColumnRoles, y: pd.Series) -> Iterator[Suspicion]:
    if "time" in columns.roles:
        return  # rows of equal time are never parted, and others are no duplicates
    X = columns.X
    if (genotypes := columns.on_disk) is not None:  # a sample of the markers tells people apart
        counts = genotypes[X.index.to_numpy()].counts(evenly(genotypes.n_markers, _COMPARED_FIRST))
        X = pd.concat([X, pd.DataFrame(counts, X.index)], axis=1)
    others = [columns.of(role) for role in ("weights", "exposure") if role in columns.roles]
    compared = [*others, *(X.iloc[:, i] for i in evenly(X.shape[1], _COMPARED_FIRST))]
    hashes = [pd.util.hash_pandas_object(one, index=False).to_numpy() for one in (*compared, y)]
    cells = pd.Series(_combined(hashes[:-1]), index=X.index)
    if not (twins := cells.duplicated(keep=False)).any():
        return
    cells = cells[twins]
    if X.shape[1] > _COMPARED_FIRST:
        for _, values in numeric_blocks(X[twins]):
            cells += np.array([hash(row.tobytes()) for row in values]).astype(np.uint64)
    rows = cells + hashes[-1][twins]
    n = int((_kept_together_by(columns)[twins].groupby(rows).nunique() - 1).sum())
    if n < _WORTH_A_WARNING * len(X) or not _agree_beyond_chance(cells, rows, y):
        return
    if n > 3 * _equal_by_chance(hashes):
        yield Suspicion(
            f"{counted(n, 'duplicate row')} (equal in the target and every feature) can fall in "
            "another fold than the original. If they are the same record, remove them, or keep "
            "them together with --groups. If not, give --independent-rows."
        )


def _equal_by_chance(hashes: list[Array]) -> float:
    """Roughly how many rows would repeat anyway, since the columns have few values.

    Shuffling all columns shows it if they are independent. If not, shuffling the richest does.
    """
    rng = np.random.default_rng(0)
    shuffled = [rng.permutation(one) for one in hashes]
    richest = int(np.argmax([len(pd.unique(one[:10_000])) for one in hashes]))
    partly = [*hashes[:richest], shuffled[richest], *hashes[richest + 1 :]]
    return float(max(pd.Series(_combined(some)).duplicated().sum() for some in (shuffled, partly)))


def _agree_beyond_chance(cells: pd.Series, rows: pd.Series, y: pd.Series) -> bool:
    """Copies of a record share their target. Policies in one rating cell often do not."""
    differing = rows.nunique() - cells.nunique()
    expected = cells.duplicated().sum() * (1 - (y.value_counts(normalize=True) ** 2).sum())
    return bool(differing <= 0.25 * expected)


def _combined(hashes: list[Array]) -> Array:
    total = np.zeros_like(hashes[0])
    for one in hashes:
        total = total * np.uint64(1_000_003) + one
    return total
