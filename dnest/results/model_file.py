"""The final model of a run: in memory, or in a file that is unpickled only on demand."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from dnest.errors import StoreError, warn
from dnest.runtime.files import checksum_of
from dnest.runtime.store.frames import unpickle


@dataclass(frozen=True)
class HeldModel:
    model: Any

    def load(self) -> Any:
        return self.model

    def pickled(self) -> bytes | None:
        try:
            return None if self.model is None else cloudpickle.dumps(self.model)
        except (pickle.PicklingError, TypeError) as error:
            warn(f"The run is saved without its final model, which cannot be pickled: {error}")
            return None


@dataclass(frozen=True)
class SavedModel:
    path: Path
    checksum: str | None

    def load(self) -> Any:
        if (content := self.pickled()) is None:
            return None
        try:
            return unpickle(content)
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise StoreError(
                f"The final model in {self.path} cannot be restored here ({error!r}). It needs the "
                'classes and library versions that made it; result.about["versions"] lists them.'
            ) from error

    def pickled(self) -> bytes | None:
        return None if self.checksum is None else read_verified(self.path, self.checksum)


def read_verified(path: Path, checksum: str) -> bytes:
    content = path.read_bytes() if path.is_file() else b""
    if checksum_of(content) != checksum:
        raise StoreError(
            f"{path} is missing, damaged or changed. Restore it; in a store, remove it and run "
            "the study again."
        )
    return content
