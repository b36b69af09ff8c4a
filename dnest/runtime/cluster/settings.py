"""The options of a dask-jobqueue cluster: the user's, over Dask's configuration, over ours."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import dask.config

from dnest.errors import InputError
from dnest.runtime.cluster.resources import Settings, Source, requests
from dnest.runtime.local.process import ONE_THREAD

LOOPBACK = "127.0.0.1"
QUEUES = {
    "slurm": "SLURMCluster",
    "pbs": "PBSCluster",
    "sge": "SGECluster",
    "lsf": "LSFCluster",
    "htcondor": "HTCondorCluster",
    "moab": "MoabCluster",
    "oar": "OARCluster",
}
# dask-jobqueue pastes these into the job script as they are.
_PASTED = (
    "job_name",
    "queue",
    "account",
    "project",
    "log_directory",
    "interface",
    "walltime",
    "shared_temp_directory",
)
_WORD = re.compile(r"[\w@%+=:,./-]+")
# Dask serves logs and exceptions over plain HTTP even without a dashboard, and on a shared
# machine loopback is open to every user.
_WORKER_ENVIRONMENT = ONE_THREAD | {"DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]"}
# Without routes there is still /sitemap.json. This is text, so that a worker without dnest starts.
_SERVE_NOTHING = (
    "from tornado.web import Application; "
    'dask_setup = lambda worker: setattr(worker.http_server, "request_callback", Application())'
)


def worker_preloads() -> list[str]:
    """With the configured ones, which Dask drops once it is given any."""
    return [*dask.config.get("distributed.worker.preload", []), _SERVE_NOTHING]


def job_options(kind: str, host: str | None, given: Mapping[str, Any]) -> dict[str, Any]:
    settings = Settings(kind, given)
    setting = settings.get
    keys = os.path.expandvars(setting("shared_temp_directory", "~"))
    given = {**given, "shared_temp_directory": str(Path(keys).expanduser().absolute())}
    for name in _PASTED:
        if isinstance(value := setting(name), str) and not _WORD.fullmatch(value):
            raise InputError(
                f"{name}={value!r} would be read as more than a name in the job script. Use only "
                "letters, digits and @%+=:,./-_."
            )
    if (walltime := _walltime(settings)) is not None:
        given["walltime"] = walltime
    arguments = list(setting("worker_extra_args", []))
    ours = {"--dashboard-address": f"{LOOPBACK}:0"} | _lifetime(kind, walltime)
    if host == LOOPBACK:
        ours["--host"] = host
    for flag, value in ours.items():
        if not any(
            word.partition("=")[0] == flag
            for argument in arguments
            for word in str(argument).split()
        ):
            arguments += [flag, value]
    for preload in worker_preloads():
        arguments += ["--preload", shlex.quote(preload)]
    exports = [f"export {name}={shlex.quote(value)}" for name, value in _WORKER_ENVIRONMENT.items()]
    scheduler = {"dashboard_address": f"{LOOPBACK}:0", "dashboard": False} | (
        {"host": host} if host else {}
    )
    options = given | requests(settings)
    options |= {
        "security": given.get("security", True) or None,  # dask-jobqueue raises on False
        "python": _quoted(setting("python", sys.executable)),
        "scheduler_options": scheduler | dict(setting("scheduler_options", {})),
        "worker_extra_args": [*arguments, "--no-dashboard"],
        "job_script_prologue": [*exports, *setting("job_script_prologue", [])],
    }
    if (folder := setting("local_directory")) is not None:
        options["local_directory"] = _quoted(str(folder))
    if kind == "htcondor":
        options["disk"] = setting("disk", "4GB")
    return options


def _quoted(path: str) -> str:
    """One word for the shell. A leading variable, as in $TMPDIR/dask, is meant to be expanded."""
    variable = re.match(r"\$\w+(?=/|$)|\$\{\w+\}", path)
    if not variable:
        return shlex.quote(path)
    rest = path[variable.end() :]
    return variable[0] + (shlex.quote(rest) if rest else "")


def _walltime(settings: Settings) -> str | None:
    """YAML reads an unquoted 12:00:00 as 43200, and 30:00 as 1800, which may pass for minutes."""
    walltime, kind = settings.get("walltime"), settings.kind
    if not isinstance(walltime, int):
        return None if walltime is None else str(walltime)
    clock = f"{walltime // 3600:02}:{walltime // 60 % 60:02}:{walltime % 60:02}"
    if walltime_seconds(kind, str(walltime)) == walltime:  # this queue counts seconds too
        return clock
    # LSF's 12:00 is 720 minutes either way. As a keyword, a modest number is meant.
    is_lenient = kind == "lsf" or settings.source("walltime") is Source.KEYWORD
    if walltime >= (3600 if is_lenient else 60):
        raise InputError(
            f"walltime is the number {walltime}, which is also how YAML reads an unquoted {clock}. "
            "Put it in quotes, like '12:00:00' (for LSF '12:00')."
        )
    return str(walltime)


def _lifetime(kind: str, walltime: str | None) -> dict[str, str]:
    """Workers retire shortly before the walltime, at slightly different moments."""
    if walltime is None or not (seconds := walltime_seconds(kind, walltime)):
        return {}
    margin = min(max(seconds / 50, 60), seconds / 4)
    return {"--lifetime": f"{seconds - margin:.0f}s", "--lifetime-stagger": f"{margin / 4:.0f}s"}


def walltime_seconds(kind: str, walltime: str) -> int:
    """Each system reads a short form in its own way. 0 stands for no limit."""
    if walltime.upper() in ("UNLIMITED", "INFINITE"):
        return 0
    found = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,3})", walltime)
    if not found:
        raise InputError(
            f"walltime must be like '02:00:00' (for LSF '02:00'); received {walltime!r}."
        )
    days, fields = found[1], [int(field) for field in found[2].split(":")]
    if days or kind == "oar":
        units = [3600, 60, 1][: len(fields)]
    elif kind == "lsf":
        units = [3600, 60][-len(fields) :]
    elif kind == "slurm" and len(fields) == 1:
        units = [60]
    else:
        units = [86400, 3600, 60, 1][-len(fields) :]
    if len(units) != len(fields):
        raise InputError(f"walltime={walltime!r} has more fields than {kind} reads.")
    return 86400 * int(days or 0) + sum(f * unit for f, unit in zip(fields, units, strict=True))
