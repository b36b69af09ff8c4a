"""Dask's dashboard during a run, for the manual: `python dashboard_picture.py FILE.png`."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import sync_playwright
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor

import dnest

if __name__ == "__main__":
    X, y = load_diabetes(return_X_y=True)
    cv = dnest.NestedCV(RandomForestRegressor(500), {"max_depth": [2, 8]}, outer=3, inner=3)
    with dnest.cluster(jobs=2) as client, sync_playwright() as tool, ThreadPoolExecutor(1) as pool:
        browser = tool.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 560})
        page.goto(client.dashboard_link.replace("/status", "/graph"))
        run = pool.submit(cv.run, X, y, scheduler=client)
        page.wait_for_timeout(8000)
        page.screenshot(path=sys.argv[1])
        run.result()
