"""What the command adds to a run's folder: the study, the report, and what others need."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dnest.api.result import Result
from dnest.cli.blocks import of_kind, text_columns
from dnest.cli.preparation import Prepared
from dnest.cli.study_file import entries_of, to_yaml
from dnest.errors import StoreError
from dnest.runtime.files import write_atomically, writing_to

RECORD = "dnest-command.json"


def holds_work(folder: Path) -> bool:
    return (folder / "work" / "identity.json").exists() or (folder / "run.json").exists()


def save_study(prepared: Prepared, folder: Path) -> Path:
    """Returns the study file, which is study.yaml unless the user has one of that name there."""
    entries, X = entries_of(prepared.study, folder), prepared.columns.X
    record = {
        "facts": prepared.facts,
        "read": prepared.study.read.model_dump(include={"missing", "decimal", "dates", "text"}),
        "python_path": entries.get("python_path"),
        "labels": {name: sorted(X[name].dropna().unique().tolist()) for name in text_columns(X)},
        "dates": of_kind(X, "mM"),
        "alleles": {name: pair for name, pair in prepared.alleles.items() if name in X.columns},
    }
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        path = next(filter(_may_be_written, _numbered(folder, "study", "yaml")))
        write_atomically(path, _signed(to_yaml(entries).encode()))
        write_atomically(folder / RECORD, json.dumps(record, indent=1).encode())
    return path


def save_report(result: Result, facts: Mapping[str, Any], path: Path, **sections: Any) -> Path:
    """`facts` are those of the record; a run that was saved from Python has none."""
    title = f"Nested cross-validation: predicting {facts['target']}" if facts else None
    notes, cautions = facts.get("notes", ()), facts.get("warnings", ())
    return result.report(path, title=title, notes=notes, cautions=cautions, **sections)


def report_path(folder: Path) -> Path:
    """report.html, unless the user has a file of that name there."""
    return next(path for path in _numbered(folder, "report", "html") if may_take_report(path))


def may_take_report(path: Path) -> bool:
    from dnest.views.report import is_report

    return not path.exists() or (path.is_file() and (not path.stat().st_size or is_report(path)))


def _numbered(folder: Path, stem: str, ending: str) -> Iterator[Path]:
    yield folder / f"{stem}.{ending}"
    yield from (folder / f"{stem}-{n}.{ending}" for n in itertools.count(2))


def _signed(body: bytes) -> bytes:
    checksum = hashlib.sha256(body).hexdigest()[:12]
    return f"# The study that dnest ran here (checksum {checksum}).\n".encode() + body


def _may_be_written(path: Path) -> bool:
    """Only a file of dnest's own, that nobody has edited since."""
    if not path.exists():
        return True
    content = path.read_bytes()
    return content == _signed(content.partition(b"\n")[2])


def read_record(folder: Path) -> dict[str, Any] | None:
    """None for a run that was saved from Python."""
    if not (path := folder / RECORD).exists():
        return None
    try:
        record = json.loads(path.read_bytes())
        keys = "facts", "read", "python_path", "labels", "dates", "alleles"
        return {key: record[key] for key in keys}
    except (ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{path} is damaged. Running the study again writes it anew.") from error
