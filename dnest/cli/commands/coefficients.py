"""`dnest coefficients`: a saved run's final linear model, in the data's own units."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import dnest
from dnest.cli.output.answers import as_csv
from dnest.cli.output.console import say
from dnest.cli.output.folder import RECORD, open_run
from dnest.cli.output.unsealed import write_unsealed
from dnest.cli.output.weights import for_plink, how_to_score
from dnest.cli.study.objects import allow_imports_from
from dnest.data.genotypes.matching import ALLELES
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
        for at, side in enumerate(ALLELES):
            named = {marker: pair.split()[at] for marker, pair in alleles.items()}
            table = table.assign(**{side: table.column.map(named)})
    say(" ".join(_how_to_read(table, result, record.get("facts", {}))))
    if not (output := options.get("output")):
        return as_csv(table).removesuffix("\n")
    inputs = [folder / name for name in (*saving.FILES, RECORD)]
    write = partial(write_unsealed, overwrite="overwrite" in options, inputs=inputs)
    if ALLELES[0] in table and output.suffix.lower() != ".csv":
        weights, frequencies = for_plink(table)
        write(output, weights)
        write(beside := Path(f"{output}.afreq"), frequencies)
        say(
            f"Wrote the markers' weights to {output}; a .csv file has the intercept and the "
            f"covariates too. {how_to_score(table, output, beside)}"
        )
        return ""
    write(output, as_csv(table))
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
