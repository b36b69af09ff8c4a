"""`dnest compare`: paired differences between saved runs."""

from typing import Any

import dnest
from dnest.cli.output.answers import as_json
from dnest.cli.output.listing import listing

_ADVICE = (
    "Each difference is first minus second, with an approximate 95% interval.{holm}\n"
    "Picking the better run and reporting its estimate flatters it; give the models to one\n"
    "run instead, whose inner loop then chooses."
)


def execute(options: dict[str, Any]) -> str:
    same = not options.get("other_features")
    table = dnest.compare(*options["folders"], metric=options.get("metric"), same_features=same)
    if options.get("json"):
        return as_json({"comparisons": table.to_dict("records")})
    holm = "\nThe p-values are Holm-adjusted over all pairs." if len(table) > 1 else ""
    return f"{listing(table)}\n\n{_ADVICE.format(holm=holm)}"
