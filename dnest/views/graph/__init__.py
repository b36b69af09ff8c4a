"""Drawings of a plan's graph, made from its real dependencies: a page to explore, and figures."""

import html
from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any

from dnest.errors import Arg, InputError
from dnest.graph.build import collector_paused
from dnest.graph.keys import ReadGraph
from dnest.graph.kinds import DATA, kind_of
from dnest.procedure.study import Study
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
    texts, run, dataset = Texts(), None, dataset_in(graph)
    if result is not None:
        check_result(result, study, dataset)
        run = RunArrays(result, study, texts)
    if suffix == ".html":
        content = _page(graph, optimize, study, texts, run, bool(optimized), fold).encode()
    else:
        from dnest.views.graph.figure.render import render_figure

        form = Form(_rewritten(graph, optimize) if optimized else graph, study, texts, run)
        content = render_figure(form, dataset, suffix, bool(optimized), fold)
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
    page = html.escape(_page(graph, optimize, study, Texts(), None, False, None))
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


def dataset_in(graph: ReadGraph) -> Any:
    held = (getattr(node, "value", None) for key, node in graph.items() if kind_of(key) is DATA)
    return next(held, None)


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


def _page(
    graph: ReadGraph,
    optimize: Callable[[], ReadGraph],
    study: Study,
    texts: Texts,
    run: RunArrays | None,
    optimized: bool,
    fold: int | None,
) -> str:
    explicit, rewritten = Form(graph, study, texts, run), _rewritten(graph, optimize)
    other = explicit if rewritten is graph else Form(rewritten, study, texts, run)
    return render_page(explicit, other, optimized, fold)


def _rewritten(graph: ReadGraph, optimize: Callable[[], ReadGraph]) -> ReadGraph:
    """The graph itself if it was edited so that no rewrite applies."""
    rewritten = optimize()
    same = len(rewritten) == len(graph) and all(graph.get(k) is v for k, v in rewritten.items())
    return graph if same else rewritten
