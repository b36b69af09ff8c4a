"""The file readers, as Python reaches them."""

import pandas as pd
import pytest

import dnest


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "visits.csv"
    path.write_text(";dose;site;day\nann;1,5;01;01/02/2024\nbob;-999;02;03/04/2024\n")
    return path


@pytest.mark.parametrize("missing", [-999, "-999", [-999.0, "none"]])
def test_options_take_one_value_or_several(file, missing):
    table = dnest.read_table(file, missing=missing, text="site", dates="dmy")
    assert table.index.tolist() == ["ann", "bob"]
    assert table.dose.fillna(0).tolist() == [1.5, 0]
    assert table.site.tolist() == ["01", "02"]
    assert table.day["ann"] == pd.Timestamp("2024-02-01")


def test_messages_name_keywords_and_not_flags(file):
    with pytest.raises(dnest.InputError, match="`dates` dmy") as caught:
        dnest.read_table(file)
    assert "--" not in str(caught.value)
    with pytest.raises(dnest.InputError, match="path must be a file's path; received a DataFrame"):
        dnest.read_table(pd.DataFrame())


def test_notes_go_to_standard_error_unless_quiet(file, capsys):
    dnest.read_table(file, dates="dmy", text="absent")
    assert "`text` names 'absent'" in capsys.readouterr().err
    dnest.read_table(file, dates="dmy", text="absent", quiet=True)
    assert capsys.readouterr() == ("", "")
