"""Parquet, Feather, workbooks and PLINK sets."""

import datetime
import decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from dnest import InputError
from dnest.data.files import ReadOptions, limits, read_table


@pytest.mark.parametrize("form", ["parquet", "feather"])
def test_stored_types_and_the_index(tmp_path, form):
    stored = pd.DataFrame(
        {
            " count ": np.array([1, 2, 3], np.int8),
            "price": [decimal.Decimal("1.5"), None, decimal.Decimal("2")],
            "day": [datetime.date(2024, 1, 31)] * 3,
            "grade": pd.Categorical([1, 2, 1]),
            "kind": ["a ", "b", "A"],
            "power": ["130", "?", "1.234"],
        },
        index=["7", "8", "x"],
    )
    getattr(stored, f"to_{form}")(tmp_path / f"t.{form}")
    table = read_table(tmp_path / f"t.{form}")
    frame = table.frame
    assert table.row_names == ("row_name",)
    assert list(frame["row_name"]) == ["7", "8", "x"]
    assert frame["count"].dtype == np.int8
    assert frame["day"].dtype == "datetime64[us]"
    assert list(frame["grade"]) == ["1", "2", "1"]
    assert list(frame["kind"]) == ["a", "b", "a"]
    np.testing.assert_array_equal(frame["price"], [1.5, np.nan, 2])
    np.testing.assert_array_equal(frame["power"], [130, np.nan, 1.234])


def test_options_apply_to_parquet(tmp_path):
    pd.DataFrame({"a": [1, -9], "b": [3, 4]}).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet", ReadOptions(missing=("-9",), text=("b",)))
    np.testing.assert_array_equal(table.frame["a"], [1, np.nan])
    assert list(table.frame["b"]) == ["3", "4"]
    assert table.row_names == ()


