import bz2
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from paretolearn import load_dataset
from paretolearn.cli.console import with_flags
from paretolearn.data.description import describe

CLEAN = """city,amount,count,team
Zürich,1234.5,3,NA
"New York, NY",0.25,12,None
東京,,7,NA
Zürich,-8,3,None
"""
SEMICOLONS = """city;amount;count;team
Zürich;1.234,5;3;NA
New York, NY;0,25;12;None
東京;;7;NA
Zürich;-8;3;None
"""
SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons": SEMICOLONS,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "spaces": SEMICOLONS.replace(";", " ; "),
    "spaces around quotes": CLEAN.replace('"New York, NY"', ' "New York, NY" '),
    "title": "Tickets\nExported in March, by hand\n\n" + CLEAN,
    "padded title": "Tickets,,,\n" + CLEAN,
    "footnote": CLEAN + "Source: our records\n",
    "total": CLEAN + "Total,1226.75,25,\n",
    "header again": CLEAN.replace("東京", "city,amount,count,team\n東京"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "row numbers": "".join(f"{i or ''},{row}\n" for i, row in enumerate(CLEAN.splitlines())),
    "thousands": CLEAN.replace("1234.5", '"$1,234.50"').replace("-8", "($8)"),
    "percent and trailing minus": CLEAN.replace("0.25", "25%").replace("-8", "8-"),
    "word for a gap": CLEAN.replace(",,", ",N/A,"),
    "invisible differences": CLEAN.replace("ü", "u\u0308", 1).replace("w Y", "w\u00a0Y"),
}


@pytest.fixture
def load(tmp_path):
    def load(text, target=None, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_dataset(path, target, **options)

    return load


def assert_is_the_clean_table(data):
    assert data.feature_names == ["city", "amount", "count"]
    assert list(data.X.city) == ["Zürich", "New York, NY", "東京", "Zürich"]
    np.testing.assert_array_equal(data.X.amount, [1234.5, 0.25, np.nan, -8])
    assert list(data.X["count"]) == [3, 12, 7, 3]
    assert list(data.y) == ["NA", "None", "NA", "None"]


def column_of(cells):
    return "v,w,class\n" + "".join(f"{cell},0.5,{'ab'[i % 2]}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_as_people_save_it(load, form):
    assert_is_the_clean_table(load(SAME_TABLE[form]))


def test_other_formats_give_the_same_table(tmp_path, load):
    clean = load(CLEAN)
    frame = clean.X.assign(team=clean.y)
    frame.set_axis([5, 7, 8, 9]).to_parquet(tmp_path / "data.parquet")
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"About": ["Our tickets"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    (tmp_path / "data.csv.bz2").write_bytes(bz2.compress(CLEAN.encode()))
    for name in ("data.parquet", "data.xlsx", "data.csv.bz2"):
        assert_is_the_clean_table(load_dataset(tmp_path / name))
    with pytest.raises(ValueError, match="no sheet") as error:
        load_dataset(tmp_path / "data.xlsx", sheet="Other")
    assert "--sheet takes 'Notes', 'Data'" in with_flags(str(error.value))


def test_a_decimal_comma_in_a_workbook_does_not_touch_its_true_numbers(tmp_path):
    book = openpyxl.Workbook()
    for row in (["true", "typed", "class"], [1.234, "1,5", "a"], [2.345, "2,5", "b"]):
        book.active.append(row)
    book.save(tmp_path / "data.xlsx")
    assert load_dataset(tmp_path / "data.xlsx").X.to_numpy().tolist() == [
        [1.234, 1.5],
        [2.345, 2.5],
    ]


@pytest.mark.parametrize(
    ("text", "flag", "options", "first_value"),
    [
        ("v,class\né,a\nb,b\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, "é"),
        ("v,class\né,a\nb,b\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, "é"),
        ("v;class\n1.234;a\n2.345;b\n", "--decimal", {"decimal": ","}, 1234),
        ("v\tclass\n1,234\ta\n2,345\tb\n", "--decimal", {"decimal": ","}, 1.234),
        ("v:class\n1:a\n2:b\n", "--separator", {"separator": ":"}, 1),
        ("400.5,class\n" + "0.5,a\n0.7,b\n" * 4, "--header 1", {"header": 1}, 0.5),
        (column_of([1, 2, "tbd", 4]), "line 4 has 'tbd'.*--missing", {"missing": "tbd"}, 1),
        (column_of([1, 2, "3+", 2]), "--categorical 'v'", {"categorical": "v"}, "1"),
    ],
)
def test_an_ambiguity_names_the_flag_that_settles_it(load, text, flag, options, first_value):
    with pytest.raises(ValueError, match="Cannot read") as error:
        load(text)
    assert re.search(flag, with_flags(str(error.value)))
    assert "--" not in str(error.value).partition(": ")[2]
    assert load(text, **options).X.iloc[0, 0] == first_value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b,class\n", "no rows"),
        ("a,b,class\n1,2,x\n1,2\n3,4,y\n", "line 3 has 2 cells"),
        ("a,b,class\n1,2,x\n1,2,3,x\n3,4,y\n", "line 3 has 4 cells"),
        ('a,b,class\n1,2,x\n1,2,"x\n3,4,y\n', "line 3 opens a quote"),
        ("a,class\n" + "".join(f"1,case{n}\n" for n in range(30)), "does not look like classes"),
    ],
)
def test_a_malformed_table_is_refused(load, text, message):
    with pytest.raises(ValueError, match=message):
        load(text)


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("1,2.5,a\n2,3.5,b\n3,1.5,a\n", ["column1", "column2"], 3),
        ("x,s,p\nx,y,e\nb,s,e\nx,y,p\n", ["column1", "column2"], 4),
        ("cap,skin,kind\nx,y,e\nb,s,e\n", ["cap", "skin"], 2),
        ("size,2019,kind\n1,2,a\n3,4,b\n", ["size", "2019"], 2),
        ("0,1,2,3\n0.5,1.5,2.5,1\n0.1,1.1,2.1,0\n", ["0", "1", "2"], 2),
        ("NA,2.5,a\n1,3.5,b\n2,1.5,a\n", ["column1", "column2"], 3),
    ],
)
def test_a_header_is_told_from_data(load, text, names, n_rows):
    data = load(text)
    assert (data.feature_names, len(data.y)) == (names, n_rows)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("ticket_id", range(100, 120), "identifier"),
        ("code", [f"T-{n}" for n in range(20)], "identifier"),
        ("paid", range(100, 120), "number"),
        ("age", range(20), "number"),
        ("shop_id", [1, 2, 3] * 7, "number"),
        ("note", [f"it broke {n} times" for n in range(20)], "text"),
        ("weight", [f"{n}.5 kg" for n in range(20)], "text"),
        ("zone", ["01", "02", "10"] * 7, "category"),
        ("doors", ["2", "3", "4", "5more"] * 5, "category"),
        ("day", ["2024-01-31", "2024-02-01"], "date"),
        ("day", ["31/01/2024", "01/02/2024"], "date"),
        ("day", ["03/01/2024", "01/02/2024"], "ignored"),
        ("blank", ["", ""], "ignored"),
    ],
)
def test_kinds_of_column(load, name, cells, kind):
    data = load(name + column_of(cells)[1:])
    assert data.schema.columns[0].kind == kind
    assert (name in data.feature_names) == (kind in ("number", "category", "date"))
    assert name in data.feature_names or repr(name) in " ".join(data.notices)
    if kind == "date":
        assert list(data.X.day) == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]


