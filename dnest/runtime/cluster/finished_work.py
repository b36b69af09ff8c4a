"""Keeping finished work from being done again after a worker is lost.

Dask runs a task anew if its result was on a lost worker, and with it all that the task needs. But
the workers' reports pass through the scheduler. A plugin there notes them in the annotations of
their task, which go along with it to its next worker:

    FINISHED    the reports so far; the task does only what they lack
    NOT_NEEDED  all that reads the task is finished, so it does nothing
"""

from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, SchedulerPlugin

TOPIC = "dnest-"  # followed by the token of one submission
FINISHED, NOT_NEEDED = "dnest_finished", "dnest_not_needed"


@contextmanager
def remembering(client: Client, token: str) -> Iterator[None]:
    # Nested, so that cloudpickle sends it by value to a scheduler that lacks dnest.
    class FinishedWork(SchedulerPlugin):
        async def start(self, scheduler: Any) -> None:
            self.scheduler, self.done = scheduler, set[Any]()
            self.readers_done: Counter[Any] = Counter()
            self.latest: deque[Any] = deque(maxlen=2000)

        def log_event(self, topic: str, report: Any) -> None:
            if topic != name or (task := self.scheduler.tasks.get(report["task"])) is None:
                return
            self.latest.append(report)
            notes = task.annotations = task.annotations or {}
            if NOT_NEEDED not in notes:
                notes[FINISHED] = [*notes.get(FINISHED, ()), report["outputs"]]
            waiting = [task] if report["done"] else []
            while waiting:
                if (task := waiting.pop()).key not in self.done:
                    self.done.add(task.key)
                    for source in task.dependencies:
                        self.readers_done[source.key] += 1
                        if self.readers_done[source.key] == len(source.dependents):
                            source.annotations = {NOT_NEEDED: True}
                            waiting.append(source)

        def remove_client(self, scheduler: Any, client: str) -> None:
            if client == driver:  # it was killed, and cannot do this itself
                self.forget(scheduler)

        def forget(self, scheduler: Any) -> None:
            for report in self.latest:  # the scheduler keeps a log of events, predictions and all
                report.clear()
            scheduler.remove_plugin(name)

    def forget(dask_scheduler: Any) -> None:
        dask_scheduler.plugins[name].forget(dask_scheduler)

    name, driver = TOPIC + token, client.id
    client.register_plugin(FinishedWork(), name=name)
    try:
        yield
    finally:
        with suppress(Exception):  # the scheduler may be gone
            client.run_on_scheduler(forget)
