"""Make the README's pictures: `python examples/pictures.py docs/images`.

The pages are opened in headless Chromium, so this needs `chromium` on the PATH and Playwright,
which comes with the extra "test".
"""

import io
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dnest


def save(screenshots, path):
    """Side by side, with a palette that keeps the file small."""
    parts = [np.array(Image.open(io.BytesIO(shot)).convert("RGB")) for shot in screenshots]
    picture = Image.fromarray(np.hstack(parts))
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(path)


if len(sys.argv) != 2 or not shutil.which("chromium"):
    sys.exit(__doc__)
folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model, grid = make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": np.logspace(-1, 3, 13)}
plan = dnest.NestedCV(model, grid, outer=3, inner=3).plan(X, y)  # few folds make a small picture
result = dnest.NestedCV(model, grid, scoring=["rmse", "r2"]).run(X, y)

with tempfile.TemporaryDirectory() as pages, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1400, "height": 810})
    page.goto(plan.visualize(Path(pages, "graph.html")).as_uri())
    page.click('.box[data-name="refit 1"]')
    save([page.screenshot()], folder / "graph.png")

    page.set_viewport_size({"width": 920, "height": 980})
    page.goto(result.report(Path(pages, "report.html"), title="Progression of diabetes").as_uri())
    opening = page.screenshot()
    page.evaluate("document.querySelector('figure').scrollIntoView(); scrollBy(0, -30)")
    save([opening, page.screenshot()], folder / "report.png")
    browser.close()
