"""`dnest show`: a saved run, without unpickling anything."""

from typing import Any

from dnest.cli.output.answers import result_as_json, result_as_text
from dnest.cli.output.folder import open_run
from dnest.cli.study.preparation import notes_as_text


def execute(options: dict[str, Any]) -> str:
    result, record = open_run(options["folder"])
    facts = record.get("facts", {})
    if options.get("json"):
        return result_as_json(result, facts)
    decided = f"{notes_as_text(facts['notes'], facts['warnings'])}\n\n" if facts else ""
    return decided + result_as_text(result)
