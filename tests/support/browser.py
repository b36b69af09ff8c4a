"""Pages in headless Chromium. Import both fixtures: `from browser import chromium, visit`."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest


@dataclass
class Visit:
    """Playwright's `page`, with the addresses that it asked for beyond its own, and its errors."""

    page: object
    requests: list = field(default_factory=list)
    errors: list = field(default_factory=list)


@pytest.fixture(scope="module")
def chromium():
    """Not for the session: Playwright keeps an event loop running, which would upset Dask's."""
    if (program := shutil.which("chromium")) is None:
        pytest.skip("needs Debian's chromium on the PATH")
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Opens a file. The test fails if a page logged an error or asked for anything else."""
    context = chromium.new_context(viewport={"width": 1440, "height": 900}, offline=True)
    context.set_default_timeout(20_000)
    visits = []

    def opened(path):
        address, seen = Path(path).resolve().as_uri(), Visit(context.new_page())

        def on_request(request):
            if request.url != address and not request.url.startswith(("data:", "blob:", "about:")):
                seen.requests.append(request.url)

        def on_console(message):
            if message.type == "error":
                seen.errors.append(message.text)

        seen.page.on("request", on_request)
        seen.page.on("console", on_console)
        seen.page.on("pageerror", lambda error: seen.errors.append(str(error)))
        seen.page.goto(address)
        visits.append(seen)
        return seen

    yield opened
    context.close()
    assert [(seen.requests, seen.errors) for seen in visits] == [([], [])] * len(visits)
