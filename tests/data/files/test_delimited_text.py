"""Delimited text as people save it: the same table as the clean file, or the line and the cause."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dnest import InputError
from dnest.data.files import ReadOptions, limits, read_table

CLEAN = (
    "day,heat °C,dose,kind\n"
    "2024-01-31,1.5,10,café\n"
    "2024-02-01,-2.25,,not fire\n"
    "2024-03-02,1234.5,30,not fire\n"
    "2024-03-04,0.125,40,café\n"
)
LINES = CLEAN.splitlines(keepends=True)
SEMICOLONS = CLEAN.replace(",", ";")


def assert_is_the_clean_table(frame):
    assert list(frame) == ["day", "heat °C", "dose", "kind"]
    assert frame.index.equals(pd.RangeIndex(4))
    assert frame["day"].dtype == "datetime64[us]"
    assert list(frame["day"].dt.strftime("%y%m%d")) == ["240131", "240201", "240302", "240304"]
    assert list(frame["heat °C"]) == [1.5, -2.25, 1234.5, 0.125]
    np.testing.assert_array_equal(frame["dose"], [10, np.nan, 30, 40])
    assert list(frame["kind"]) == ["café", "not fire", "not fire", "café"]


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


def test_a_late_accent_and_control_characters_do_not_mislead_about_the_encoding(read):
    assert read('"name","pain"\n"Ann","typical"\n"Bob","asymptomatic"\n').notes == []
    late = read(b"n,kind\n" + b"1,tea\n" * 50_000 + "2,café\n".encode("cp1252"))
    assert late.frame["kind"].iloc[-1] == "café"
    assert read("n\x01kind\n1\x01café\n2\x01tea\n", delimiter="\x01").frame["kind"][0] == "café"


SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "bom": CLEAN.encode("utf-8-sig"),
    "latin-1": CLEAN.encode("latin-1"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Fires\n\n" + CLEAN,
    "padded title": "Fires,,,\n,,,\n" + CLEAN,
    "title with commas": "Fires, Bejaia, June\n" + CLEAN,
    "comments": "# exported today, by me, for you, here\n" + CLEAN + "# the end\n",
    "separator hint": "sep=;\n" + SEMICOLONS,
    "names of groups": "When,Measures,,Labels\n" + CLEAN,
    "second heading": "".join(["North\n", *LINES[:3], "\nSouth\n", LINES[0], *LINES[3:]]),
    "files joined": "".join([*LINES[:3], LINES[0], *LINES[3:]]),
    "empty rows": "".join([*LINES[:2], "\n,,,\n", *LINES[2:], ",,,\n"]),
    "line of spaces": "".join([*LINES[:2], "   \n", *LINES[2:]]),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "rows end in a comma": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "totals": CLEAN + "Total,1233.875,80,\n",
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace(",café", ', "café"'),
    "padded with NUL": SEMICOLONS.replace(".", ",").replace("10;café", "10;café\0"),
    "line break in a label": CLEAN.replace("not fire", '"not\nfire"'),
    "case of a label": CLEAN.replace("30,not fire", "30,Not  Fire "),
    "accent apart": CLEAN.replace("40,café", "40,cafe\u0301"),
    "question mark": CLEAN.replace(",,", ",?,"),
    "padded NA": CLEAN.replace(",,", ", NA ,"),
    "dot": CLEAN.replace(",,", ",.,"),
    "typographic minus": CLEAN.replace("-2.25", "\u22122.25"),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_gives_the_clean_table(read, variant):
    assert_is_the_clean_table(read(SAME[variant]).frame)


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("t.csv", content)
    return packed.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_text_is_read_and_a_cut_off_file_refused(read, suffix):
    packed = PACKERS[suffix](CLEAN.encode())
    assert_is_the_clean_table(read(packed, f"t.csv.{suffix}").frame)
    with pytest.raises(InputError, match="cannot be unpacked"):
        read(packed[:-30], f"t.csv.{suffix}")


def test_a_clean_file_needs_no_notes(read):
    assert read(CLEAN).notes == []


@pytest.mark.parametrize(
    ("variant", "note"),
    [
        ("latin-1", "read as Windows-1252"),
        ("title", "names are in line 3"),
        ("decimal commas", "decimal mark is a comma"),
        ("second heading", "at line 6, 7"),
        ("totals", "totals in line 6"),
        ("case of a label", "'Not Fire' and 'not fire'"),
        ("empty rows", "Rows with no values are left out: 2"),
    ],
)
def test_what_was_decided_is_noted(read, variant, note):
    assert note in " ".join(read(SAME[variant]).notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\na,b,c\n1,2,3\n\n4,5 6\n7,8,9\n", "t.csv: line 6 has 2 fields, .* 3: '4,5 6'"),
        ("a,b\n1,2\n3,4,5\n", "line 3 has 3 fields"),
        ("a,b\n1,2\n3,4\n5", "line 4 has 1 field"),
        ('a,b\n1,"x\ny"\n2,z\n3\n', "line 5 has 1 field"),
        ("a,b\n" + "1,x\n" * 300 + '2,"y\n3,z\n', "line 302 has a quote that is not closed"),
        ("Title\na,b\n\n1,2\n\n3,4\n5,about 6\n", "line 7 has 'about 6' in column 'b'"),
        ("a,b\n1,2\n  \n3,4\n5,x\n", "line 5 has 'x' in column 'b'"),
        ("1.5,2,x\n3.5,4,y\n", "line 1 should name the columns.*--header-line 0"),
        ("a,b\nNA,?\n", "no rows of data"),
        ("a,b\n", "no rows below"),
        ("\n \n", "it is empty"),
        (bytes(range(256)) * 4, "not text.*--encoding"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_file_is_refused_with_its_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("header", ['"","a","b"', '"a","b"', "Unnamed: 0,a,b"])
def test_row_names_are_known_as_such(read, header):
    table = read(header + '\n"1",5,6\n"2",7,8\n"x",9,9\n')
    assert table.row_names == (table.frame.columns[0],)
    assert list(table.frame["a"]) == [5, 7, 9]


def test_every_column_gets_its_own_name(read):
    table = read("a, a ,,a_2,none\n1,2,3,4,\n5,6,7,8,\n")
    assert list(table.frame) == ["a", "a_3", "column_3", "a_2", "none"]
    assert table.frame["none"].dtype == float


def test_years_pass_as_names(read):
    assert list(read("land,2001,2002,2003,2004\nx,1,5,2,7\n").frame)[1] == "2001"


def test_columns_aligned_with_blanks(read):
    frame = read('  a   b  c\n  1  22 "x y"\n 33   4\tz \n', "t.txt").frame
    assert frame.to_dict("list") == {"a": [1, 33], "b": [22, 4], "c": ["x y", "z"]}


def test_options_settle_the_layout(read):
    assert read("1,2\n3,4\n", header_line=0).frame.to_dict("list") == {
        "column_1": [1, 3],
        "column_2": [2, 4],
    }
    assert list(read("x,y\n1,2\n3,4\n", header_line=2).frame) == ["1", "2"]
    assert list(read("a:b\n1:2\n", delimiter=":").frame) == ["a", "b"]
    assert list(read("a,x\tb\n1,5\t2\n", delimiter="tab").frame) == ["a,x", "b"]
    assert list(read("вес,b\n1,2\n".encode("cp1251"), encoding="cp1251").frame) == ["вес", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "--encoding 'klingon' is unknown"),
        ({"encoding": "ascii"}, "line 1 holds .* not ascii"),
        ({"delimiter": "::"}, "one ASCII character"),
        ({"decimal": ";"}, "--decimal is ';'"),
        ({"dates": "ydm"}, "--dates is 'ydm'"),
        ({"header_line": 40}, "--header-line is 40"),
    ],
)
def test_a_wrong_option_is_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, **options)


def test_what_is_no_table_is_refused(read, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.parquet")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)
    with pytest.raises(InputError, match=r"\.rds files are not read"):
        read(CLEAN, "t.rds")


@pytest.mark.parametrize(
    ("limit", "name", "message"),
    [
        ("MAX_BYTES", "t.csv", "bytes, and the limit is 3"),
        ("MAX_TEXT_COLUMNS", "t.csv", "4 columns, and the limit is 3"),
        ("ALWAYS_UNPACKED", "t.csv.bz2", "unpacks to more than"),
    ],
)
def test_a_file_past_a_limit_is_refused(read, monkeypatch, limit, name, message):
    monkeypatch.setattr(limits, limit, 3)
    content = (CLEAN + LINES[1] * 10_000).encode()
    with pytest.raises(InputError, match=message):
        read(bz2.compress(content) if name.endswith("bz2") else content, name)


def test_the_end_of_a_long_file_counts_as_much_as_its_start(read):
    start = "n,x,label\n" + "1000000,2000000,some label\n" * 50_000  # more than one block
    frame = read((start + "3,4.5,Some Label\n5,?,été\n").encode("latin-1")).frame
    assert list(frame["label"][-2:]) == ["some label", "été"]
    assert frame["x"].iloc[-2] == 4.5
    with pytest.raises(InputError, match="line 50002 has 'high' in column 'x'"):
        read(start + "3,high,some label\n")
