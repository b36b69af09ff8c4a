"""X as a Parquet file that a cluster's workers read for themselves."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from dnest.data.digest import digest_of_data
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

    def read(self) -> pd.DataFrame:
        try:
            return pd.read_parquet(self.path, columns=list(self.columns))
        except (OSError, ValueError) as error:
            raise InputError(f"X cannot be read from {self.path}: {error!s:.200}") from error

    def resolved(self) -> "SharedParquet":
        """With a path that does not depend on the working directory."""
        return SharedParquet(Path(self.path).absolute(), tuple(self.columns))


@dataclass(frozen=True)
class Stamped:
    """A shared file, and the digest of what it held when the plan was made."""

    source: SharedParquet
    digest: str

    def read(self) -> pd.DataFrame:
        try:
            X = self.source.read()
        except InputError as error:
            raise WorkerError(f"A worker needs the shared file. {error}") from None
        if digest_of_data(X) != self.digest:
            raise WorkerError(
                f"A worker finds other data in {self.source.path} than the plan was made from. "
                "Leave the file as it is during a run."
            )
        return X
