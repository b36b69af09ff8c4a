"""The page: both forms of the graph as compressed columns, and the scripts that draw them."""

import base64
import hashlib
import json
import zlib
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.graph.keys import describe
from dnest.graph.kinds import KINDS, UNKNOWN
from dnest.views.graph import style
from dnest.views.graph.form import Form, heading, lane_names
from dnest.views.graph.nodes import NONE

_SCRIPTS = ("data", "words", "bands", "layout", "drawing", "panel", "viewport", "main")
_MOST_LEAKS = 20


def render_page(forms: list[Form], start_optimized: bool, fold: int | None) -> str:
    """The first form is the explicit one."""
    explicit, columns = forms[0], _Columns()
    study, design = explicit.study, explicit.study.design
    separation = design.separation
    barred = ["of the held-out groups"] if separation.groups is not None else []
    barred += ["from the held-out period on"] if separation.times is not None else []
    study_facts = {
        "heading": heading(study),
        "rows": separation.n_rows,
        "metric": study.metrics[0].name,
        "lanes": lane_names(design),
        "heldOut": [len(split.test) for split in design.outer],
        "barred": " or ".join(barred),
        "roles": {name: role._asdict() for name, role in style.ROLES.items()},
        "texts": explicit.texts.all,
        "members": explicit.texts.members,
        "forms": [_form(form, columns, explicit) for form in forms],
        "start": {"optimized": start_optimized, "fold": fold},
    }
    assets = files(__package__) / "assets"

    def read(name: str) -> str:
        return (assets / name).read_text(encoding="utf-8")

    script = '"use strict";\n' + "\n".join(read(f"{name}.js") for name in _SCRIPTS)
    # Users' text is only ever inside the encoded facts, so it cannot become markup.
    return Template(read("page.html")).substitute(
        style=read("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        facts=_encoded(json.dumps(study_facts, separators=(",", ":")).encode()),
        columns=_encoded(b"".join(columns.parts)),
    )


def _encoded(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 5)).decode()


class _Columns:
    """Arrays of 32-bit words, each stored byte plane by byte plane, which compresses well."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []
        self._size = 0

    def add(self, values: Array) -> list[Any]:
        """Returns how the page finds it. Integers are stored as steps, most of them alike."""
        is_float = values.dtype.kind == "f"
        with np.errstate(over="ignore"):
            words = values.astype("<f4") if is_float else np.diff(values.astype(int), prepend=0)
        words = words if is_float else words.astype("<i4")
        start = self.add_bytes(words.view(np.uint8).reshape(-1, 4).T.tobytes())
        return [start, len(values), is_float]

    def add_bytes(self, content: bytes) -> int:
        self.parts.append(content)
        self._size += len(content)
        return self._size - len(content)


def _form(form: Form, columns: _Columns, explicit: Form) -> dict[str, Any]:
    nodes, causes = form.nodes, form.causes
    order = np.lexsort((nodes.source, nodes.target, form.stage_of[nodes.source]))
    arrays = {
        "source": nodes.source[order],
        "target": nodes.target[order],
        "leakingEdge": form.leaking_edges[order],
        "leaking": form.leaking,
        "stage": form.stage_of,
        "lane": nodes.lane,
        "fold": nodes.fold,
        "round": nodes.round,
        "item": nodes.item,
        "task": nodes.task,
        "about": form.about,
        **form.exposure.counts,
        **_outcomes(form, explicit),
    }
    return {
        "size": form.size,
        "verdict": form.verdict,
        "levels": form.levels,
        "remarks": form.remarks,
        "leaks": causes[:_MOST_LEAKS],
        "nLeaks": len(causes),
        "tasks": list(map(describe, nodes.tasks)),
        "stages": [
            {
                "kind": stage.kind,
                "title": stage.title,
                "column": stage.column,
                "row": stage.row,
                "role": style.role_of(stage.kind),
                "selects": stage.kind in style.SELECTING,
                "captioned": stage.kind in style.CAPTIONED,
                "meaning": KINDS.get(stage.kind, UNKNOWN).meaning,
            }
            for stage in form.stages
        ],
        "families": [
            {"name": f.name, "start": f.start, "indices": list(map(columns.add, f.indices.T))}
            for f in nodes.families
        ],
        "columns": {name: columns.add(values) for name, values in arrays.items()},
        "rowSets": columns.add_bytes(form.exposure.row_sets),
    }


def _outcomes(form: Form, explicit: Form) -> dict[str, Array]:
    if not form.outcomes:
        return {}
    names = ("seconds", "score", "highest", "winner", "failed", "error", "chosen")
    arrays = {name: getattr(form.outcomes, name) for name in names}
    # Times and scores are most of a page. Two digits of a time do, and neither is stored twice.
    fraction, exponent = np.frexp(arrays["seconds"])
    arrays["seconds"] = np.ldexp(np.round(fraction * 1024) / 1024, exponent)
    if form is not explicit:
        twin = np.array([explicit.nodes.number.get(key, NONE) for key in form.nodes.keys])
        for name in ("seconds", "score"):
            arrays[name] = np.where(twin == NONE, arrays[name], np.nan)
        arrays["twin"] = twin
    return arrays
