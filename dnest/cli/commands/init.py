"""`dnest init`: a study file to read, edit and keep."""

import shlex
import textwrap
from pathlib import Path
from typing import Any

from dnest.api.presets import NAMES
from dnest.cli.output.console import say
from dnest.cli.output.unsealed import write_unsealed
from dnest.cli.study.file import entries_of, is_study_file, study_from, to_yaml
from dnest.cli.study.preparation import prepare, read_data
from dnest.cli.study.sources import Sources
from dnest.data.files import Table
from dnest.errors import InputError, some

# Each key's meaning, and an example to show as a comment if the study does not set it.
_GUIDE: dict[str, tuple[str, Any]] = {
    "data": ("The table. Paths are relative to this file.", None),
    "read": ("Only what the table's file leaves open.", {"dates": "dmy", "missing": ["-999"]}),
    "target": ("What to predict.", None),
    "task": ("regression, classification, counts, or for amounts tweedie or gamma.", "regression"),
    "positive": ("Of two classes, the one that metrics, thresholds and plots are about.", "case"),
    "groups": ("Rows with the same value stay on one side of every split.", "patient"),
    "relatives": ("Kinship from KING or plink2; kin stay on one side too.", ["king.kin0"]),
    "weights": ("Weighs the fits and the scores.", "weight"),
    "exposure": ("Time at risk: model the target per unit of it, weighted by it.", "years"),
    "time": ("Train on the past and test on what follows.", ["date", "hour"]),
    "subjects": ("With time: subjects recur, and their past may be trained on.", "policy"),
    "stratify": ("Balance these values across the folds.", "site"),
    "fold_ids": ("Your own outer folds.", "fold"),
    "id": ("Names the rows in the predictions.", "record"),
    "drop": ("Leave out whatever is not known at the time of prediction.", ["later_*"]),
    "keep": ("Use these as features, although they would be left out.", ["hour"]),
    "covariates": ("Never penalized; the run reports its gain over them.", ["age", "sex"]),
    "model": (f"The inner loop chooses among several: {', '.join(NAMES)}.", ["ridge", "forest"]),
    "pipeline": (
        "In place of model, steps of your own by import path.",
        {
            "scale": "sklearn.preprocessing.StandardScaler",
            "model": {"class": "sklearn.linear_model.ElasticNet", "max_iter": 5000},
        },
    ),
    "grid": (
        "The values to try, as lists or as log or linear ranges.",
        {"model__alpha": {"log": [0.001, 10], "n": 20}, "model__l1_ratio": [0.5, 1]},
    ),
    "metric": ("The first selects; all are reported.", ["rmse", "r2"]),
    "outer": ("Folds that assess. By default 5, or as many as fit.", 5),
    "inner": ("Folds that tune, likewise; or aligned to use the other outer folds.", 5),
    "repeats": ("Of the outer folds, each time shuffled anew.", None),
    "rule": ("best, or one-se for the simplest within one standard error of the best.", None),
    "seed": ("For the folds and the models.", None),
    "defaults": ("The release whose defaults apply, so that the study stays the same.", None),
    "jobs": ("Cores to use, or with a cluster the jobs to queue.", 4),
    "cluster": ("Start a cluster for the run.", {"kind": "slurm", "memory": "4GB"}),
    "out": ("Save the run here; running it again resumes.", "results"),
}


def execute(options: dict[str, Any]) -> str:
    source, path = options.pop("source"), options.pop("output", Path("study.yaml"))
    overwrite = options.pop("overwrite", False)
    if not is_study_file(path.name):
        raise InputError(
            f"-o must end in .yaml, by which dnest run knows a study; received {path}."
        )
    guessing = "target" not in options and not is_study_file(source)
    study = study_from(source, {"target": ""} | options if guessing else options)
    table = read_data(study)
    remarks = [f"The table's columns: {some(table.frame.columns, 100)}."]
    if guessing:  # nothing is decided from a guess, so that changing it is all that is needed
        study = study.model_copy(update={"target": _last_column(table)})
        remarks.append(f"The target {study.target!r} is a guess: the last column. Check it.")
        say(remarks[-1])
    else:
        prepared = prepare(study, table, stops=False)
        # Open numbers of folds stay open, so that they fit whatever groups or time are added.
        study = prepared.study.model_copy(update={"outer": study.outer, "inner": study.inner})
        remarks += [f"Warning: {warning}" for warning in prepared.facts["warnings"]]
    # Unsealed: the file is the user's from now on, and no later command replaces it unasked.
    text = _commented(entries_of(study, path.parent), remarks)
    inputs = *Sources.of(source), *study.data.files(), *study.read.phenotypes, *study.relatives
    write_unsealed(path, text, overwrite, inputs)
    say(f"Wrote {path}. Edit it, then: dnest run {shlex.quote(str(path))}")
    return ""


def _last_column(table: Table) -> str:
    traits = table.frame.columns.difference([*table.genotypes, *table.row_names], sort=False)
    if traits.empty:
        raise InputError("No column could be the target. For genotypes, give --phenotypes.")
    return str(traits[-1])


def _commented(entries: dict[str, Any], remarks: list[str]) -> str:
    heading = ["A study for dnest. `dnest plan` checks it, and `dnest run` runs it.", *remarks]
    blocks = ["".join(map(_comment, heading))]
    for key, (meaning, example) in _GUIDE.items():
        if key in entries:
            blocks.append(_comment(meaning) + to_yaml({key: entries[key]}))
        else:
            blocks.append(_comment(meaning) + textwrap.indent(to_yaml({key: example}), "# "))
    blocks += [to_yaml({key: value}) for key, value in entries.items() if key not in _GUIDE]
    return "\n".join(blocks)


def _comment(text: str) -> str:
    """The user's text reaches this only through `repr`, so it cannot end a comment's line."""
    return textwrap.fill(text, 98, initial_indent="# ", subsequent_indent="# ") + "\n"
