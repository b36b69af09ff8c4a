"""Keeping a scheduler's HTTP pages to its owner.

On a shared machine loopback is open to every user, and Dask's pages show logs and exceptions. So
they all lie under a secret path, which only the cluster's `dashboard_link` tells. A cookie would
not do: browsers send it to every port of the host, other users' included.
"""

import secrets
from typing import Any

from distributed.utils import format_dashboard_link
from tornado.httputil import HTTPServerRequest
from tornado.routing import AnyMatches, Matcher, Rule, RuleRouter
from tornado.web import Application

from dnest.runtime.cluster.settings import LOOPBACK


class _Under(Matcher):
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix.encode()

    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        start = request.path.encode()[: len(self._prefix)]
        return {} if secrets.compare_digest(start, self._prefix) else None


def _private(scheduler_class: Any) -> Any:
    class Scheduler(scheduler_class):
        def __init__(self, *arguments: Any, http_prefix: str = "/", **options: Any) -> None:
            self.secret = secrets.token_hex(16)
            prefix = f"/{http_prefix.strip('/')}/{self.secret}".replace("//", "/")
            super().__init__(*arguments, http_prefix=prefix, **options)
            # Dask's "/" and "/sitemap.json" ignore the prefix, and would give it away.
            nothing = Application(log_function=lambda handler: None)
            self.http_server.request_callback = RuleRouter(
                [Rule(_Under(prefix), self.http_application), Rule(AnyMatches(), nothing)]
            )

    return Scheduler


class PrivateDashboard:
    """A mixin for a `SpecCluster`."""

    scheduler: Any
    scheduler_spec: dict[str, Any]
    scheduler_address: str
    new_spec: dict[str, Any]

    async def _start(self) -> None:
        # LocalCluster has no argument for either, and turns on the dashboard of each worker
        # whose HTTP port is given an address.
        self.scheduler_spec["cls"] = _private(self.scheduler_spec["cls"])
        if "dashboard" in self.new_spec["options"]:
            self.new_spec["options"]["dashboard"] = False
        await super()._start()  # type: ignore[misc]

    @property
    def dashboard_link(self) -> str:
        server = self.scheduler.http_server
        if server.address == LOOPBACK:  # Dask would name the scheduler's host even so
            link = format_dashboard_link(LOOPBACK, server.port)
        else:
            link = super().dashboard_link  # type: ignore[misc]
        return f"{link.removesuffix('/status').rstrip('/')}/{self.scheduler.secret}/status"
