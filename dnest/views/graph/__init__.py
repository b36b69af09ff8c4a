"""Drawings of a plan's graph, made from its real dependencies: a page to explore, and figures."""

import html
from collections.abc import Callable
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from dnest.errors import Arg, InputError
from dnest.graph.build import collector_paused
from dnest.graph.keys import ReadGraph
from dnest.procedure.study import Study
from dnest.results.data_summary import DataSummary
from dnest.runtime.files import check_replaceable, write_output
from dnest.views.graph.belonging import check_result
from dnest.views.graph.form import Form, heading
from dnest.views.graph.outcomes import RunArrays
from dnest.views.graph.page import render_page
from dnest.views.graph.texts import Texts

FORMATS = (".html", ".svg", ".png", ".pdf", ".dot")
MOST_NODES = 1_000_000
MOST_NODES_IN_NOTEBOOK = 20_000


@collector_paused()
def visualize(
    graph: ReadGraph,
    optimize: Callable[[], ReadGraph],
    study: Study,
    data: DataSummary,
    path: Path,
    *,
    optimized: bool = False,
    fold: int | None = None,
    result: Any = None,
) -> Path:
    """See `Plan.visualize`."""
    suffix = check_path(path)
    fold = _checked_fold(fold, len(study.design.outer))
    if not graph:
        raise InputError("plan.graph is empty, so there is nothing to draw. Make the plan again.")
    if len(graph) > MOST_NODES:
        raise InputError(
            f"The graph has {len(graph):,} nodes, and a drawing may have {MOST_NODES:,}. Draw a "
            "plan with fewer candidates or repeats, which has the same shape; plan.audit() checks "
            "one of any size."
        )
    texts, run = Texts(), None
    if result is not None:
        check_result(result, study, data)
        run = RunArrays(result, study, texts)
    form_of = partial(Form, study=study, texts=texts, run=run)
    if suffix == ".html":
        content = render_page(_forms(graph, optimize, form_of), bool(optimized), fold).encode()
    else:
        from dnest.views.graph.figure.render import render_figure

        form = form_of(optimize() if optimized else graph)
        content = render_figure(form, suffix, bool(optimized), fold)
    write_output(path, content)
    return path


@collector_paused()
def for_notebook(graph: ReadGraph, optimize: Callable[[], ReadGraph], study: Study) -> str:
    """The page in a frame of its own, where it can touch neither the notebook nor its like."""
    line = f"<b>dnest.Plan</b>: {heading(study)}"
    if len(graph) > MOST_NODES_IN_NOTEBOOK:
        return (
            f"<p>{line}. Its {len(graph):,} nodes are too many to show here; "
            '<code>plan.visualize("graph.html")</code> writes a page.</p>'
        )
    forms = _forms(graph, optimize, partial(Form, study=study, texts=Texts(), run=None))
    page = html.escape(render_page(forms, False, None))
    return (
        f'<p>{line}</p><iframe title="The task graph" sandbox="allow-scripts" srcdoc="{page}" '
        'style="width:100%;height:720px;border:1px solid #ccc"></iframe>'
    )


def check_path(path: Path) -> str:
    """Returns the format's suffix."""
    if (suffix := path.suffix.lower()) not in FORMATS:
        raise InputError(
            f"The drawing's file name must end in {', '.join(FORMATS[:-1])} or {FORMATS[-1]}; "
            f"received {str(path)!r}."
        )
    if path.is_dir() or not path.parent.is_dir():
        fault = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"Cannot draw into {path}: {fault}. Name a file in a folder that exists.")
    check_replaceable(path)
    return suffix


def _checked_fold(fold: Any, n_outer: int) -> int | None:
    if fold is None:
        return None
    if not isinstance(fold, Integral) or isinstance(fold, bool) or not 0 <= int(fold) < n_outer:
        raise InputError(
            Arg("fold"),
            f" must be an outer fold's number, from 0 to {n_outer - 1} (counted on through the "
            f"repeats); received {fold!r:.40}.",
        )
    return int(fold)


def _forms(
    graph: ReadGraph, optimize: Callable[[], ReadGraph], form_of: Callable[[ReadGraph], Form]
) -> list[Form]:
    """The explicit form, and the optimized one unless an edit keeps any rewrite from applying."""
    rewritten = optimize()
    same = len(rewritten) == len(graph) and all(graph.get(k) is v for k, v in rewritten.items())
    return [form_of(graph)] if same else [form_of(graph), form_of(rewritten)]
