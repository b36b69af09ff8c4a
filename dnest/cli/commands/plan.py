"""`dnest plan`: what a run would do."""

from typing import Any

import pandas as pd

from dnest.cli.columns.blocks import of_kind, text_columns
from dnest.cli.columns.roles import ColumnRoles
from dnest.cli.output.answers import as_json
from dnest.cli.output.wording import in_flags
from dnest.cli.study.file import study_from
from dnest.cli.study.preparation import prepare, read_data

_MOST_LINES = 60
_AUDIT_HEADINGS = {
    "held_out": "held out",
    "select_sees": "tuned on",
    "refit_sees": "refitted on",
    "held_out_seen": "held-out rows seen",
}


def execute(options: dict[str, Any]) -> str:
    wants_json = options.pop("json", False)
    study = study_from(options.pop("source"), options)
    prepared = prepare(study, read_data(study))
    plan = prepared.plan
    audit, counts, work = plan.audit(), plan.counts, in_flags(plan.explain())
    if wants_json:
        planned = {"folds": audit.to_dict("records"), "counts": counts, "optimizer": work}
        planned |= {"worker_memory": plan.worker_memory, "max_workers": plan.max_workers}
        return as_json(prepared.facts | planned)
    folds = audit.rename(columns=_AUDIT_HEADINGS).to_string(index=False, max_rows=_MOST_LINES)
    sections = [
        f"Columns\n{_columns(prepared.columns)}",
        *([] if plan.positive is None else [f"The positive class is {plan.positive!r}."]),
        f"Outer folds, in rows\n{folds}",
        "The audit passed: no held-out row can reach a choice or a fit that is scored on it.",
        f"The outer folds take {counts['fit']:,} inner fits and {counts['refit']:,} refits, and "
        f"the final model {counts.get('final_fit', 0):,} inner fits.",
        work,
        "Nothing was fitted.",
    ]
    return "\n" + "\n\n".join(sections)


def _columns(columns: ColumnRoles) -> str:
    frame = columns.frame
    uses = dict.fromkeys(frame.columns, "left out: as asked")
    uses |= {name: f"left out: {reason}" for name, reason in columns.left_out.items()}
    for role, names in columns.roles.items():
        uses |= dict.fromkeys(names, role)
    uses |= {
        name: "feature" if uses[name].startswith("left") else f"{uses[name]}, feature"
        for name in columns.X.columns
    }
    # In a wide table, the plain features are the ones that can be spared.
    telling = set(sorted(uses, key=lambda name: uses[name] == "feature")[:_MOST_LINES])
    shown = frame[[name for name in uses if name in telling]]
    kinds = dict.fromkeys(text_columns(shown), "text") | dict.fromkeys(of_kind(shown, "mM"), "date")
    table = pd.DataFrame(
        {
            "column": shown.columns,
            "type": [kinds.get(name, "number") for name in shown],
            "values": shown.nunique().to_numpy(),
            "missing": shown.isna().sum().to_numpy(),
            "use": [uses[name] for name in shown],
        }
    )
    rest = len(uses) - len(table)
    more = f"\nand {rest:,} more; --json lists them" if rest else ""
    if columns.on_disk is not None:
        more += f"\nand {columns.on_disk.n_markers:,} markers, which are features"
    return f"{table.to_string(index=False)}{more}"
