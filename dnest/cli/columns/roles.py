"""The role of each column: target, groups, weights, feature, or left out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dnest.cli.columns.blocks import numeric_blocks, text_columns
from dnest.cli.columns.identifiers.recognition import Identifier, find_identifiers
from dnest.cli.columns.names import ColumnFinder, names_an_id
from dnest.cli.columns.task import check_target, is_severity
from dnest.cli.columns.unusable import find_unusable
from dnest.cli.study.schema import StudySpec, flag_for
from dnest.data.files import Table
from dnest.data.files.relatives import Families, read_families
from dnest.data.genotypes import Genotypes
from dnest.data.names import unique_names
from dnest.errors import InputError, some
from dnest.views.words import counted

_SINGLE_ROLES = ("target", "groups", "subjects", "weights", "exposure", "stratify", "fold_ids")
_TIME_OF_DAY = r"^(\d{1,2})[:.h](\d\d)(?:[:.](\d\d(?:\.\d+)?))?$"


@dataclass(frozen=True, eq=False)
class ColumnRoles:
    """`frame` holds the rows that have a target. `roles` lists the columns of each study key."""

    frame: pd.DataFrame
    roles: dict[str, list[str]]
    X: pd.DataFrame
    left_out: dict[str, str]  # with the reason; only those that the user did not name
    n_without_target: int
    n_without_claims: int  # rows whose amount is 0, in a study of severity
    kept: set[str]  # features that the user vouches for
    identifiers: dict[str, Identifier]  # columns that number subjects or batches
    on_disk: Genotypes | None  # further features, for all rows of the file
    notes: list[str]

    def features(self, X: pd.DataFrame | None = None) -> Any:
        """X, or another form of it, with the markers that are on disk."""
        X = self.X if X is None else X
        return X if self.on_disk is None else self.on_disk[X.index.to_numpy()].with_table(X)

    def of(self, role: str) -> Any:
        """The values of a role's first column, or None."""
        return self.frame[self.roles[role][0]] if role in self.roles else None

    def weights(self) -> Any:
        return self.of("exposure" if "exposure" in self.roles else "weights")

    def per_exposure(self, y: pd.Series) -> pd.Series:
        """What the model predicts."""
        return y / self.of("exposure") if "exposure" in self.roles else y

    def row_labels(self) -> pd.Index:
        ids = self.frame[self.roles.get("id", [])]
        if ids.shape[1] > 1:
            return pd.Index(ids.astype(str).fillna("").agg(" ".join, axis=1))
        return pd.Index(ids.iloc[:, 0]) if ids.shape[1] else ids.index

    def times(self) -> Any:
        if "time" not in self.roles:
            return None
        parts = pd.concat([_in_time_order(self.frame[name]) for name in self.roles["time"]], axis=1)
        return parts.groupby(self.roles["time"], sort=True).ngroup()


def assign_columns(study: StudySpec, table: Table) -> ColumnRoles:
    finder = ColumnFinder(table.frame.columns.tolist(), study.data.name, table.copies)
    roles = _roles(study, finder)
    frame, n_without_target, n_without_claims = _rows_to_model(study, table.frame, roles)
    named_rows = {"id": list(table.row_names[-1:])} if table.row_names and "id" not in roles else {}
    kept = {*finder.several(study.keep, "--keep"), *roles.get("covariates", ())}
    identifiers = find_identifiers(frame, roles | named_rows, kept)
    features, left_out = _features(study, table, frame, roles, finder, identifiers)
    X = frame[features]
    notes = []
    if study.relatives:
        families = _families(study, frame, roles | named_rows, table)
        name = unique_names([*frame.columns.tolist(), "family"], [])[0][-1]
        frame, notes = frame.assign(**{name: families.labels}), [families.note]
        roles["groups"] = [name, *roles.get("groups", ())]
    _check_finite(X)
    counts = n_without_target, n_without_claims
    return ColumnRoles(
        frame, roles | named_rows, X, left_out, *counts, kept, identifiers, table.on_disk, notes
    )


def _families(
    study: StudySpec, frame: pd.DataFrame, roles: dict[str, list[str]], table: Table
) -> Families:
    ids = ["FID", "IID"] if table.row_names == ("FID", "IID") else roles.get("id", [])[-2:]
    if not ids:
        raise InputError("--relatives needs the column that names the people. Give it as --id.")
    people = frame[ids].set_axis(["FID", "IID"][-len(ids) :], axis=1)
    groups = frame[roles["groups"][0]].to_numpy() if "groups" in roles else None
    return read_families(study.relatives, people, study.kinship, groups)


def _roles(study: StudySpec, finder: ColumnFinder) -> dict[str, list[str]]:
    roles = {
        role: [finder.one(name, flag_for((role,)))]
        for role in _SINGLE_ROLES
        if (name := getattr(study, role)) is not None
    }
    for role in ("time", "id", "covariates"):
        if names := finder.several(getattr(study, role), f"--{role}"):
            roles[role] = names
    if "covariates" in roles:
        taken = {name for role in roles.keys() - {"covariates"} for name in roles[role]}
        taken -= _spelt_out(study.covariates, finder)
        roles["covariates"] = [name for name in roles["covariates"] if name not in taken]
    for role, names in roles.items():
        if role not in ("target", "stratify") and roles["target"][0] in names:
            raise InputError(
                f"{roles['target'][0]!r} is both --target and {flag_for((role,))}. Give each its "
                "own column."
            )
    if "subjects" in roles and roles["subjects"] == roles.get("groups"):
        raise InputError(
            f"{roles['groups'][0]!r} is both --groups, which tests on new subjects, and "
            "--subjects, which lets them recur. Give one of them."
        )
    return roles


