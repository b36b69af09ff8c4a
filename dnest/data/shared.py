"""X as a Parquet file that a cluster's workers read for themselves."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from dnest.data.digest import digest_of_data
from dnest.data.features import FrameFeatures, features_of
from dnest.errors import InputError, WorkerError


@dataclass(frozen=True)
class SharedParquet:
    """Give this as X, and a cluster's workers read the file instead of being sent its rows.

    Parameters
    ----------
    path : a Parquet file or folder, under the same name on every machine
    columns : list of str
        The features. There is no default, lest the target be among them.
    """

    path: str | os.PathLike[str]
    columns: Sequence[str]


@features_of.register(SharedParquet)
class _SharedFeatures(FrameFeatures):
    """The file is read here for the plan, and again by each worker."""

    def __init__(self, file: SharedParquet) -> None:
        # Workers may have another working directory.
        self._file = Path(file.path).absolute(), list(file.columns)
        super().__init__(_read(*self._file))

    def for_workers(self) -> Any:
        return _ReadOnArrival(*self._file, digest_of_data(self.values))


@dataclass(frozen=True)
class _ReadOnArrival:
    """Unpickles as the file's content, which must still have the digest that the plan saw."""

    path: Path
    columns: list[str]
    digest: str

    def __reduce__(self) -> tuple[Any, ...]:
        return _read_on_worker, (self.path, self.columns, self.digest)


def _read(path: Path, columns: list[str]) -> pd.DataFrame:
    try:
        return pd.read_parquet(path, columns=columns)
    except (OSError, ValueError) as error:
        raise InputError(f"X cannot be read from {path}: {error!s:.200}") from error


def _read_on_worker(path: Path, columns: list[str], digest: str) -> pd.DataFrame:
    try:
        X = _read(path, columns)
    except InputError as error:
        raise WorkerError(f"A worker needs the shared file. {error}") from None
    if digest_of_data(X) != digest:
        raise WorkerError(
            f"A worker finds other data in {path} than the plan was made from. "
            "Leave the file as it is during a run."
        )
    return X