@pytest.mark.parametrize(
    ("column", "message"),
    [([[1], [2], [3]], "column 'a' holds list"), (["1", "2", "x"], "row 3 has 'x'")],
)
def test_an_unusable_parquet_column_is_refused(tmp_path, column, message):
    pd.DataFrame({"a": column}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.parquet")


def test_too_many_cells_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 5)
    pd.DataFrame({"a": range(6)}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="6 cells, and the limit is 5"):
        read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize("name", ["t.parquet", "t.feather", "t.xlsx"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=f"{name}: it cannot be read as"):
        read_table(tmp_path / name)


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


SHEET = [
    [],
    ["A title"],
    [None, "n", "x", "typed", "day", "note"],
    [None, 1, 1.234, "1,5", datetime.date(2024, 2, 1), "two\nlines"],
    [None, 2, 5.678, "#DIV/0!", datetime.datetime(2024, 2, 3, 4, 5), "one"],
]


def test_the_one_sheet_with_a_table_is_read(tmp_path):
    frame = read_table(workbook(tmp_path, notes=[["Read"], ["me"]], data=SHEET)).frame
    assert list(frame) == ["n", "x", "typed", "day", "note"]
    assert frame["n"].dtype == np.int64
    assert list(frame["x"]) == [1.234, 5.678]
    np.testing.assert_array_equal(frame["typed"], [1.5, np.nan])
    assert list(frame["day"]) == [pd.Timestamp(2024, 2, 1), pd.Timestamp(2024, 2, 3, 4, 5)]


def test_several_tables_need_the_sheet_named(tmp_path):
    path = workbook(tmp_path, first=SHEET, second=[["a", "b"], [1, 2]])
    with pytest.raises(InputError, match=r"'first', 'second'.*--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="Did you mean 'second'"):
        read_table(path, ReadOptions(sheet="secnd"))
    assert list(read_table(path, ReadOptions(sheet="Second")).frame) == ["a", "b"]


def test_a_stray_cell_is_refused_with_the_sheets_row(tmp_path):
    with pytest.raises(InputError, match="row 6 has 'three' in column 'n'"):
        read_table(workbook(tmp_path, data=[*SHEET, [None, "three"]]))


def test_a_far_cell_is_refused_before_the_sheet_is_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SHEET_CELLS", 100)
    with pytest.raises(InputError, match="168 cells in one sheet"):
        read_table(workbook(tmp_path, data=[*SHEET, {"AB": 1}]))


TWO_BITS = {2: 0b00, None: 0b01, 1: 0b10, 0: 0b11}  # by the count of allele 1
FAM = "f 01 0 0 1 -9\nf 02 0 0 1 -9\ng 1 0 0 2 -9\n"


@pytest.fixture
def plink(tmp_path):
    def plink(phenotypes=None, fam=FAM, calls=((2, 1, 0), (0, 0, 1)), **options):
        packed = (sum(TWO_BITS[call] << 2 * at for at, call in enumerate(row)) for row in calls)
        (tmp_path / "set.bed").write_bytes(b"\x6c\x1b\x01" + bytes(packed))
        (tmp_path / "set.bim").write_text("1\trs1\t0\t10\tA\tG\n2\t.\t0\t20\tC\tT\n")
        (tmp_path / "set.fam").write_text(fam)
        if phenotypes:
            options["phenotypes"] = (tmp_path / "traits.txt",)
            options["phenotypes"][0].write_text(phenotypes)
        return read_table(tmp_path / "set.bed", ReadOptions(**options))

    return plink


def test_genotypes_are_counts_of_allele_1(plink, tmp_path):
    table = plink()
    assert (table.row_names, table.genotypes) == (("FID", "IID"), ("rs1", "2:20"))
    assert table.frame.to_dict("list") == {
        "FID": ["f", "f", "g"],
        "IID": ["01", "02", "1"],
        "rs1": [2, 1, 0],
        "2:20": [0, 0, 1],
    }
    assert table.frame["rs1"].dtype == np.float32  # X @ X.T would overflow in int8
    assert read_table(tmp_path / "set").frame.equals(table.frame)


def test_a_bim_file_with_spaces(plink, tmp_path):
    expected = plink().frame
    (tmp_path / "set.bim").write_text("1 rs1  0 10 A G\r\n 2 . 0 20 C T \r\n")
    assert read_table(tmp_path / "set.bed").frame.equals(expected)


def test_a_missing_call_is_nan(plink):
    np.testing.assert_array_equal(plink(calls=[(2, None, 0)] * 2).frame["rs1"], [2, np.nan, 0])


def test_the_fam_files_phenotype(plink):
    frame = plink(fam="f a 0 0 1 2\nf b 0 0 1 0\nf c 0 0 1 1\n").frame
    np.testing.assert_array_equal(frame["phenotype"], [2, np.nan, 1])


@pytest.mark.parametrize(
    "phenotypes",
    [
        "FID IID y\ng 1 3.5\nf 02 NA\nh 9 0\nf 01 1.5\n",
        "y\t#IID\n3.5\t1\n-9\t02\n1.5\t01\n",
        "sample;y\n1;3,5\n01;1,5\n",
        "g 1 3.5\nf 01 1.5\n",
        "h 9 0.5\ng 1 3.5\nf 01 1.5\n",  # no header, and the first sample is unknown
        "FID IID y\ng 1 3.5\nother 02 9\nf 01 1.5\n",
    ],
)
def test_phenotypes_are_joined_by_id(plink, phenotypes):
    frame = plink(phenotypes).frame
    assert frame.shape == (3, 5)
    np.testing.assert_array_equal(frame.iloc[:, 2], [1.5, np.nan, 3.5])
    assert list(frame["rs1"]) == [2, 1, 0]


def test_samples_on_one_side_only_are_noted(plink):
    notes = " ".join(plink("IID y\n01 1\n1 2\n8 3\n9 4\n").notes)
    assert "does not list: 1 ('02')" in notes
    assert "no data are left out: 2 ('8', '9')" in notes


def test_families_tell_equal_ids_apart(plink):
    fam = "f a 0 0 1 -9\nf b 0 0 1 -9\ng a 0 0 2 -9\n"
    assert list(plink("FID IID y\ng a 3\nf a 1\nf b 2\n", fam).frame["y"]) == [1, 2, 3]
    with pytest.raises(InputError, match="'a' more than once"):
        plink("IID y\na 1\nb 2\n", fam)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"phenotypes": "IID y\n01 1\n02 2\n01 3\n"}, "traits.txt: line 4 lists the sample '01'"),
        ({"phenotypes": "IID y\nx 1\nz 2\n"}, "none is among the .fam file's ids"),
        ({"phenotypes": "IID y\n1 1\n02 2\n01 tall\n"}, "traits.txt: line 4 has 'tall'"),
        ({"calls": [(2, 1, 0)]}, "does not match set.bim"),
    ],
)
def test_a_set_that_does_not_fit_together_is_refused(plink, arguments, message):
    with pytest.raises(InputError, match=message):
        plink(**arguments)


def test_a_set_without_its_bim_file(plink, tmp_path):
    plink()
    (tmp_path / "set.bim").unlink()
    with pytest.raises(InputError, match=r"set\.bim is not there"):
        read_table(tmp_path / "set.bed")