def _spelt_out(entries: tuple[str, ...], finder: ColumnFinder) -> set[str | None]:
    """A pattern must not make a feature of a column that has a role; only its own name does."""
    return {finder.find(part) for entry in entries for part in (entry, *entry.split(",")) if part}


def _rows_to_model(
    study: StudySpec, frame: pd.DataFrame, roles: dict[str, list[str]]
) -> tuple[pd.DataFrame, int, int]:
    """The rows, and how many were left out for a missing target and for having no claim."""
    y = frame[roles["target"][0]]
    known = used = y.notna()
    exposure = frame.loc[known, roles["exposure"][0]] if "exposure" in roles else None
    if is_severity(study, y[known], exposure):
        used = known & (y != 0)
    frame = frame if used.all() else frame[used]
    check_target(frame[roles["target"][0]])
    _check_roles(frame, roles)
    return frame, int((~known).sum()), int((known & ~used).sum())


def _check_roles(frame: pd.DataFrame, roles: dict[str, list[str]]) -> None:
    for role, names in roles.items():
        for name in names if role not in ("id", "covariates") else ():
            _refuse_rows(role, name, "missing", frame[name].isna())
            if role in ("weights", "exposure") and frame[name].dtype.kind not in "biuf":
                raise InputError(
                    f"--{role} needs numbers, but {name!r} holds {some(frame[name].unique(), 3)}."
                )
            if role == "exposure":
                _refuse_rows(role, name, "not above 0", frame[name] <= 0)


def _refuse_rows(role: str, name: str, fault: str, bad: pd.Series) -> None:
    if bad.any():
        raise InputError(
            f"The {flag_for((role,))} column {name!r} is {fault} in {counted(bad.sum(), 'row')}, "
            f"first in row {bad.idxmax() + 1:,} below the header. Correct or remove them."
        )


def _features(
    study: StudySpec,
    table: Table,
    frame: pd.DataFrame,
    roles: dict[str, list[str]],
    finder: ColumnFinder,
    identifiers: dict[str, Identifier],
) -> tuple[list[str], dict[str, str]]:
    covariates = set(roles.get("covariates", ()))
    reserved = {name for role, names in roles.items() if role != "covariates" for name in names}
    dropped = set(finder.several(study.drop, "--drop"))
    chosen = set(finder.several(study.features, "--features"))
    kept = set(finder.several(study.keep, "--keep"))
    kept = kept - (reserved - _spelt_out(study.keep, finder)) | covariates
    if both := sorted(covariates & dropped):
        raise InputError(f"--covariates and --drop both name {some(both)}. Choose one.")
    if roles["target"][0] in kept:
        raise InputError(f"--keep names the target {roles['target'][0]!r}, which is no feature.")
    if chosen:
        left_out: dict[str, str] = {}
        wanted = chosen - reserved
    else:
        if study.defaults == "0.1":  # which left out only those that are named as ids
            identifiers = {name: one for name, one in identifiers.items() if names_an_id(name)}
        left_out = find_unusable(frame, identifiers)
        left_out |= dict.fromkeys(table.joined, "of the sample sheet")
        if table.genotypes or table.on_disk:  # the phenotype table is likely to hold other outcomes
            left_out |= dict.fromkeys(frame.columns.difference(table.genotypes), "not genotypes")
        left_out |= dict.fromkeys(table.row_names, "row names")
        named = reserved | dropped | kept
        left_out = {
            n: left_out[n] for n in frame.columns.tolist() if n in left_out and n not in named
        }
        wanted = set(frame.columns.tolist()) - reserved - left_out.keys()
    wanted = (wanted - dropped) | kept
    if not wanted and table.on_disk is None:
        why = "".join(f" {name!r}: {why}." for name, why in list(left_out.items())[:5])
        raise InputError(f"No column is left as a feature.{why} Check --drop, or use --keep.")
    return [name for name in frame.columns.tolist() if name in wanted], left_out


def _check_finite(X: pd.DataFrame) -> None:
    for names, values in numeric_blocks(X):
        if values.dtype.kind == "f" and (infinite := np.isinf(values).any(axis=0)).any():
            raise InputError(
                f"There are infinite values in {some(names[infinite])}. Correct them, or give "
                "--missing inf to have them imputed."
            )


def _in_time_order(column: pd.Series) -> pd.Series:
    if not text_columns(column.to_frame()):
        return column
    parts = column.astype(str).str.extract(_TIME_OF_DAY).astype(float)
    if (unread := parts[0].isna()).any():
        raise InputError(
            f"--time needs numbers, dates or times of day, but {column.name!r} holds "
            f"{some(column[unread].unique(), 3)}. Write dates as 2024-12-31, or give --dates."
        )
    return (parts.fillna(0) @ [3600, 60, 1]).rename(column.name)
