"""`dnest graph`: a drawing of what a run would do, or of what it did."""

from pathlib import Path
from typing import Any

import dnest
from dnest.cli.output.console import say
from dnest.cli.study.file import study_from
from dnest.cli.study.preparation import prepare, read_data
from dnest.views.graph import check_path


def execute(options: dict[str, Any]) -> str:
    path = options.pop("output", Path("graph.html"))
    optimized, fold = options.pop("optimized", False), options.pop("fold", None)
    check_path(path)
    if fold is not None and not fold.isdecimal():
        raise dnest.InputError(f"--fold must be a whole number, counted from 0; received {fold!r}.")
    study = study_from(options.pop("source"), options)
    plan, result = prepare(study, read_data(study)).plan, None
    if study.out and (study.out / "run.json").exists():
        result = dnest.load(study.out)
    elif study.out:
        say(f"{study.out} holds no finished run, so the drawing has no times or scores.")
    plan.visualize(path, optimized=optimized, fold=fold and int(fold), result=result)
    return f"Drew the graph in {path}" + (f", with the run in {study.out}." if result else ".")
