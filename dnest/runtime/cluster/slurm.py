"""Submitting, finding and cancelling jobs with Slurm's commands."""

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from dnest.runtime.cluster import queues
from dnest.runtime.cluster.queues import Job, Queue, QueueError, Report

_ENDED = {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED"}
_ENDED |= {"BOOT_FAIL", "DEADLINE", "REVOKED", "SPECIAL_EXIT"}
_NEVER_STARTS = re.compile(
    r"Partition(Time|Node)Limit|BadConstraints|DependencyNeverSatisfied|MaxMemPerLimit|"
    r"(QOS|Assoc)Max\w+Per(Job|Node)\w*"
)
_MEMORY_KILL = re.compile(r"oom[-_]kill|exceeded (\w+ )?memory limit", re.IGNORECASE)
_SUBMITTED = re.compile(r"^(?:Submitted batch job )?(\d+)(?:(?: on cluster |;)(\S+))?\s*$", re.M)
_CLUSTERS = re.compile(r"^#SBATCH.*\s(?:-M\s*|--clusters?[=\s]\s*)[\"']?([\w,.-]+)", re.M)
# Each of these variables would override that directive of the script.
_OVERRIDES = {
    "SBATCH_PARTITION": "-p ",
    "SBATCH_ACCOUNT": "-A ",
    "SBATCH_TIMELIMIT": "-t ",
    "SBATCH_JOB_NAME": "-J ",
    "SBATCH_MEM_PER_NODE": "--mem",
    "SBATCH_MEM_PER_CPU": "--mem",
}
_LOG_TAIL = 4096  # bytes


class Slurm(Queue):
    """A job whose id never came back is known by its script's path, which Slurm lists."""

    def __init__(self, scripts: Path) -> None:
        self._scripts = scripts.resolve()

    def submit(self, job: Job) -> None:
        text = job.script.job_script()
        self._path(job).write_text(text)
        unset = [name for name, flag in _OVERRIDES.items() if f"#SBATCH {flag}" in text]
        said = _call([*shlex.split(job.script.submit_command), str(self._path(job))], unset)
        if not (found := _SUBMITTED.search(said)):
            raise QueueError(f"sbatch named no job: {said.strip()}")
        job.id, job.cluster = found[1], found[2] or next(iter(_clusters(job)))

    def cancel(self, jobs: Collection[Job]) -> None:
        for cluster, some in _by_cluster(jobs):
            command = [*shlex.split(some[0].script.cancel_command), *_on(cluster)]
            try:
                _call([*command, *(str(job.id) for job in some)])
            except QueueError as error:
                if not re.search("Invalid job id|already complet", str(error)):
                    raise

    def reports(self, jobs: Collection[Job]) -> dict[Job, Report]:
        reports = {}
        for cluster, some in _by_cluster(jobs):
            ids = ",".join(str(job.id) for job in some)
            try:
                rows = _squeue(cluster, "%i|%T|%r", f"--jobs={ids}", "--states=all")
            except QueueError as error:
                if "Invalid job id" not in str(error):  # said of a lone job that is forgotten
                    raise
                rows = {}
            for job in some:
                state, _, reason = rows.get(str(job.id), "COMPLETED").partition("|")
                log = "" if state == "PENDING" else _log_of(job)
                reports[job] = Report(
                    state in _ENDED,
                    state == "OUT_OF_MEMORY" or bool(_MEMORY_KILL.search(log)),
                    reason if state == "PENDING" and reason != "None" else "",
                    log.strip().rpartition("\n")[2],
                )
        return reports

    def find(self, jobs: Collection[Job]) -> list[Job]:
        by_path, found = {str(self._path(job)): job for job in jobs}, []
        for cluster in {cluster for job in jobs for cluster in _clusters(job)}:
            for job_id, path in _squeue(cluster, "%i|%o", "--me").items():
                if job := by_path.get(path):
                    job.id, job.cluster = job_id, cluster
                    found.append(job)
        return found

    def never_starts(self, reason: str) -> bool:
        return bool(_NEVER_STARTS.fullmatch(reason))

    def _path(self, job: Job) -> Path:
        return self._scripts / f"{job.name.rpartition('-')[2]}.sh"


def _clusters(job: Job) -> list[str | None]:
    """Where sbatch may send this job. None is the cluster that Slurm's commands ask by default."""
    named = os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS")
    named = named or "".join(_CLUSTERS.findall(job.script.job_header)[-1:])
    return [name or None for name in named.split(",")]


def _by_cluster(jobs: Collection[Job]) -> Iterator[tuple[str | None, list[Job]]]:
    for cluster in {job.cluster for job in jobs}:
        yield cluster, [job for job in jobs if job.cluster == cluster]


def _on(cluster: str | None) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []


def _squeue(cluster: str | None, layout: str, *filters: str) -> dict[str, str]:
    """The rest of each row, by job id. Without --all, hidden partitions are shown only to root."""
    said = _call(["squeue", "--noheader", "--all", *_on(cluster), *filters, f"--format={layout}"])
    rows = (line.strip().partition("|") for line in said.splitlines())
    return {job_id: rest for job_id, _, rest in rows}


def _log_of(job: Job) -> str:
    folder, name = job.script.log_directory, job.script.job_name or "worker"
    path = Path(folder, f"{name}-{job.id}.err") if folder else Path(f"slurm-{job.id}.out")
    try:
        with path.open("rb") as log:
            log.seek(max(0, path.stat().st_size - _LOG_TAIL))
            return log.read().decode(errors="replace")
    except OSError:
        return ""


def _call(command: list[str], unset: Collection[str] = ()) -> str:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in unset and not name.startswith(("SQUEUE_", "SCANCEL_"))  # those filter jobs
    }
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            errors="replace",
            start_new_session=True,  # Ctrl-C must not cut a submission short
        )
    except OSError as error:
        raise QueueError(f"{command[0]} cannot be run: {error.strerror}") from error
    with process:
        try:
            said, complaint = process.communicate(timeout=queues.COMMAND_TIMEOUT)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # a site's sbatch is often a wrapper
            raise QueueError(f"{command[0]} timed out") from None
    if process.returncode:
        raise QueueError(" ".join((complaint or said).split()) or f"{command[0]} failed")
    return said
