"""A validation as one self-contained page."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from dnest.results.new_data.validating import Validated
from dnest.views import findings
from dnest.views import validation as words
from dnest.views.methods import spelled_out
from dnest.views.report import check_page, write_page
from dnest.views.report.figures import figures
from dnest.views.report.tables import as_text
from dnest.views.words import span

_ENDS = ["estimate", "low", "high"]


def write_validation(validation: Validated, path: Path, title: str, notes: Sequence[str]) -> Path:
    check_page(path)
    record, metrics, calibration = validation.record, validation.metrics, validation.calibration
    first, both = metrics.iloc[0], pd.concat([metrics, calibration])
    ends = zip(metrics.nested_low, metrics.nested_high, strict=True)
    nested = {
        "nested estimate": metrics.nested_estimate,
        "its interval": [span(low, high) if low < high else None for low, high in ends],
    }
    ideals = calibration.index.map(words.ideal)
    estimate, interval = findings.estimate_with_interval(first)
    causes = both["cause"].dropna() if "cause" in both else {}
    return write_page(
        path,
        "validation.html",
        title=title,
        subtitle=f"{findings.pipelines(record, ' → ')} · {words.describe_rows(validation)}",
        cautions=words.cautions(validation),
        metric=spelled_out(str(metrics.index[0])),
        direction=first.direction,
        estimate="undefined" if pd.isna(first.estimate) else estimate,
        interval=interval,
        nested=words.nested(first),
        sentences=[words.scope(validation), findings.on_positive(record)],
        undefined=[f"{name} is undefined. {cause}" for name, cause in causes.items() if cause],
        metrics=as_text(metrics[_ENDS].assign(**nested, better=metrics.direction).reset_index()),
        calibration=as_text(calibration.reindex(columns=_ENDS).assign(ideal=ideals).reset_index()),
        figures=figures(validation),
        final=findings.final_settings(record),
        trained_on=f"{record.n_rows:,}",
        notes=[notes] if isinstance(notes, str) else notes,
    )
