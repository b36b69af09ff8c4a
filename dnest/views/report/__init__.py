"""A result as one self-contained page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from dnest.errors import InputError, suggest
from dnest.results.finished import FinishedRun
from dnest.runtime.files import check_replaceable, write_output, writing_to
from dnest.views.checks import run_checks
from dnest.views.methods import describe_methods
from dnest.views.report import tables
from dnest.views.report.lead import lead

_OPTIONS = ("comparison", "subgroups", "title", "notes", "cautions")
_TEMPLATES = Environment(
    loader=PackageLoader(__name__, "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def check_page(path: Path) -> None:
    """Before the plots are drawn."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"The report is a web page, so its name must end in .html; received {str(path)!r}. "
            "For a PDF, print the page from a browser."
        )
    check_replaceable(path)


def write_page(path: Path, template: str, **content: Any) -> Path:
    page = _TEMPLATES.get_template(template).render(**content)
    with writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_output(path, page.encode(errors="backslashreplace"))
    return path


def write_report(
    result: FinishedRun,
    path: Path,
    *,
    comparison: pd.DataFrame | None = None,
    subgroups: pd.DataFrame | None = None,
    title: str | None = None,
    notes: Sequence[str] = (),
    cautions: Sequence[str] = (),
    **unknown: Any,
) -> Path:
    """`notes` and `cautions` are sentences on the data, such as the command gives."""
    from dnest.views.report.figures import figures  # a notebook's view needs no matplotlib

    for name in unknown:
        raise InputError(f"report has no option {name!r}. {suggest(name, _OPTIONS)}")
    compared, by_subgroup = tables.comparison(comparison), tables.subgroups(subgroups)
    check_page(path)
    return write_page(
        path,
        "report.html",
        comparison=compared,
        directions=tables.directions(result, comparison),
        subgroups=by_subgroup,
        title=title or "Nested cross-validation",
        notes=[notes] if isinstance(notes, str) else notes,
        cautions=[cautions] if isinstance(cautions, str) else cautions,
        methods=describe_methods(result),
        folds=tables.folds(result),
        figures=figures(result),
        **_essentials(result),
    )


def for_notebook(result: FinishedRun) -> str:
    return _TEMPLATES.get_template("notebook.html").render(
        folds=tables.folds(result, most=10), **_essentials(result)
    )


def _essentials(result: FinishedRun) -> dict[str, Any]:
    checks = list(run_checks(result).itertuples())
    return {"lead": lead(result), "metrics": tables.metrics(result), "checks": checks}
