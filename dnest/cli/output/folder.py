"""What the command adds to a run's folder: the study, the report, and what others need."""

import itertools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dnest.api.result import Result, load
from dnest.cli.columns.blocks import of_kind, text_columns
from dnest.cli.study.file import entries_of, to_yaml
from dnest.cli.study.objects import allow_imports_from
from dnest.cli.study.preparation import Prepared
from dnest.errors import StoreError
from dnest.results import saving
from dnest.runtime.files import check_replaceable, is_replaceable, write_output, writing_to
from dnest.runtime.store.folder import check_unused, holds_work, read_identity

RECORD = "dnest-command.json"


def check_out(folder: Path) -> None:
    """Before anything is written, so that a refused folder gets no files."""
    saving.check_folder(folder)
    if not holds_work(folder):
        check_unused(folder)
    else:
        read_identity(folder)  # an earlier release's store is refused as that, not for its files
    check_replaceable(folder / RECORD)


def save_study(prepared: Prepared, folder: Path, result: Result | None = None) -> Path:
    """Returns the study file, which is study.yaml unless the user has one of that name there."""
    entries, X = entries_of(prepared.study, folder), prepared.columns.X
    record = {
        "digests": result and result.record.digests,
        "facts": prepared.facts,
        "read": prepared.study.read.model_dump(
            include={"missing", "decimal", "dates", "text", "codes"}
        ),
        "python_path": entries.get("python_path"),
        "labels": {name: sorted(X[name].dropna().unique().tolist()) for name in text_columns(X)},
        "categories": prepared.categories,
        "dates": of_kind(X, "mM"),
        "alleles": {name: pair for name, pair in prepared.alleles.items() if name in X.columns},
    }
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        path = free_path(folder, "study", "yaml")
        write_output(path, to_yaml(entries).encode())
        write_output(folder / RECORD, json.dumps(record, indent=1).encode())
    return path


def save_report(result: Result, facts: Mapping[str, Any], path: Path, **sections: Any) -> Path:
    """`facts` are those of the record; a run that was saved from Python has none."""
    title = f"Nested cross-validation: predicting {facts['target']}" if facts else None
    notes, cautions = facts.get("notes", ()), facts.get("warnings", ())
    return result.report(path, title=title, notes=notes, cautions=cautions, **sections)


def report_path(folder: Path) -> Path:
    """report.html, unless the user has a file of that name there."""
    return free_path(folder, "report", "html")


def free_path(folder: Path, stem: str, ending: str) -> Path:
    names = (f"{stem}-{n}.{ending}" if n > 1 else f"{stem}.{ending}" for n in itertools.count(1))
    return next(folder / name for name in names if is_replaceable(folder / name))


def open_run(folder: Path) -> tuple[Result, dict[str, Any]]:
    """A saved run, and the command's record of it, which is empty if it was saved from Python."""
    result = load(folder)
    return result, _read_record(folder, result)


def open_final_model(folder: Path) -> tuple[Result, dict[str, Any]]:
    """As `open_run`, for a command that applies the final model to a file."""
    result, record = open_run(folder)
    if not record:
        raise StoreError(
            f"{folder} was saved from Python, so it does not say how a file becomes features. Use "
            "predict or validate of dnest.load(folder) there."
        )
    allow_imports_from(record["python_path"] and (folder / record["python_path"]).resolve())
    if result.final_model is None:
        raise StoreError(f"{folder} holds no final model. Run a study with `final: true`.")
    return result, record


def _read_record(folder: Path, result: Result) -> dict[str, Any]:
    """A record with other digests is left from a run that Python has since overwritten."""
    if not (path := folder / RECORD).exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
        if record.get("digests") not in (None, result.record.digests):
            return {}
        keys = "facts", "read", "python_path", "labels", "dates", "alleles"
        return {key: record[key] for key in keys} | {"categories": record.get("categories", {})}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise StoreError(f"{path} is damaged. Remove it and run the study again.") from error
