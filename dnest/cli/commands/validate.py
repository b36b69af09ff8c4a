"""`dnest validate`: a saved run's final model on a second table that has the outcome."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import pandas as pd

import dnest
from dnest.cli.columns.checks.missing_codes import codes_for_missing
from dnest.cli.columns.checks.suspicions import stop_if_evident
from dnest.cli.columns.new_rows import NewRows, read_new_rows
from dnest.cli.columns.roles import assign_columns
from dnest.cli.columns.task import as_target_of
from dnest.cli.output.answers import as_json
from dnest.cli.output.console import say
from dnest.cli.output.folder import free_path, open_final_model
from dnest.cli.study.preparation import on_rows
from dnest.cli.study.procedure import metrics_asked
from dnest.cli.study.schema import StudySpec, flag_for, validated
from dnest.cli.study.sources import Sources
from dnest.errors import some
from dnest.views import validation as words
from dnest.views.markers import describe_coverage
from dnest.views.report import check_page
from dnest.views.words import counted

_ROLES = ("target", "weights", "exposure", "groups")


def execute(options: dict[str, Any]) -> str:
    folder, data = options["folder"], Sources.of(options["data"])
    result, record = open_final_model(folder)
    path = options.get("output") or free_path(folder, f"validation-{data[0].stem}", "html")
    check_page(path)
    facts, classes = record["facts"], result.record.classes
    reading = "text" if classes and isinstance(classes[0], str) else "codes"
    outcome = {reading: options.get("target", facts["target"])}
    new = read_new_rows(result, record, options, **outcome)
    study = _study_of_outcomes(new, facts, options)
    columns = assign_columns(study, new.table)
    observed = columns.of("target")
    y = observed if classes else as_target_of(facts["task"], observed)
    notes = [f"Read {counted(len(new.X), 'row')} from {data.name}.", *on_rows(columns)]
    say("\n".join(notes))
    if not classes:
        real = [*study.not_missing, *result.predictions.y_true.agg(["min", "max"])]
        stop_if_evident(list(codes_for_missing([y.to_frame()], real)))
    X = new.X[y.index.to_numpy()] if isinstance(new.X, dnest.Genotypes) else new.X.loc[y.index]
    per_row = {"sample_weight": columns.weights(), "groups": columns.of("groups")}
    validation = result.validate(
        X.set_axis(columns.row_labels()),
        columns.per_exposure(y).to_numpy(),
        **{name: values.to_numpy() for name, values in per_row.items() if values is not None},
        metrics=metrics_asked(result, options),
        accept_columns=new.unchecked,
    )
    if new.coverage:
        validation = replace(validation, markers=vars(new.coverage))
    if validation.markers:
        notes.append(describe_coverage(validation.markers))
    if new.accepted:
        notes.append(f"Not compared with training, as asked: {some(new.accepted, 12)}.")
    title = f"Validation of the final model: predicting {facts['target']}"
    try:
        say(f"Wrote {validation.report(path, title=title, notes=[*notes, *new.table.notes])}")
    except dnest.StoreError as error:
        if "output" in options:
            raise
        # The run's folder may be someone else's, and that must not cost the answer.
        say(f"Warning: the report was not written; -o names another place. {error}")
        path = None
    if not options.get("json"):
        return str(validation)
    for caution in words.cautions(validation):
        say(f"Warning: {caution}")
    about = {"n_rows_without_target": columns.n_without_target, "notes": notes}
    return as_json(_as_entries(validation) | about | {"report": path and str(path)})


def _study_of_outcomes(
    new: NewRows, facts: Mapping[str, Any], options: Mapping[str, Any]
) -> StudySpec:
    """The run's target, weights, exposure, groups and ids, as the new table names them."""
    roles, data = facts["roles"], Sources.of(options["data"])
    entries = {role: roles[role][-1] for role in _ROLES if role in roles}
    if "groups" not in entries and "subjects" in roles:  # a subject's rows are not independent
        entries["groups"] = roles["subjects"][0]
    if "groups" in entries and new.finder.find(entries["groups"]) is None:
        del entries["groups"]
    if "exposure" in options and "exposure" not in roles:
        raise dnest.InputError("--exposure does not apply, since the run had none.")
    entries |= {role: options[role] for role in _ROLES if role in options}
    for role, name in entries.items():
        if role not in options and new.finder.find(name) is None:
            raise dnest.InputError(
                f"{data.name} lacks {name!r}, the run's {role}. Add it, or give its "
                f"name there after --{role}."
            )
    entries |= {"id": list(filter(None, map(new.finder.find, roles.get("id", ()))))}
    # The features are aligned apart, so one is enough here.
    found = filter(None, map(new.finder.find, facts["features"]))
    first = list(islice(found, 1 if new.table.on_disk is None else 0))
    entries |= {"data": data, "task": facts["task"], "features": first, "keep": first}
    return validated(StudySpec, entries | {"not_missing": options.get("not_missing", ())}, flag_for)


def _as_entries(validation: dnest.Validation) -> dict[str, Any]:
    first: pd.Series = validation.metrics.iloc[0]
    ends = "estimate", "low", "high"
    return {
        "metric": validation.metrics.index[0],
        **{end: first[end] for end in ends},
        "nested": {end: first[f"nested_{end}"] for end in ends},
        "positive": validation.record.positive,
        "n_rows": len(validation.predictions),
        "metrics": validation.metrics.to_dict("index"),
        "calibration": validation.calibration.to_dict("index"),
        "markers": validation.markers,
        "is_training_data": validation.is_training_data,
        "warnings": words.cautions(validation),
    }
