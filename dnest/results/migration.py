"""The record of a saved run, also if it was saved before dnest kept one.

Such a run has only `about`, where some facts are inside sentences. The patterns here match what
release 0.1.0 wrote, so they stay as they are when the views change their wording.
"""

import re
from dataclasses import fields
from typing import Any

import numpy as np

from dnest.procedure.metrics.positive_metrics import TAKE_A_LABEL, with_positive
from dnest.procedure.tasks.base import Task
from dnest.results.record import RunRecord

_RULES = {
    "the one with the best score": "best",
    "the simplest within one standard error of the best": "one_se",
    "picked by a rule of the user's": None,
}


def read_record(manifest: dict[str, Any]) -> RunRecord:
    facts = manifest.get("record") or _facts_in(manifest["about"])
    if "positive" not in facts:
        facts = facts | _classes_of_metrics(facts)
    return RunRecord(**{f.name: facts[f.name] for f in fields(RunRecord) if f.name in facts})


def _classes_of_metrics(facts: dict[str, Any]) -> dict[str, Any]:
    """Recall and its kin were of the label 1, and a threshold was for the second class."""
    if len(classes := facts["classes"] or []) != 2:
        return {}
    # A scorer is recorded as a digest, under the name of its function.
    metrics = [
        entry if isinstance(entry, str) else name.removesuffix("_score")
        for name, entry in facts["scoring"].items()
    ]
    task = with_positive(Task(np.array(classes, object)), None, metrics)
    of_label_1 = 1 in classes and any(metric in (*TAKE_A_LABEL, "fbeta") for metric in metrics)
    return {
        "positive": task.label_at(classes.index(1) if of_label_1 else task.positive),
        "threshold_class": classes[1] if facts["threshold_metric"] else None,
    }


def _facts_in(about: dict[str, Any]) -> dict[str, Any]:
    def find(pattern: str, key: str) -> str | None:
        found = re.search(pattern, about[key] or "")
        return found[1] if found else None

    percent = find(r"(\d+)%", "early_stopping")
    constants = find("always predicting (.+)", "baseline")
    several = re.findall(r"(.+?) \(for (.+?)\)(?: or |$)", constants or "")
    baselines = {constant: names.split(", ") for constant, names in several}
    return about | {
        **{loop: find(r"^(?:splits from |folds )?(\S+)", loop) for loop in ("outer", "inner")},
        "grouped": about["digests"]["groups"] is not None,
        "weighted": bool(about["weighted"]),
        "weigh_fits": about["weighted"] == "fits and scores",
        "layout_keys": about["layout_order"].removeprefix("by ").split(" and "),
        # The views show a name that they do not know as it is, so a step's label can be its name.
        "steps": [
            [{"name": label, "inside": [], "l1_ratio": None} for label in pipeline]
            for pipeline in about["steps"]
        ],
        "rule": _RULES.get(about["rule"], about["rule"]),
        "calibration": find("(sigmoid|isotonic|temperature)", "calibration"),
        "threshold_metric": find("the best (.+) on the winner's", "threshold"),
        "stops_early": bool(about["early_stopping"]),
        "stopping_share": percent and int(percent) / 100,
        "baselines": baselines or ({constants: list(about["scoring"])} if constants else {}),
    }
