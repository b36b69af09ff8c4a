"""`dnest coefficients`: a saved run's final linear model, in the data's own units."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

import dnest
from dnest.cli.output.answers import as_csv
from dnest.cli.output.console import say
from dnest.cli.output.folder import RECORD, open_run
from dnest.cli.output.unsealed import write_unsealed
from dnest.cli.study.objects import allow_imports_from
from dnest.errors import some
from dnest.results import saving
from dnest.views.words import counted


def execute(options: dict[str, Any]) -> str:
    folder = options["folder"]
    result, record = open_run(folder)
    if path := record.get("python_path"):
        allow_imports_from((folder / path).resolve())
    table = result.coefficients
    if alleles := record.get("alleles"):
        counted_alleles = {marker: pair.split()[0] for marker, pair in alleles.items()}
        table = table.assign(effect_allele=table.column.map(counted_alleles))
    say(" ".join(_how_to_read(table, result, record.get("facts", {}))))
    text = as_csv(table)
    if not (output := options.get("output")):
        return text.removesuffix("\n")
    inputs = [folder / name for name in (*saving.FILES, RECORD)]
    write_unsealed(output, text, "overwrite" in options, inputs)
    say(f"Wrote {counted(len(table), 'coefficient')} to {output}.")
    return ""


def _how_to_read(
    table: pd.DataFrame, result: dnest.Result, facts: Mapping[str, Any]
) -> Iterator[str]:
    record, exposure = result.record, facts.get("roles", {}).get("exposure")
    if "class" in table:
        yield "The sum of the terms is a score for each class; risks are their softmax."
    elif record.classes:
        label = record.classes[1] if record.positive is None else record.positive
        scale = "log odds" if "odds_ratio" in table else "score"
        yield f"The sum of the terms is the {scale} of {some([label])}."
    else:
        scale = "logarithm of the prediction" if "relativity" in table else "prediction"
        per = f", per unit of {exposure[0]!r}" if exposure else ""
        yield f"The sum of the terms is the {scale}{per}."
    if record.calibration:
        yield "The calibration is included."
    yield "The coefficients were tuned for prediction, and are no tests of effects."
