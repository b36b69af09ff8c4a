"""A cluster's dashboard serves whoever has its link, and nothing serves anyone else."""

import shutil
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

import dnest

ROUTES = ["", "status", "graph", "graph/ws", "health", "sitemap.json", "info/main/logs.html"]


def status_of(address):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(address, timeout=30).status
    except urllib.error.HTTPError as error:
        return error.code


def assert_private(link):
    assert urlsplit(link).hostname == "127.0.0.1"
    assert status_of(link) == status_of(link.replace("status", "info/main/logs.html")) == 200
    for route in [*ROUTES, "metrics", "json/identity.json", f"{'0' * 32}/status"]:
        assert status_of(f"http://{urlsplit(link).netloc}/{route}") == 404, route


def browse(link):
    """What each page receives over its websocket, and what fails to load."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        frames, failed = [], []
        page.on("websocket", lambda socket: socket.on("framereceived", lambda f: frames.append(f)))
        page.on("response", lambda r: r.status >= 400 and failed.append(r.url))
        page.goto(link)
        page.get_by_role("link", name="Graph", exact=True).first.click()
        page.wait_for_url("**/graph")
        page.wait_for_selector("canvas", state="attached")
        return "".join(map(str, frames)), failed


@pytest.mark.machines
def test_the_local_dashboard_is_its_owners():
    with dnest.cluster(jobs=1) as client:
        assert_private(client.dashboard_link)
        (port,) = client.run(lambda dask_worker: dask_worker.http_server.port).values()
        assert {status_of(f"http://127.0.0.1:{port}/{route}") for route in ROUTES} == {404}
        if shutil.which("chromium"):
            held = client.submit(abs, -1, key="visible-in-the-graph")
            with ThreadPoolExecutor(1) as apart:  # Playwright's event loop would upset Dask's
                frames, failed = apart.submit(browse, client.dashboard_link).result()
            assert held.key in frames and not failed


@pytest.mark.machines
def test_so_is_one_that_is_turned_on_for_a_queue(tmp_path, monkeypatch):
    monkeypatch.setattr("dnest.runtime.cluster.keeper.Keeper._look", lambda self: None)
    options = {"scheduler_options": {"dashboard": True}, "shared_temp_directory": str(tmp_path)}
    with dnest.cluster("slurm", host="127.0.0.1", **options) as client:
        assert_private(client.dashboard_link)
