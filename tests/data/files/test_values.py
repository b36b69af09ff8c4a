"""What a column is taken for: numbers, dates or labels, and never a guess."""

import numpy as np
import pandas as pd
import pytest

from dnest import InputError
from dnest.data.files import ReadOptions, name_key, read_table


@pytest.fixture
def read(tmp_path):
    """The table whose column x holds these cells, beside a column that repeats `beside`."""

    def read(cells, delimiter=";", beside="7", **options):
        rows = [("other", "x"), *((beside, cell) for cell in cells)]
        lines = (delimiter.join(f'"{cell}"' for cell in row) + "\n" for row in rows)
        (tmp_path / "t.csv").write_text("".join(lines), encoding="utf-8")
        return read_table(tmp_path / "t.csv", ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    ("cells", "context", "expected"),
    [
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1.234", "0.5"], {}, [1.234, 0.5]),
        (["1.234", "1.234.567"], {}, [1234, 1234567]),
        (["1.234", "12"], {"beside": "0,5"}, [1234, 12]),
        (["1,234", "12"], {"beside": "0,5"}, [1.234, 12]),
        (["1,234", "12"], {"beside": "0.5", "delimiter": ","}, [1234, 12]),
        (["1.234", "12"], {"delimiter": ","}, [1.234, 12]),
        (["1.234", "12"], {"decimal": ","}, [1234, 12]),
        (["1.234", "12"], {"decimal": "."}, [1.234, 12]),
        (["1\u00a0234,5", "+2,5E-1"], {}, [1234.5, 0.25]),
        (["$1,200.50", "-$3", "0"], {}, [1200.5, -3, 0]),
        (["12%", "7.5 %"], {}, [12, 7.5]),
        (["12 kg", "7kg"], {}, [12, 7]),
        (["1", "None", "-", "#DIV/0!"], {}, [1, np.nan, np.nan, np.nan]),
        (
            ["-200", "-200,0", "2,5", "nd"],
            {"missing": ("-200", "nd")},
            [np.nan] * 2 + [2.5, np.nan],
        ),
        (["TRUE", " false"], {}, [True, False]),
        (["true", "", "False"], {}, [1, np.nan, 0]),
        (
            ["1700000000000000001", "1700000000000000002"],
            {},
            [1700000000000000001, 1700000000000000002],
        ),
    ],
)
def test_numbers(read, cells, context, expected):
    column = read(cells, **context).frame["x"]
    assert column.dtype.kind == np.array(expected).dtype.kind
    np.testing.assert_array_equal(column, expected)


