"""`dnest show`: a saved run, without unpickling anything."""

from pathlib import Path
from typing import Any

import dnest
from dnest.cli.output.answers import result_as_json, result_as_text
from dnest.cli.output.folder import read_record
from dnest.cli.study.preparation import told


def execute(options: dict[str, Any]) -> str:
    folder = Path(options["folder"]).expanduser()
    result = dnest.load(folder)
    record = read_record(folder, result)
    facts = record["facts"] if record else {}
    if options.get("json"):
        return result_as_json(result, facts)
    decided = f"{told(facts['notes'], facts['warnings'])}\n\n" if facts else ""
    return decided + result_as_text(result)
