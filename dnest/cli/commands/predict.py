"""`dnest predict`: a saved run's final model on new rows."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

import dnest
from dnest.cli.columns.alleles import align_alleles
from dnest.cli.columns.names import ColumnFinder
from dnest.cli.columns.new_rows import align_features
from dnest.cli.output.answers import as_csv
from dnest.cli.output.console import say
from dnest.cli.output.folder import RECORD, open_run
from dnest.cli.output.unsealed import write_unsealed
from dnest.cli.study.objects import allow_imports_from
from dnest.cli.study.schema import Read, flag_for, validated
from dnest.data.files import Table, read_table
from dnest.data.files.formats.plink import PARTS
from dnest.results import saving
from dnest.views.words import counted


def execute(options: dict[str, Any]) -> str:
    data = options["data"]
    model, record = _saved_model(options["folder"])
    roles = record["facts"]["roles"]
    table = _read(data, record, options)
    finder = ColumnFinder(table.frame.columns.tolist(), data.name, table.copies)
    X = align_alleles(align_features(table.frame, finder, record), table, finder, record)
    ids = finder.several(options.get("id", ()), "--id")
    ids = ids or list(filter(None, map(finder.find, roles.get("id", ())))) or list(table.row_names)
    names = table.frame[ids] if ids else pd.DataFrame({"row": X.index + 1})
    predicted = _predictions(model, X)
    names = names.rename(columns={name: f"{name}_id" for name in predicted})
    if "exposure" in roles:
        say(f"Predictions are per unit of {roles['exposure'][0]!r}.")
    text = as_csv(pd.concat([names, predicted], axis=1))
    if not (output := options.get("output")):
        return text.removesuffix("\n")
    write_unsealed(output, text, "overwrite" in options, _inputs(options, record))
    say(f"Wrote {counted(len(X), 'prediction')} to {output}.")
    return ""


def _inputs(options: Mapping[str, Any], record: Mapping[str, Any]) -> Iterator[Path | None]:
    """The table, with all files of a PLINK set, then the saved run and the user's modules."""
    data, folder = options["data"], options["folder"]
    yield from (data, *options.get("phenotypes", ()))
    for part in PARTS:
        yield from (data.with_suffix(part), Path(f"{data}{part}"))
    yield from (folder / name for name in (*saving.FILES, RECORD))
    if record["python_path"] and options["output"].suffix == ".py":
        yield from (folder / record["python_path"]).rglob("*.py")


def _saved_model(folder: Path) -> tuple[Any, dict[str, Any]]:
    result, record = open_run(folder)
    if not record:
        raise dnest.StoreError(
            f"{folder} was saved from Python, so it does not say how a file becomes features. Use "
            "dnest.load(folder).final_model there."
        )
    allow_imports_from(record["python_path"] and (folder / record["python_path"]).resolve())
    if result.final_model is None:
        raise dnest.StoreError(f"{folder} holds no final model. Run a study with `final: true`.")
    return result.final_model, record


def _read(data: Path, record: Mapping[str, Any], options: Mapping[str, Any]) -> Table:
    """Values mean what they meant in training; the file's layout is its own."""
    facts, flags = record["facts"], {k: v for k, v in options.items() if k in Read.model_fields}
    ids = {*options.get("id", facts["roles"].get("id", ()))} - set(facts["features"])
    entries = record["read"] | flags
    for key in ("missing", "text", "codes"):
        entries[key] = [*(record["read"].get(key) or ()), *flags.get(key, ())]
    entries["text"] += [*record["labels"], *ids]  # so that 007 stays 007
    # In a few rows, every value of a partly labelled number may have a label.
    entries["codes"] += [name for name in facts["features"] if name not in record["labels"]]
    table = read_table(data, validated(Read, entries, flag_for).options(), facts["features"])
    for note in table.notes:
        if not any(note.startswith(f"--{key} names") for key in {"text", "codes"} - flags.keys()):
            say(note)
    return table


def _predictions(model: Any, X: pd.DataFrame) -> pd.DataFrame:
    try:
        columns = {"prediction": model.predict(X).reshape(len(X))}
        if hasattr(model, "predict_proba"):
            chances = zip(model.classes_, model.predict_proba(X).T, strict=True)
            columns |= {f"proba_{label}": chance for label, chance in chances}
    except ValueError as error:
        cause = str(error).splitlines()[0]
        raise dnest.InputError(f"The model cannot take the new rows: {cause}") from error
    return pd.DataFrame(columns, index=X.index)
