"""A result as a folder of Parquet and JSON files. docs/store.md describes the format."""

import hashlib
import io
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from dnest.api.notation import from_json, to_json
from dnest.errors import StoreError, warn
from dnest.runtime.files import write_atomically, writing_to

FORMAT = 1
TABLES = (
    *("metrics", "folds", "inner", "predictions", "candidates", "failures", "warnings"),
    *("baseline", "layout", "features", "influence", "importance", "null_scores"),
)
MANIFEST, MODEL = "run.json", "final_model.pkl"
FILES = [MANIFEST, MODEL, *(f"{name}.parquet" for name in TABLES)]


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
            return pickle.loads(content)
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            raise StoreError(
                f"The final model in {self.path} cannot be restored here ({error!r}). It needs the "
                'classes and library versions that made it; result.about["versions"] lists them.'
            ) from error

    def pickled(self) -> bytes | None:
        return None if self.checksum is None else _read(self.path, self.checksum)


def write(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    facts: Mapping[str, Any],
    model: HeldModel | SavedModel,
    overwrite: bool,
) -> None:
    contents = {f"{name}.parquet": _parquet(tables[name]) for name in TABLES}
    if (pickled := model.pickled()) is not None:
        contents[MODEL] = pickled
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    if not overwrite:
        _refuse_to_overwrite(folder, checksums)
    manifest = {"format": FORMAT, **facts, "files": checksums}
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # The manifest comes last, so a folder that has it has the rest.
        for name, content in (contents | {MANIFEST: to_json(manifest, indent=1).encode()}).items():
            write_atomically(folder / name, content, durably=name == MANIFEST)
        if MODEL not in contents:
            (folder / MODEL).unlink(missing_ok=True)


def _refuse_to_overwrite(folder: Path, checksums: Mapping[str, str]) -> None:
    """Saving the same run again loses nothing, nor does finishing a save that was cut off."""
    for name in (MANIFEST, MODEL, "metrics.parquet", "folds.parquet", "predictions.parquet"):
        path = folder / (name if name.endswith(".parquet") else "metrics.parquet")
        same = (
            path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == checksums[path.name]
        )
        if (folder / name).exists() and not same:
            raise StoreError(
                f"{folder} already holds {name} of another run. Choose another folder, or pass "
                "overwrite=True."
            )


def _parquet(table: pd.DataFrame) -> bytes:
    if "params" in table:
        table = table.assign(params=table["params"].map(to_json).astype(object))
    # Parquet has one type for a column; labels of several types are saved as their text.
    mixed = [
        n
        for n in table
        if table[n].dtype == object and "mixed" in pd.api.types.infer_dtype(table[n])
    ]
    content: bytes = table.astype(dict.fromkeys(mixed, str)).to_parquet()
    return content


def read(folder: Path) -> tuple[dict[str, pd.DataFrame], dict[str, Any], SavedModel]:
    manifest = _manifest(folder)
    checksums, tables = manifest["files"], {}
    for name in TABLES:
        file = f"{name}.parquet"
        table = tables[name] = pd.read_parquet(io.BytesIO(_read(folder / file, checksums[file])))
        if "params" in table:
            table["params"] = pd.Series([from_json(text) for text in table["params"]], dtype=object)
    return tables, manifest, SavedModel((folder / MODEL).absolute(), checksums.get(MODEL))


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        unfinished = (folder / "work" / "identity.json").exists()
        advice = (
            "Its run has not finished; run it again to resume."
            if unfinished
            else f"It has no {MANIFEST}."
        )
        raise StoreError(f"{folder} holds no saved run. {advice}")
    try:
        manifest: dict[str, Any] = from_json(path.read_bytes())
        newer = manifest["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{path} is damaged, or was not written by dnest.") from error
    if newer:
        raise StoreError(
            f"{folder} is in format {manifest['format']}, and this dnest reads up to {FORMAT}. "
            "Upgrade dnest."
        )
    return manifest


def _read(path: Path, checksum: str) -> bytes:
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != checksum:
        raise StoreError(
            f"{path} is missing, damaged or changed. Restore it; in a store, running the study "
            "again writes it anew."
        )
    return content
