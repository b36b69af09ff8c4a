"""Which columns number subjects, clusters of them, or batches: by name, or by their values."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from dnest.cli.columns import names
from dnest.cli.columns.blocks import is_whole, numeric_blocks, text_columns
from dnest.cli.columns.identifiers.labelling import Labelling
from dnest.cli.columns.identifiers.resemblance import Resemblance, resemblance

MANY_VALUES = 20
_MOST_VISITS = 20  # on average; larger sets of rows need more evidence
_WELLS = (96, 384)
_EXAMINED_AT_EACH_END = 20  # of a wide table, whose middle holds measurements

# A "cluster" is a family, cage or shop: whether new ones are to be predicted is the user's choice.
# A "possible" subject may as well be an ordinary category, so it stays a feature.
Kind = Literal["subject", "cluster", "batch", "possible"]


@dataclass(frozen=True)
class Identifier:
    kind: Kind
    evidence: str = ""  # from its values; empty if its name tells


def find_identifiers(
    frame: pd.DataFrame, roles: Mapping[str, list[str]], kept: Collection[str]
) -> dict[str, Identifier]:
    """A column that the user has `kept` is a measurement, unless its name says otherwise."""
    found = {
        name: Identifier(kind)
        for name in frame.columns.tolist()
        if (names.names_an_id(name) or names.names_a_batch(name))
        and (kind := _by_name(frame[name]))
    }
    if len(ids := roles.get("id", [])) == 1:
        found[ids[0]] = Identifier("subject")
    known = [name for name, one in found.items() if one.kind != "batch"]
    known += [*roles.get("groups", ()), *roles.get("subjects", ())]
    settled = {*found, *kept, *(name for columns in roles.values() for name in columns)}
    others = frame[_at_the_ends(frame.columns.drop(roles["target"]).tolist())]
    labellings = {
        name: Labelling.of(frame[name]) for name in (*known, *_candidates(frame, settled))
    }
    for name, one in found.items():  # the name `rand_id` leaves open what it numbers
        if one.kind == "cluster" and name not in kept and not names.names_a_measurement(name):
            shown = _by_values(name, labellings[name], others)
            found[name] = shown if shown and shown.kind == "subject" else one
    # Of two columns that divide the rows alike, the serial number is the likelier to name them.
    for name in sorted(labellings, key=lambda name: not labellings[name].is_serial):
        labels = labellings[name]
        if name in settled or any(_describes(labels, labellings[one]) for one in known):
            continue
        if shown := _by_values(name, labels, others):
            found[name] = shown
            known += [name] if shown.kind == "subject" else []
    if any(labellings[name].sizes.max() > 1 for name in known):  # those explain the likeness
        return {name: one for name, one in found.items() if one.kind != "possible"}
    return found


def _by_name(column: pd.Series) -> Kind | None:
    name = str(column.name)
    if column.dtype.kind in "mMb" or not is_whole(column):
        return None
    n = column.nunique()
    if names.names_a_batch(name):
        return "batch" if 2 <= n <= len(column) / 2 else None
    # With few values, `site_id` is an ordinary category.
    if n < (3 if names.names_a_subject(name) else min(MANY_VALUES, len(column))):
        return None
    return "subject" if names.names_an_individual(name) else "cluster"


def _candidates(frame: pd.DataFrame, settled: Collection[str]) -> Iterator[str]:
    """Text, and whole numbers with a range beyond that of genotypes."""
    possible = set(text_columns(frame))
    for columns, values in numeric_blocks(frame.iloc[:5000]):
        whole = values.dtype.kind != "f" or ~(values % 1 > 0).any(axis=0)
        possible.update(columns[whole & (np.fmax.reduce(values) >= 3)])
    ordered = [name for name in frame.columns.tolist() if name in possible and name not in settled]
    for name in _at_the_ends(ordered):
        if not names.names_a_measurement(name) and is_whole(frame[name]):
            yield name


def _at_the_ends(columns: list[str]) -> list[str]:
    return list(dict.fromkeys(columns[:_EXAMINED_AT_EACH_END] + columns[-_EXAMINED_AT_EACH_END:]))


def _describes(labels: Labelling, subjects: Labelling) -> bool:
    """Whether it is a property of known subjects, such as each policy's sum insured."""
    if len(labels.values) > 2 * len(subjects.values):
        return False
    pairs = labels.codes.astype(np.int64) * (len(subjects.values) + 1) + subjects.codes
    return len(pd.unique(pairs)) < 1.5 * len(labels.values)


def _by_values(name: str, labels: Labelling, others: pd.DataFrame) -> Identifier | None:
    n, n_rows = len(labels.values), len(labels.codes)
    if n < 4 or labels.sizes.sum() < 0.9 * n_rows:
        return None
    if n > 0.9 * n_rows:
        is_named = names.may_name_an_id(name) and n >= MANY_VALUES and labels.digits >= 4
        return Identifier("subject") if is_named else None
    alike = resemblance(labels, others.drop(columns=name, errors="ignore"))
    size = np.median(labels.sizes)
    evidence = f"its {n:,} values have {size:,.0f} rows each"
    if labels.sizes.min() < labels.sizes.max():
        evidence = f"its {n:,} values have {labels.sizes.min():,} to {labels.sizes.max():,} rows"
    if alike.constant:
        evidence += f", within which {alike.constant[0]!r} does not change"
    if n >= MANY_VALUES and _numbers_subjects(name, labels, alike):
        return Identifier("cluster" if names.names_a_cluster(name) else "subject", evidence)
    if _numbers_batches(labels, alike):
        return Identifier("batch", evidence)
    if n >= MANY_VALUES and labels.sizes.mean() <= _MOST_VISITS and len(alike.constant) >= 2:
        return Identifier("possible", evidence)
    return None


def _numbers_subjects(name: str, labels: Labelling, found: Resemblance) -> bool:
    """No one sign is enough. The less the values look like an id, the more the rows must show."""
    hinted, alike = names.may_name_an_id(name), bool(found.alike)
    in_runs = labels.is_serial and labels.is_in_runs
    if labels.sizes.mean() > _MOST_VISITS:
        is_assigned = hinted or labels.is_code or labels.digits > 0
        is_ordered = hinted or labels.is_even or labels.is_in_runs
        return is_assigned and is_ordered and len(found.constant) >= 2
    if labels.digits >= 7 or (labels.digits >= 4 and hinted):
        return labels.is_even or alike or hinted or labels.is_in_runs
    if labels.is_code or labels.digits >= 4:
        return labels.is_even or (alike and bool(in_runs or found.counters))
    if not (labels.is_text or labels.digits):
        return alike and hinted
    if alike:
        # A table that is sorted by a measurement has runs too.
        is_listed = in_runs and (len(found.alike) >= 2 or labels.values[0] <= 1)
        return labels.is_even or is_listed or hinted or bool(found.counters)
    return labels.is_serial and labels.is_even and len(labels.values) >= (50 if in_runs else 100)


def _numbers_batches(labels: Labelling, found: Resemblance) -> bool:
    """Runs of equal length, but for the last: as long as a plate, or shifting the measurements."""
    size, n = labels.sizes[0], len(labels.values)
    if not (labels.is_serial or labels.is_code or labels.digits >= 4):
        return False
    if size < 8 or (labels.sizes[:-1] != size).any() or labels.sizes[-1] > size:
        return False
    return size in _WELLS or (labels.is_in_runs and n >= 8 and len(found.alike) >= 3)
