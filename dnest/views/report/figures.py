"""The plots that apply to a result, as SVG to set into the page."""

import io
import re
from typing import NamedTuple

from matplotlib.figure import Figure

from dnest.errors import warn
from dnest.results.finished import Predicted
from dnest.views.plots import draw, kinds_for
from dnest.views.plots.canvas import WIDE, NothingToPlot
from dnest.views.rendering import default_style


class EmbeddedPlot(NamedTuple):
    svg: str
    title: str
    caption: str
    wide: bool


def figures(result: Predicted) -> dict[str, EmbeddedPlot]:
    found, faults = {}, []
    with default_style("svg", **{"font.size": 9.5}):
        for kind in kinds_for(result):
            try:
                figure, title, caption = draw(result, kind)
                wide = figure.get_figwidth() >= WIDE
                found[kind] = EmbeddedPlot(_svg(figure, kind), title, caption, wide)
            except NothingToPlot:
                continue
            except Exception as error:  # the rest of the page is still written
                faults.append(f"The plot {kind!r} could not be drawn: {error!r}")
                found[kind] = EmbeddedPlot("", "Missing plot", faults[-1], True)
    for fault in faults:
        warn(fault)
    return found


def _svg(figure: Figure, kind: str) -> str:
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    opening, _, body = text.getvalue().partition("<svg ")[2].partition(">")
    box = re.findall(r'viewBox="[^"]*"', opening)[0]
    # Ids must be unique in the page. Only tags are touched: in text, "<" has been escaped.
    body = re.sub(r'<g id="[^"]*"', "<g", body)
    body = re.sub(
        r"<[^>]*>", lambda tag: re.sub(r'( id="|href="#|url\(#)', rf"\1{kind}-", tag[0]), body
    )
    return f"<svg {box}>{body}"
