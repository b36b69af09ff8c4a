"""`dnest run`: from a table to an estimate."""

import shlex
import sys
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import dnest
from dnest.cli.output.answers import result_as_json, result_as_text
from dnest.cli.output.console import everything_to_stderr, say
from dnest.cli.output.folder import check_out, report_path, save_report, save_study
from dnest.cli.study.file import study_from
from dnest.cli.study.preparation import Prepared, prepare, read_data
from dnest.runtime.store.folder import holds_work


def execute(options: dict[str, Any]) -> str | tuple[str, Callable[[], None]]:
    as_json = options.pop("json", False)
    accept = options.pop("accept_change", ())
    study = study_from(options.pop("source"), options)
    prepared, out = prepare(study, read_data(study)), study.out
    if out:
        check_out(out)
    # A store that holds work may refuse this study, and must then keep its own.
    if out and not holds_work(out):
        save_study(prepared, out)
    try:
        result = _run(prepared, accept)
    except KeyboardInterrupt:
        if out:
            say(f"\nFinished work is kept in {out}; the same command resumes.")
        raise
    if out:
        saved = save_study(prepared, out, result)
        say(f"Saved the run and {saved.name}; see them with: dnest show {shlex.quote(str(out))}")
    else:
        say("Nothing was written; --out DIR saves the run and its final model.")
    answer = result_as_json(result, prepared.facts) if as_json else f"\n{result_as_text(result)}"
    return (answer, lambda: _write_report(result, prepared, out)) if out else answer


def _write_report(result: dnest.Result, prepared: Prepared, out: Path) -> None:
    """The run is saved by now, and no fault here may hide that or the answer."""
    try:
        with everything_to_stderr():
            say(f"Wrote {save_report(result, prepared.facts, report_path(out))}")
    except Exception as error:
        say(
            f"Warning: the run is saved, but its report was not written: {error}\n"
            f"Try again with: dnest report {shlex.quote(str(out))}"
        )


def _run(prepared: Prepared, accept: Collection[str]) -> dnest.Result:
    study, plan = prepared.study, prepared.plan
    run = partial(
        plan.run, store=study.out, n_permutations=study.permutations, accept_changes=accept
    )
    if study.cluster is None:
        return run(scheduler=study.scheduler, n_jobs=study.jobs)
    options = study.cluster.model_dump()
    if study.jobs is not None:
        options["jobs"] = study.jobs
    with dnest.cluster(**options) as client:
        has_dashboard = (options.get("scheduler_options") or {}).get("dashboard")
        # The link is a secret, so it stays out of logs.
        if (has_dashboard or study.cluster.kind == "local") and sys.stderr.isatty():
            say(f"Dashboard: {client.dashboard_link}")
        return run(scheduler=client)
