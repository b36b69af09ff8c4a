"""What a cluster's worker does with a task."""

import shutil
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dask.sizeof import sizeof
from distributed import Reschedule, get_worker

from dnest.data.dataset import Dataset
from dnest.errors import WorkerError
from dnest.graph.keys import Key
from dnest.graph.kinds import DATA, kind_of
from dnest.graph.optimize.fused import Bundle, without_finished
from dnest.graph.user_code.supervision import Abandoned, Supervisor, supervised
from dnest.runtime.cluster.delivery import Ticket
from dnest.runtime.cluster.finished_work import FINISHED, NOT_NEEDED, TOPIC
from dnest.runtime.cluster.parcels import unpack_parcel
from dnest.runtime.local.mapping import MappedDataset
from dnest.runtime.local.process import WorkerProcess, in_bunches
from dnest.runtime.own_modules import OwnModules
from dnest.runtime.shipping import pack, unpack
from dnest.runtime.versions import display_name, version_of

# By which the scheduler keeps tasks near their rows.
sizeof.register(Dataset, lambda rows: sizeof(rows.X) + sizeof(rows.y))

_guards: dict[int, tuple[WorkerProcess, Path]] = {}  # by thread, each with its scratch folder


@dataclass(frozen=True)
class Orders:
    """What all the tasks of a submission have in common. Calling it runs one."""

    ticket: Ticket
    versions: Mapping[str, str]  # the driver's, by import name
    guarded: bool = False
    token: str = ""

    def __call__(self, packed: bytes, *arguments: Any) -> Any:
        worker = get_worker()
        self._check_versions(worker.address)
        state = worker.state.tasks.get(worker.get_current_task())
        if state is None or NOT_NEEDED in (notes := state.annotations or {}):
            return None
        data = self.ticket.collect()
        own_modules: OwnModules = data.settings[0]
        own_modules.check()
        parcel = unpack_parcel(packed, data.settings)
        if parcel.task is None:
            return None
        reported = {k: v for one in notes.get(FINISHED, ()) for k, v in unpack(one)[1].items()}
        task = without_finished(parcel.key, parcel.task, reported)
        values = {
            key: data if value is None and kind_of(key) is DATA else value
            for key, value in zip(parcel.inputs, arguments, strict=True)
        }

        def report(outputs: Any, done: bool = False) -> None:
            news = {key: value for key, value in outputs if key not in reported}
            reported.update(news)
            message = {"task": state.key, "outputs": pack((parcel.key, news)), "done": done}
            worker.log_event(TOPIC + self.token, message)

        try:
            value = self._run(worker, task, values, in_bunches(report), state)
        except Abandoned:
            raise Reschedule from None  # None would pass for its value if it were wanted again
        if parcel.is_reported:
            report(value.items() if isinstance(value, Bundle) else [(parcel.key, value)], done=True)
        return value

    def _run(self, worker: Any, task: Any, values: dict[Key, Any], report: Any, state: Any) -> Any:
        if self.guarded:
            return _guard(worker, self.ticket.collect()).run(task, values, report)
        with supervised(Supervisor(lambda: state.state == "cancelled", report)):
            return task(values)

    def _check_versions(self, address: str) -> None:
        faults = [
            f"lacks {display_name(name)}"
            if found == "none"
            else f"has {display_name(name)} {found} where this process has {version}"
            for name, version in self.versions.items()
            if (found := version_of(name)) != version
        ]
        if faults:
            raise WorkerError(
                f"The worker {address} {' and '.join(faults)}, so it would not give the same "
                "results. Start the workers from the same Python environment as this process."
            )


def _guard(worker: Any, data: MappedDataset) -> WorkerProcess:
    """This thread's own process. Dask does not watch its memory, so it gets the worker's limit."""
    if threading.get_ident() not in _guards:
        scratch = Path(tempfile.mkdtemp(prefix="dnest-", dir=worker.local_directory))
        process = WorkerProcess(scratch, data, data.settings[0], worker.memory_manager.memory_limit)
        _guards[threading.get_ident()] = process, scratch
    return _guards[threading.get_ident()][0]


def end_guards() -> None:
    while _guards:
        process, scratch = _guards.popitem()[1]
        process.kill()
        shutil.rmtree(scratch, ignore_errors=True)
