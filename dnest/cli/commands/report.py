"""`dnest report`: a saved run as one page, without unpickling anything."""

from typing import Any

import numpy as np

import dnest
from dnest.cli.columns.subgroups import read_subgroups
from dnest.cli.output.console import say
from dnest.cli.output.folder import open_run, report_path, save_report
from dnest.cli.study.procedure import metrics_asked


def execute(options: dict[str, Any]) -> str:
    result, record = open_run(options["folder"])
    path = options.get("output") or report_path(options["folder"])
    sections = {}
    if others := options.get("compare"):
        same = not options.get("other_features")
        sections["comparison"] = dnest.compare(options["folder"], *others, same_features=same)
    if "by" in options:
        by = read_subgroups(result, record, options)
        sections["subgroups"] = result.rescore(metrics_asked(result, options), by)
    elif "prevalence" in options:
        everyone = {"subgroup": np.full(result.record.n_rows, "everyone")}
        sections["subgroups"] = result.rescore(metrics_asked(result, options), everyone)
    say(f"Wrote {save_report(result, record.get('facts', {}), path, **sections)}")
    return ""
