"""`dnest report`: a saved run as one page, without unpickling anything."""

from pathlib import Path
from typing import Any

import dnest
from dnest.cli.columns.subgroups import read_subgroups
from dnest.cli.output.console import say
from dnest.cli.output.folder import read_record, report_path, save_report


def execute(options: dict[str, Any]) -> str:
    folder = Path(options["folder"]).expanduser()
    result = dnest.load(folder)
    record = read_record(folder, result)
    path = Path(options["output"]).expanduser() if "output" in options else report_path(folder)
    sections = {}
    if others := options.get("compare"):
        same = not options.get("other_features")
        sections["comparison"] = dnest.compare(options["folder"], *others, same_features=same)
    if "by" in options:
        sections["subgroups"] = result.rescore(by=read_subgroups(folder, result, options))
    say(f"Wrote {save_report(result, record['facts'] if record else {}, path, **sections)}")
    return ""
