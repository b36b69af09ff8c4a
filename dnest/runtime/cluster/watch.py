"""Keeping an eye on a cluster during a run: who is there, who is fit, and what is waited for."""

import math
import time
from typing import Any

from distributed import Client

from dnest.errors import WorkerError
from dnest.procedure.estimators.traits import parts
from dnest.runtime.cluster.keeper import keeper_of
from dnest.runtime.cluster.on_worker import mismatch
from dnest.runtime.events import ClusterChanged
from dnest.runtime.run import Run
from dnest.runtime.versions import CORE, display_name, versions_of

_LOOK_EVERY = 0.5  # seconds
_QUIET_WAIT = 3.0
# Without workers: if none was ever there or asked for, and if some may be in a queue.
_SHORT_WAIT, _LONG_WAIT = 60.0, 12 * 3600.0


class Watch:
    def __init__(self, client: Client, run: Run, timeout: float | None) -> None:
        self.client, self.progress, self.timeout = client, run.progress, timeout
        used = {
            type(part).__module__.partition(".")[0]
            for e in run.work.estimators
            for _, part in parts(e)
        }
        packages = {*CORE, *(used & {"xgboost", "lightgbm", "catboost", "imblearn", "sksurv"})}
        own = versions_of(packages)
        self.expected = {name: own[display_name(name)] for name in sorted(packages)}
        self.addresses: set[str] = set()
        self.slots = 0
        self._checked: set[str] = set()
        self._looked, self._staffed = -math.inf, time.monotonic()

    def look(self) -> None:
        if (now := time.monotonic()) - self._looked < _LOOK_EVERY:
            return
        self._looked = now
        try:
            threads = self.client.nthreads()
        except (OSError, AttributeError, RuntimeError) as error:
            raise WorkerError(
                f"The connection to the cluster's scheduler is lost ({error!r})."
            ) from error
        self.addresses, self.slots = set(threads), sum(threads.values())
        if self.addresses - self._checked:
            self.check_new_workers()
        keeper = keeper_of(self.client.cluster)
        if threads:
            self._staffed = now
        elif keeper and keeper.fault:
            raise keeper.fault
        asked_for = len(getattr(self.client.cluster, "plan", ()))
        jobs = (
            keeper.state if keeper else f"{asked_for} asked for" if asked_for > len(threads) else ""
        )
        lost = len(self._checked - self.addresses)
        facts = [
            f"{len(threads)} workers" if threads else "waiting for workers",
            jobs,
            f"{lost} lost" if lost else "",
        ]
        state = ", ".join(filter(None, facts))
        self.progress(ClusterChanged(state, now - self._staffed > _QUIET_WAIT))
        self._limit_wait(now - self._staffed, state, hopeful=bool(asked_for or self._checked))

    def _limit_wait(self, waited: float, state: str, hopeful: bool) -> None:
        limit = self.timeout if self.timeout is not None else _LONG_WAIT if hopeful else _SHORT_WAIT
        if waited > limit:
            raise WorkerError(
                f"No worker has been connected for {waited:,.0f} s ({state}). Check that jobs "
                "start and can reach the scheduler, or wait longer with worker_timeout=."
            )

    def check_new_workers(self) -> None:
        def probe(packages: list[str]) -> dict[str, Any]:  # local, so that it travels whole
            import importlib

            found = {}
            for name in packages:
                try:
                    found[name] = importlib.import_module(name).__version__
                except ImportError:
                    found[name] = "none"
            return found

        if new := sorted(set(self.client.nthreads()) - self._checked):
            answers = self.client.run(probe, list(self.expected), workers=new, on_error="ignore")
            self._checked.update(new)
            for address, found in answers.items():
                if error := mismatch(address, self.expected, found):
                    raise error
