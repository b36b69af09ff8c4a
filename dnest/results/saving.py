"""A result as a folder of Parquet and JSON files. docs/store.md describes the format."""

import io
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from dnest.errors import Arg, StoreError
from dnest.results.finished import TABLES, FinishedRun
from dnest.results.migration import read_record
from dnest.results.model_file import SavedModel, read_verified
from dnest.results.tagged_json import from_json, to_json
from dnest.runtime.files import check_replaceable, checksum_of, write_atomically, writing_to
from dnest.runtime.seals import is_sealed, sealed
from dnest.runtime.store.folder import holds_work

FORMAT = 1
MANIFEST, MODEL = "run.json", "final_model.pkl"
_SEAL = "dnest checksum"  # a key of run.json, which early releases did not write
FILES = [MANIFEST, MODEL, *(f"{name}.parquet" for name in TABLES)]


def write(folder: Path, run: FinishedRun, about: Mapping[str, Any], overwrite: bool) -> None:
    """`about` is saved for readers outside dnest, and for releases that know no record."""
    facts = {"about": about, "record": vars(run.record), "declined": run.declined}
    contents = {f"{name}.parquet": _parquet(getattr(run, name)) for name in TABLES}
    if (pickled := run._model.pickled()) is not None:
        contents[MODEL] = pickled
    checksums = {name: checksum_of(content) for name, content in contents.items()}
    manifest = to_json({"format": FORMAT, **facts, "files": checksums}, indent=1).encode()
    contents[MANIFEST] = sealed(manifest, ".json")
    written = _written(folder)
    if not overwrite:
        _refuse_another_run(folder, written, checksums)
    for name in FILES:
        own = [checksum_of(contents[name])] if name in contents else []
        written[name] = list(dict.fromkeys([*written.get(name, ()), *own]))
        check_replaceable(folder / name, written[name])
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # If this save is interrupted, the note shows that its files are dnest's to replace.
        write_atomically(note := _note_of_writing(folder), json.dumps(written).encode())
        # The manifest comes last, so a folder that has it has the rest.
        for name, content in contents.items():
            write_atomically(folder / name, content, durably=name == MANIFEST)
        if MODEL not in contents:
            (folder / MODEL).unlink(missing_ok=True)
        if note.parent == folder:
            note.unlink()


def check_folder(folder: Path) -> None:
    """Refuses a store that could not take the result, before the work is done."""
    written = _written(folder)
    for name in FILES:
        check_replaceable(folder / name, written.get(name, ()))
    if not holds_work(folder) and os.path.lexists(folder / MANIFEST):
        raise StoreError(
            f"{folder} holds a saved run but no record of what work that belongs to, and it is "
            "not overwritten. Use a new folder",
            Arg("store", " as the store."),
        )


def _note_of_writing(folder: Path) -> Path:
    """The file that lists the checksums of a save in progress.

    A store keeps it afterwards, so that it can write its result again if run.json is deleted.
    """
    return (folder / "work" if holds_work(folder) else folder) / ".dnest-written.json"


def _written(folder: Path) -> dict[str, list[str]]:
    """The checksums of what dnest has written under each name."""
    written: dict[str, list[str]] = {}
    # Without a record that can be read, no file is known to be dnest's.
    with suppress(OSError, ValueError, TypeError):
        written |= json.loads(_note_of_writing(folder).read_bytes())
    with suppress(OSError, KeyError, AttributeError):
        manifest = _manifest(folder)
        for name, checksum in manifest["files"].items():
            written.setdefault(name, []).append(checksum)
        if is_sealed(path := folder / MANIFEST) or (_SEAL not in manifest and "about" in manifest):
            written.setdefault(MANIFEST, []).append(checksum_of(path.read_bytes()))
    return written


def _refuse_another_run(
    folder: Path, written: Mapping[str, list[str]], checksums: Mapping[str, str]
) -> None:
    """Raises if the folder holds other results. The same run may be saved again."""
    for name in ("metrics.parquet", "folds.parquet", "predictions.parquet"):
        path = folder / name
        held = checksum_of(path.read_bytes()) if path.is_file() else None
        if held != checksums[name] and held in written.get(name, ()):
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


def read(folder: Path) -> FinishedRun:
    manifest = _manifest(folder)
    checksums = manifest["files"]
    tables: dict[str, Any] = {}
    for name in TABLES:
        file = f"{name}.parquet"
        if name == "profile" and file not in checksums:  # release 0.1.0 saved none
            tables[name] = pd.DataFrame()
            continue
        content = read_verified(folder / file, checksums[file])
        table = tables[name] = pd.read_parquet(io.BytesIO(content))
        if "params" in table:
            table["params"] = pd.Series([from_json(text) for text in table["params"]], dtype=object)
    model = SavedModel((folder / MODEL).absolute(), checksums.get(MODEL))
    record = read_record(manifest)
    return FinishedRun(**tables, record=record, declined=manifest["declined"], _model=model)


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        advice = f"It has no {MANIFEST}."
        if holds_work(folder):
            advice = "Its run has not finished; run it again to resume."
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
