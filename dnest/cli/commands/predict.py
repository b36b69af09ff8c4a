"""`dnest predict`: a saved run's final model on new rows."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from dnest.cli.columns.new_rows import read_new_rows
from dnest.cli.output.answers import as_csv
from dnest.cli.output.console import say
from dnest.cli.output.folder import RECORD, open_final_model
from dnest.cli.output.unsealed import write_unsealed
from dnest.cli.study.sources import Sources
from dnest.results import saving
from dnest.views.markers import describe_coverage
from dnest.views.words import counted


def execute(options: dict[str, Any]) -> str:
    result, record = open_final_model(options["folder"])
    roles = record["facts"]["roles"]
    new = read_new_rows(result, record, options)
    table, finder, X = new.table, new.finder, new.X
    ids = finder.several(options.get("id", ()), "--id")
    ids = ids or list(filter(None, map(finder.find, roles.get("id", ())))) or list(table.row_names)
    names = table.frame[ids] if ids else pd.DataFrame({"row": table.frame.index + 1})
    predicted = result.predict(X, accept_columns=new.unchecked)
    if found := vars(new.coverage) if new.coverage else predicted.attrs.get("markers"):
        say(describe_coverage(found))
    names = names.rename(columns={name: f"{name}_id" for name in predicted})
    if "exposure" in roles:
        say(f"Predictions are per unit of {roles['exposure'][0]!r}.")
    text = as_csv(pd.concat([names, predicted.set_axis(names.index)], axis=1))
    if not (output := options.get("output")):
        return text.removesuffix("\n")
    write_unsealed(output, text, "overwrite" in options, _inputs(options, record))
    say(f"Wrote {counted(len(X), 'prediction')} to {output}.")
    return ""


def _inputs(options: Mapping[str, Any], record: Mapping[str, Any]) -> Iterator[Path | None]:
    """The table, with all files of a PLINK set, then the saved run and the user's modules."""
    folder = options["folder"]
    yield from (*Sources.of(options["data"]).files(), *options.get("phenotypes", ()))
    yield from (folder / name for name in (*saving.FILES, RECORD))
    if record["python_path"] and options["output"].suffix == ".py":
        yield from (folder / record["python_path"]).rglob("*.py")