@pytest.mark.parametrize(
    ("cells", "context", "message"),
    [
        (["12", "1.234"], {}, "line 3 has '1.234' in column 'x'.*--decimal"),
        (["1,234", "12"], {"delimiter": ","}, "line 2 has '1,234'.*--decimal"),
        (["1.234", "12"], {"delimiter": ",", "beside": "1,2"}, "--decimal"),
        (["1.5", "2.5", "3,5"], {}, "line 4 has '3,5'"),
        (["1", "2", "3+"], {}, r"line 4 has '3\+'.*--missing.*--text 'x'"),
        (["<LOD"] * 9 + ["0.5", "0.7"], {}, "line 2 has '<LOD'.*9 such rows"),
        (["0", "1"] * 9 + ["a", "b", "c"], {}, "line 20 has 'a'"),
        (["01/01/2024", "01/02/2024"], {}, "line 3 has '01/02/2024'.*--dates dmy or --dates mdy"),
        (["31/01/24", "30/01/24"], {}, "--dates dmy or --dates ymd"),
        (["31/01/2024", "30/01/2024", "01/29/2024"], {}, "line 4 has '01/29/2024'.*among dates"),
        (["2024-01-30", "2024-01-31", "2024-02-30"], {}, "line 4 has '2024-02-30'"),
        (["2024-01-30", "2024-01-31", "soon"], {}, "line 4 has 'soon'"),
        (["31/01/2024"], {"dates": "mdy"}, "among dates read as mdy"),
    ],
)
def test_doubt_and_strays_are_refused(read, cells, context, message):
    with pytest.raises(InputError, match=message):
        read(cells, **context)


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        (["31/01/2024", "01/02/2024"], None),
        (["1/31/2024", "2/1/2024"], None),
        (["31.01.2024", "01.02.2024"], None),
        (["2024/01/31", "2024/02/01"], None),
        (["31 Jan 2024", "1 February 2024"], None),
        (["Jan 31, 2024", "Feb. 1, 2024"], None),
        (["31-JAN-24", "01-FEB-24"], None),
        (["31/01/2024", "2024-02-01"], None),
        (["31/01/24", "01/02/24"], "dmy"),
        (["24/01/31", "24/02/01"], "ymd"),
        (["2024-01-31", " 2024-02-01"], "dmy"),
    ],
)
def test_dates(read, cells, order):
    days = read([*cells, "NA"], dates=order).frame["x"]
    assert list(days) == [pd.Timestamp(2024, 1, 31), pd.Timestamp(2024, 2, 1), pd.NaT]


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31T18:05:00", "2024-01-31 23:35:00+05:30", "31/01/2024 18:05", "1/31/2024 6:05 pm"],
)
def test_times_of_day(read, cell):
    assert read([cell]).frame["x"][0] == pd.Timestamp(2024, 1, 31, 18, 5)


def test_the_option_settles_the_order_of_a_date(read):
    assert read(["01/02/2024"], dates="dmy").frame["x"][0].month == 2
    assert read(["01/02/2024"], dates="mdy").frame["x"][0].month == 1


@pytest.mark.parametrize(
    "cells",
    [
        ["18.00.00", "19.00.00", "10.11.12"],
        ["18:00:00", "19:30:00"],
        ["None", "Mild", "-"],
        ["10-19", "20-29"],
        ["P001", "P002"],
        ["10A", "11A"],
        ["AA", "Aa", "aa"],
        ["12345678901234567890123", "12345678901234567890124"],
    ],
)
def test_labels_stay_as_they_are(read, cells):
    assert list(read(cells).frame["x"]) == cells


@pytest.mark.parametrize(
    "cells", [["12 kg", "500 g"], ["(12)", "(7)"], ["1 22", "3 4"], ["low", "high", "3"]]
)
def test_numbers_among_labels_are_noted(read, cells):
    table = read(cells)
    assert list(table.frame["x"]) == cells
    assert any(note.startswith("Read as labels") and "'x'" in note for note in table.notes)


def test_a_column_named_as_text_keeps_its_spelling(read):
    table = read(["007", "7", "1.50", "?"], text=("X ", "absent"))
    assert list(table.frame["x"][:3]) == ["007", "7", "1.50"]
    assert np.isnan(table.frame["x"][3])
    assert "--text names 'absent'" in table.notes[-1]


def test_the_commonest_spelling_of_a_label_is_kept(read):
    labels = read(["YES", "Yes", "no", "Yes", " NA"]).frame["x"]
    assert list(labels.fillna("missing")) == ["Yes", "Yes", "no", "Yes", "missing"]


def test_labels_that_are_nearly_the_same(read):
    assert set(read(["Bream", "BREAM", "Bream"]).frame["x"]) == {"Bream"}
    assert set(read(["it's", "it\u2019s", "no"]).frame["x"]) == {"it's", "no"}
    assert "such as 'sick.', are kept apart" in read(["sick", "sick.", "well"]).notes[-1]


def test_a_likely_code_for_missing_is_pointed_out(read):
    assert "--missing=-999" in read(["1", "-999", "-3", "-999"]).notes[-1]
    assert "--missing" not in str(read(["1", "-20", "-15", "-20"]).notes)


def test_name_key():
    assert name_key(" Body\u00a0 Weight") == name_key("body weight") != name_key("bodyweight")
