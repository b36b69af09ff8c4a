"""The record of a run: what it holds, how `about` words it, and runs that were saved without it."""

import json
import zipfile
from dataclasses import replace

import pytest
from places import SAVED_RUNS
from report_cases import numeric

import dnest
from dnest.results.migration import read_record
from dnest.results.tagged_json import from_json
from dnest.views.about import as_dict

SOURCE = "on the winner's predictions for the inner validation rows"
OWN_ROWS = "of each fit's own training rows"
GROUPED = {"grouped": True, "digests": {"groups": "1f"}}
# Facts, and the entry of `about` that release 0.1.0 wrote for them.
WORDINGS = [
    ({"outer": "predefined"}, "outer", "predefined folds"),
    ({"outer": "given"}, "outer", "given splits"),
    ({"outer": "GroupKFold", **GROUPED}, "outer", "splits from GroupKFold"),
    ({"outer": "time-ordered", **GROUPED}, "outer", "time-ordered folds of whole groups"),
    ({"inner": "aligned"}, "inner", "folds aligned with the outer ones"),
    ({"rule": "one_se"}, "rule", "the simplest within one standard error of the best"),
    ({"rule": None}, "rule", "picked by a rule of the user's"),
    ({"rule": None}, "ties", None),
    ({"weighted": True, "weigh_fits": False}, "weighted", "scores alone"),
    ({"weighted": True, "weigh_fits": True}, "weighted", "fits and scores"),
    ({"calibration": "isotonic"}, "calibration", f"calibrated by isotonic regression {SOURCE}"),
    ({"threshold_metric": "f1:a b"}, "threshold", f"chosen for the best f1:a b {SOURCE}"),
    (
        {"stops_early": True, "stopping_share": 0.15, **GROUPED},
        "early_stopping",
        f"stopped early on a random 15% {OWN_ROWS}, in whole groups",
    ),
    (
        {"stops_early": True, "time_ordered": True},
        "early_stopping",
        f"stopped early on the latest part {OWN_ROWS}",
    ),
    ({"layout_keys": ["class", "outer fold"]}, "layout_order", "by class and outer fold"),
    ({"baselines": {}}, "baseline", None),
    (
        {"baselines": {"the mean": ["mse", "f(x)"], "the median": ["mae"]}},
        "baseline",
        "always predicting the mean (for mse, f(x)) or the median (for mae)",
    ),
]


@pytest.mark.parametrize(("facts", "key", "words"), WORDINGS)
def test_facts_are_worded_and_read_back_from_the_words(facts, key, words):
    record = replace(numeric().record, **facts)
    about = as_dict(record)
    assert about[key] == words
    assert read_record({"about": about}) == record


def test_released_runs_keep_every_entry_of_about():
    with zipfile.ZipFile(SAVED_RUNS / "format-1-models.zip") as archive:
        texts = [archive.read(name) for name in archive.namelist() if name.endswith("run.json")]
    texts.append((SAVED_RUNS / "format-1" / "run.json").read_bytes())
    assert len(texts) == 7
    for manifest in map(from_json, texts):
        positive = "ill" if manifest["about"]["classes"] == ["ill", "well"] else None
        added = {"positive": positive, "subjects": None, "n_rechecked": 0, "accepted_changes": {}}
        assert as_dict(read_record(manifest)) == added | manifest["about"]


def test_the_record_is_saved_and_needs_no_words(tmp_path):
    record = replace(numeric().record, stops_early=True, stopping_share=0.125)
    result = replace(numeric(), record=record)
    result.save(tmp_path)
    assert dnest.load(tmp_path).record == record
    manifest = json.loads((tmp_path / "run.json").read_text())
    assert manifest["about"] == result.about
    manifest["record"]["a fact of a later release"] = 1
    assert read_record(manifest | {"about": {}}) == record
