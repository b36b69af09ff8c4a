"""The driver's side: deciding where each host that asks for the data gets it from.

The first gets it from the driver, a piece at a time, and the others from hosts that have it. All
of this runs on the client's event loop, so it needs no locks and no threads.
"""

import asyncio
import math
import time
import zlib
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from distributed import Client

from dnest.errors import WorkerError
from dnest.runtime.cluster.delivery.receiver import ASK_EVERY, Ticket, receive
from dnest.runtime.local.mapping import Image

_FAN_OUT = 2  # hosts that one host serves at a time
_STALLED = 5.0  # seconds after which a transfer no longer keeps others from its source
_STEP_WAIT = 15.0
# A host is given up once it has failed so often, and for so long, without gaining a piece. The
# shared file may yet show in that time.
_MOST_FAILURES, _PATIENCE = 3, 3.0


@dataclass(eq=False)
class _Host:
    asked: dict[str, float] = field(default_factory=dict)  # when each of its workers last did
    is_supplied: bool = False
    transfer: "asyncio.Task[None] | None" = None
    receiver: str = ""
    source: "_Host | None" = None  # None is the driver
    sender: str | None = None  # a worker of the source
    moved: float = 0.0  # when the transfer last advanced
    held: int = 0  # pieces
    failures: list[tuple[float, str]] = field(default_factory=list)

    def fail(self, fault: str) -> None:
        self.failures.append((time.monotonic(), fault))

    def is_hopeless(self) -> bool:
        failures = self.failures
        return len(failures) >= _MOST_FAILURES and failures[-1][0] - failures[0][0] >= _PATIENCE


class Delivery:
    def __init__(self, client: Client, ticket: Ticket, image: Image) -> None:
        self._loop: Any = client.loop
        self.ticket, self._client, self._image = ticket, client, image
        self._hosts: dict[str, _Host] = {}
        self._checksums: asyncio.Future[list[int]] | None = None
        self._error: WorkerError | None = None
        self._is_closed = False
        client.subscribe_topic(ticket.name, self._on_request)

    def serve(self, workers: Collection[str]) -> None:
        """Called twice a second with the addresses of all workers. It does not block."""
        if self._error:
            raise self._error
        if self._hosts:
            self._loop.add_callback(self._keep_only, set(workers), time.monotonic())

    def close(self) -> None:
        self._is_closed = True
        with suppress(Exception):  # the client may be gone
            self._loop.add_callback(self._keep_only, set(), math.inf)
            self._client.unsubscribe_topic(self.ticket.name)

    def _on_request(self, event: tuple[float, dict[str, str]]) -> None:
        request, now = event[1], time.monotonic()
        host = self._hosts.setdefault(request["host"], _Host())
        host.asked[request["address"]] = now
        if request["fault"]:
            host.fail(request["fault"])
            host.asked.clear()
        if host.is_hopeless():  # only now, since a host that is cut off costs the run nothing
            self._error = WorkerError(host.failures[-1][1])
        if host.is_supplied and now > host.moved + _STALLED:
            host.is_supplied = False  # its copy is gone, or the request is late: look again
        if len(self._hosts) <= _FAN_OUT + 1:  # many hosts can wait for the next call of `serve`
            self._assign()

    def _keep_only(self, workers: set[str], when: float) -> None:
        for host in self._hosts.values():
            # A worker that has only just asked may be newer than the list.
            host.asked = {a: t for a, t in host.asked.items() if a in workers or t > when - 0.5}
        for host in self._hosts.values():
            has_sender = host.source is None or host.sender in host.source.asked
            if host.transfer and not (has_sender and host.receiver in host.asked):
                host.transfer.cancel()
        self._assign()

    def _assign(self) -> None:
        now, hosts = time.monotonic(), self._hosts.values()
        load = Counter(one.source for one in hosts if one.transfer and now - one.moved < _STALLED)
        sources = [one for one in hosts if one.is_supplied and one.asked]
        free: list[_Host | None] = [s for n in range(_FAN_OUT) for s in sources if load[s] <= n]
        if not sources and not load[None]:
            free = [None]
        waiting = [
            one
            for one in hosts
            if not (one.is_supplied or one.transfer or self._is_closed)
            and now - max(one.asked.values(), default=-math.inf) < 5 * ASK_EVERY
        ]
        for host, source in zip(waiting, free, strict=False):
            host.receiver = max(host.asked, key=host.asked.__getitem__)
            host.source, host.moved = source, now
            host.sender = next(iter(source.asked)) if source else None
            host.transfer = asyncio.create_task(self._transfer(host))
            host.transfer.add_done_callback(partial(self._after, host))

    def _after(self, host: _Host, transfer: object) -> None:
        host.transfer = None
        self._assign()

    async def _transfer(self, host: _Host) -> None:
        try:
            fault = await self._fill(host)
        except Exception as error:
            fault = (
                f"The data cannot be sent to the worker {host.receiver} ({error!r:.200}). Let the "
                "scheduler reach the workers' ports, or set shared_temp_directory to a folder "
                "that they all see."
            )
        if fault:
            host.fail(fault)
            host.asked.pop(host.receiver, None)  # if it is alive, it asks again

    async def _fill(self, host: _Host) -> str:
        """Returns the host's own account of a fault."""
        peer, before = host.sender, None
        held: int | str = await self._step(host, None, None)
        while isinstance(held, int):
            if held > host.held:
                host.held, host.moved, host.failures = held, time.monotonic(), []
            if held == self.ticket.n_pieces:
                host.is_supplied = True
                return ""
            if held == before:
                if not (host.source and peer):
                    raise OSError("a piece did not match its checksum")
                host.source.asked.pop(peer, None)  # it is dead or cut off, or its copy is damaged
                return ""
            before, held = held, await self._step(host, None if peer else held, peer)
        return held

    async def _step(self, host: _Host, index: int | None, peer: str | None) -> Any:
        if self._checksums is None:
            self._checksums = asyncio.ensure_future(asyncio.to_thread(self._sum_pieces))
        while not (await asyncio.wait([self._checksums], timeout=ASK_EVERY))[0]:
            host.moved = time.monotonic()
        piece = None if index is None else (index, self._piece(index))
        arguments = self._checksums.result(), piece, peer
        call = self._client.run(receive, self.ticket.name, arguments, workers=[host.receiver])
        return (await asyncio.wait_for(call, _STEP_WAIT))[host.receiver]

    def _piece(self, index: int) -> bytes:
        return self._image.read(index * self.ticket.piece_bytes, self.ticket.piece_bytes)

    def _sum_pieces(self) -> list[int]:
        return [zlib.crc32(self._piece(index)) for index in range(self.ticket.n_pieces)]
