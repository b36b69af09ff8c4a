"""Sample sheets joined to tables, and to matrices with genes in rows."""

import numpy as np
import pytest
from bed_reader import to_bed

from dnest import InputError
from dnest.data.files import ReadOptions, read_table

MATRIX = "gene,length,note,s1,s2,s3\nTP53,900,x,1,2,3\nEGFR,800,y,4,NA,6\n"
SHEET = "status,name\nill,s3\nwell,s9\nwell,s1\nodd,s2\n"


@pytest.fixture
def join(tmp_path):
    def join(data, *sheets, features=()):
        paths = [tmp_path / f"{at}.csv" for at in range(1 + len(sheets))]
        for path, text in zip(paths, [data, *sheets], strict=True):
            path.write_text(text)
        return read_table(paths[0], ReadOptions(phenotypes=tuple(paths[1:])), features)

    return join


def test_genes_in_rows_are_joined_by_the_sheets_ids(join):
    table = join(MATRIX, SHEET)
    assert table.frame.fillna(0).to_dict("list") == {
        "name": ["s1", "s2", "s3"],
        "TP53": [1, 2, 3],
        "EGFR": [4, 0, 6],
        "status": ["well", "odd", "ill"],
    }
    assert (table.row_names, table.joined) == (("name",), ("status",))
    assert "left out: 'length', 'note'" in " ".join(table.notes)
    assert "left out: 1 ('s9')" in table.notes[-1]


@pytest.mark.parametrize(
    ("data", "ids"),
    [
        ("g,X01.A,T.2,X3\na,1,2,3\nb,0,0,0\n", ["01-A", "T 2", "3"]),  # as R rewrites names
        ("s1,s2,s3\na,1,2,3\nb,0,0,0\n", ["s1", "s2", "s3"]),  # R's write.table
        ("g,17,4,30\na,1,2,3\nb,0,0,0\n", ["17", "4", "30"]),
        (",g,s1,s2,s3\n1,a,1,2,3\n2,b,0,0,0\n", ["s1", "s2", "s3"]),
        ("symbol,probe,s1,s2,s3\nx,a,1,2,3\nx,b,0,0,0\n", ["s1", "s2", "s3"]),
        ("nr,a\n5,1\n6,2\n7,3\n", ["5.0", "6.0", "7.0"]),
        ("a,who\n1,p\n2,q\n3,r\n", ["p", "q", "r"]),
        ("nr,a\n01,1\n1,2\n\n007,3\n", ["01", "1", "7"]),
    ],
)
def test_ids_are_found_however_they_are_written(join, data, ids):
    frame = join(data, f"id,y\n{ids[2]},30\n{ids[0]},10\n{ids[1]},20\n").frame
    assert frame[["a", "y"]].to_numpy().tolist() == [[1, 10], [2, 20], [3, 30]]


def test_numbered_samples_are_not_taken_for_numbered_genes(join):
    genes = "".join(f"{at},{at},0,0\n" for at in range(1, 20))
    frame = join("entrez,3,1,2\n" + genes, "id,y\n1,10\n2,20\n3,30\n").frame
    assert (list(frame["y"]), list(frame["7"])) == ([30, 10, 20], [7, 0, 0])


def test_visits_share_their_subjects_row_and_an_unlisted_one_is_named(join):
    table = join("patient,x\np,1\nq,2\np,3\nr,4\n", "patient,y\nq,20\np,10\n")
    np.testing.assert_array_equal(table.frame["y"], [10, 20, 10, np.nan])
    assert "does not list: 1 ('r')" in table.notes[-1]


@pytest.mark.parametrize(
    ("data", "sheet", "message"),
    [
        (MATRIX, "id,y\nt1,1\nt2,2\n", "'id' has 't1', 't2'.*its header has 'gene'"),
        (MATRIX, "id,y\ns1,1\ns2,2\ns1,3\n", "line 4 lists the sample 's1' again"),
        (MATRIX, "id,twin,y\ns1,s2,1\ns2,s1,2\n", "two ways: its 'id'.*or its 'twin'"),
        ("g,s1,s2,s1\na,1,2,3\n", SHEET, "'s1' names two columns"),
        ("g,A.1,B\na,1,2\n", "id,y\nA-1,1\nA 1,2\nB,3\n", "not clear which .* 'A.1'"),
        ("g,s1,s2\na,AA,AG\nb,GG,AG\n", SHEET, "the sample 's1' holds 'AA'"),
        ("g,s1,s2\ns1,1,2\ns2,2,1\n", SHEET, "two ways"),
        (",x,age\n1,0.5,2\n2,1.5,1\n", ",y,age\n1,5,1\n2,6,2\n", "its samples are not in"),
    ],
)
def test_a_doubtful_join_is_refused_by_cause(join, data, sheet, message):
    with pytest.raises(InputError, match=message):
        join(data, sheet)


def test_a_models_features_turn_a_matrix_without_a_sheet(join):
    frame = join(MATRIX, features=["EGFR", "TP53"]).frame
    assert (list(frame["sample"]), list(frame["TP53"])) == (["s1", "s2", "s3"], [1, 2, 3])


def test_genes_of_one_name_must_keep_their_order(join):
    features = ["a", "b", "a_2"]
    assert list(join("g,s1\na,1\nb,2\na,3\n", features=features).frame["a_2"]) == [3]
    with pytest.raises(InputError, match="several rows are named 'a'"):
        join("g,s1\na,3\na,1\nb,2\n", features=features)


def test_several_sheets_are_all_joined(join, tmp_path):
    table = join(MATRIX, SHEET, "id,status,age\ns2,odd,20\ns1,well,10\n")
    assert table.joined == ("status", "age")
    np.testing.assert_array_equal(table.frame["age"], [10, 20, np.nan])

    (tmp_path / "1.csv").write_text("IID,y\ns1,5\ns2,6\n")
    to_bed(tmp_path / "set.bed", [[0.0], [2.0]], properties={"iid": ["s2", "s1"]})
    sheets = ReadOptions(phenotypes=(tmp_path / "1.csv", tmp_path / "2.csv"))
    frame = read_table(tmp_path / "set.bed", sheets).frame
    assert frame[["y", "age"]].to_numpy().tolist() == [[6, 20], [5, 10]]
