"""Final models that release 0.1.0 saved still open, and predict what they did then."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from places import SAVED_RUNS
from sklearn.base import clone

import dnest

RUNS = ["lasso", "poisson", "svr", "svc-calibrated", "logistic-threshold", "either"]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder for each run, some new rows, and what each final model then said of those."""
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(SAVED_RUNS / "format-1-models.zip", folder)
    return folder


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", RUNS)
def test_a_released_run_opens_whole(name, released, tmp_path):
    expected = json.loads((released / "expected.json").read_text())[name]
    about = json.loads((released / name / "run.json").read_text())["about"]
    dnest.load(released / name).save(tmp_path)
    for result in (dnest.load(released / name), dnest.load(tmp_path)):
        assert result.estimate == expected["estimate"] == result.rescore().estimate.iloc[0]
        assert result.about.keys() >= about.keys()
        assert result.about["digests"] == about["digests"]
        assert "Nested cross-validation" in str(result) and result.methods()
        for method in expected.keys() - {"estimate"}:
            said = getattr(result.final_model, method)(pd.read_csv(released / "new_rows.csv"))
            if said.dtype.kind == "f":
                np.testing.assert_allclose(said, expected[method], rtol=1e-10)
            else:
                assert said.tolist() == expected[method]
        assert type(clone(result.final_model)) is type(result.final_model)
