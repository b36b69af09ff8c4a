"""Which columns reach a study's own pipeline as pandas' categories, and with which levels.

Levels are those of the whole column, so that every fold has the same codes. They say nothing of
the target. Presets encode labels themselves, and get them as text.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from sklearn.compose import make_column_selector

from dnest.cli.columns.blocks import text_columns
from dnest.cli.study.objects import built
from dnest.cli.study.schema import StudySpec
from dnest.data.files import Category, Table, as_categories


def categories_for(study: StudySpec, X: pd.DataFrame, table: Table) -> dict[str, Category]:
    if study.pipeline is None:
        return {}
    categories = {
        name: table.categories.get(name)
        or Category(levels=sorted(X[name].dropna().unique().tolist()), ordered=False)
        for name in text_columns(X)
    }
    # A selector of text columns would pass over categories, and the model would lack them.
    as_text = X[list(categories)].iloc[:0]
    as_category = as_categories(as_text, categories)
    wanted_as_text, wanted_as_category = set(), set()
    for select in _selectors([study.pipeline, *study.grid]):
        of_text, of_category = set(select(as_text)), set(select(as_category))
        wanted_as_text |= of_text - of_category
        wanted_as_category |= of_category - of_text
    stay_text = wanted_as_text - (wanted_as_category & table.categories.keys())
    return {name: category for name, category in categories.items() if name not in stay_text}


def _selectors(entry: Any) -> Iterator[make_column_selector]:
    if isinstance(entry, dict) and str(entry.get("class")).endswith(".make_column_selector"):
        yield built(entry, "pipeline")
    elif isinstance(entry, dict | list):
        for part in entry.values() if isinstance(entry, dict) else entry:
            yield from _selectors(part)