def test_numbers_may_mark_gaps(load):
    data = load(column_of([1, "-999.0", "-Infinity", 2]), missing=["-999", "inf"], ignore="w")
    np.testing.assert_array_equal(data.X, [[1], [np.nan], [np.nan], [2]])


LABELS = "a,tag_x,b,tag_y\n1,YES,5,-1\n2,no,6,+1\n3,True,7,1.0\n4,?,8,-1\n"


@pytest.mark.parametrize("target", ["tag_*", "tag_y, tag_x", ["tag_x", "tag_y"], "2,4", [2, -1]])
def test_ways_to_name_labels(load, target):
    data = load(LABELS, target)
    assert (data.feature_names, data.target_names) == (["a", "b"], ["tag_x", "tag_y"])
    assert data.y.tolist() == [[1, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize(
    ("target", "message"),
    [("Tag_x", "Did you mean 'tag_x'"), (0, "from 1 to 4"), ("1-2", "'a' has '2' on line 3")],
)
def test_a_wrong_target_is_explained(load, target, message):
    with pytest.raises(ValueError, match=message):
        load(LABELS, target)


def test_labels_that_are_ticked_or_blank(load):
    assert load("a,p,q\n1,x,\n2,,x\n3,,\n", "p,q").y.tolist() == [[1, 0], [0, 1], [0, 0]]


@pytest.mark.parametrize("both", ["ui;bug", "bug | ui", '"bug, ui"', "\"['bug', 'ui']\""])
def test_a_column_of_tags(load, both):
    data = load(f"a,tags\n1,{both}\n2,ui\n3,\n4,?\n")
    assert (data.target_names, data.y.tolist()) == (["bug", "ui"], [[1, 1], [0, 1], [0, 0]])


@pytest.mark.parametrize(
    ("cells", "options", "classes"),
    [
        (['"Salem, OR"', '"Bend, OR"'], {}, ["Salem, OR", "Bend, OR"]),
        (["a|b", "a"], {"categorical": "class"}, ["a|b", "a"]),
        (["10", "2.0"], {}, [10, 2]),
        (["01", "1"], {}, ["01", "1"]),
    ],
)
def test_classes_keep_their_names(load, cells, options, classes):
    data = load("class,v\n" + "".join(f"{cell},1\n" for cell in cells), header=1, **options)
    assert data.y.tolist() == classes


def test_classes_that_look_alike_get_a_notice(load):
    notices = load("v,class\n1,spam\n2,Spam.\n3,ham\n").notices
    assert "The classes 'Spam.', 'spam' look alike but are kept apart." in notices


def test_a_description_is_plain_data(load):
    text = "id,city,size,class\n1,a,inf,x\n2,b,,x\n3,a,2,y\n"
    found = json.loads(json.dumps(describe(load(text, "class"))))
    assert (found["rows"], found["features"], found["task"]) == (3, 2, "classes")
    assert found["counts"] == {"x": 2, "y": 1}
    assert [tuple(column.values()) for column in found["columns"]] == [
        ("id", "identifier", False, None, None),
        ("city", "category", True, 0, 2),
        ("size", "number", True, 1, None),
    ]
    identifier, infinite, rare = found["warnings"]
    assert ("'id'" in identifier, "'size'" in infinite, "'y'" in rare) == (True, True, True)
