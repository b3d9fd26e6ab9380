import gzip
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretolearn import load_dataset
from paretolearn.data.readers import read_source
from paretolearn.data.readers.source import ReadOptions

HEADER = "@relation r\n@attribute a numeric\n@attribute b {u,v}\n@attribute class {p,q}\n@data\n"

WILD = r"""% a comment
@RELATION 'odd: one'
@Attribute 'size, in \'cm\'' REAL % another
@ATTRIBUTE	colour{ 'dark, red' , "it's" , '?', 50% }
@attribute note String
@attribute day DATE "dd/MM/yyyy'T'HH:mm"
@attribute class {NA, None}

@DATA
1.5, 'dark, red', 'a\tb % c', 31/01/2024T10:30, NA
% among the data

?, "it's", O'Brien, ?, None, {2.5}
-2e1 '?' 'x, y' '01/02/2024T00:00' NA % at the end
3,50%,?,?,?
"""

SPARSE = """@relation 'r: -C -2'
@attribute a numeric
@attribute b {low,high}
@attribute c {1,0}
@attribute s string
@attribute one {0,1}
@attribute two {1,0}
@data
{0 2.5, 1 high, 3 'x, y', 4 1}
{}
{5 0,2 0,0 ?}, {3}
7,low,1,z,1,0
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="data.arff"):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text", [WILD, "\ufeff" + WILD.replace("\n", "\r\n")], ids=["lf", "windows"]
)
def test_dense_rows_in_the_wild(write, text):
    data = load_dataset(write(text))
    assert data.feature_names == ["size, in 'cm'", "colour", "note", "day"]
    np.testing.assert_array_equal(data.X.iloc[:, 0], [1.5, np.nan, -20])
    assert list(data.X.colour) == ["dark, red", "it's", "?"]
    assert list(data.X.colour.cat.categories) == ["dark, red", "it's", "?", "50%"]
    assert list(data.X.note) == ["a\tb % c", "O'Brien", "x, y"]
    assert list(data.X.day) == [
        pd.Timestamp("2024-01-31 10:30"),
        pd.NaT,
        pd.Timestamp("2024-02-01"),
    ]
    assert list(data.y) == ["NA", "None", "NA"]
    assert "weights" in " ".join(data.notices)
    assert "1 row with a missing target, starting at line 15" in " ".join(data.notices)


def test_sparse_rows_omit_the_first_declared_value(write):
    data = load_dataset(write(SPARSE))
    assert data.X.format == "csr"
    expected = [[2.5, 1, 1], [0, 0, 1], [np.nan, 0, 0], [7, 0, 1]]
    np.testing.assert_array_equal(data.X.toarray()[:, :3], expected)
    assert list(data.to_frame().s) == ["x, y", "", "", "z"]
    assert data.y.tolist() == [[1, 1], [0, 1], [0, 0], [1, 0]]


def test_xml_labels_may_be_nested_and_in_another_order(write):
    write('<labels xmlns="m"><label name="z"><label name="y"/></label></labels>', "set.xml")
    text = "@relation r\n@attribute y {0,1}\n@attribute a real\n@attribute z {1,0}\n@data\n1,5,0\n"
    data = load_dataset(write(text, "set-train.arff"))
    assert (data.target_names, data.feature_names, data.y.tolist()) == (["y", "z"], ["a"], [[1, 0]])


@pytest.mark.parametrize(
    ("xml", "message"),
    [('<labels><label name="w"/></labels>', "no column for the labels 'w'"), ("<a", "not XML")],
)
def test_a_wrong_list_of_labels_is_named(write, xml, message):
    with pytest.raises(ValueError, match=message):
        load_dataset(write(HEADER + "1,u,p\n"), labels_xml=write(xml, "other.xml"))


def test_keel_uses_only_its_inputs(write):
    text = HEADER.replace("numeric", "integer[1, 9]").replace(
        "@data", "@inputs a\n@outputs b\n@data"
    )
    data = load_dataset(write(text + "1, u, p\n<null>, v, q\n", "data.dat"))
    assert (data.feature_names, list(data.y)) == (["a"], ["u", "v"])
    np.testing.assert_array_equal(data.X.a, [1, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,u,p\n2,v", "line 7 has 2 values for 3"),
        (HEADER + "1,u,p\n2,w,p", "line 7, attribute 'b': 'w' is not one of"),
        (HEADER + "1,u,p\nten,u,p", "line 7, attribute 'a': 'ten' is not a number"),
        (HEADER + "1,'u,p", "line 6.*quotes"),
        (HEADER + "{0 1}\n{3 1}", "line 7 has the index 3"),
        (HEADER + "{0 1, 0 2}", "line 6 has the index 0"),
        (HEADER + "{0 1, 1", "line 6 is not a sparse row"),
        (HEADER.replace("numeric", "relational"), "line 2: 'a' has the type"),
        (HEADER.replace(" b ", " a "), "more than one column is named 'a'"),
        (HEADER[:-6], "truncated"),
        (HEADER, "no rows"),
    ],
)
def test_an_error_gives_its_line(write, text, message):
    with pytest.raises(ValueError, match=rf"data\.arff: .*{message}"):
        load_dataset(write(text))


def test_a_truncated_archive_is_named(tmp_path):
    path = tmp_path / "data.arff.gz"
    path.write_bytes(gzip.compress((HEADER + "1,u,p\n" * 50).encode())[:-12])
    with pytest.raises(ValueError, match="truncated"):
        load_dataset(path)


def quote(text):
    for plain, escaped in {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}.items():
        text = text.replace(plain, escaped)
    return f"'{text}'"


@given(st.data())
def test_what_is_written_is_read_back(tmp_path_factory, data):
    words = st.text("ab ,'\"\\%{}?\n\té字01", min_size=1, max_size=5)
    names = data.draw(st.lists(words, min_size=1, max_size=4, unique=True))
    kinds = [
        data.draw(st.none() | st.lists(words, min_size=1, max_size=3, unique=True)) for _ in names
    ]
    cells = [st.sampled_from(k) if k else st.floats(allow_nan=False) for k in kinds]
    rows = data.draw(st.lists(st.tuples(*(c | st.none() for c in cells)), min_size=1, max_size=4))

    lines = ["@relation r"]
    for name, kind in zip(names, kinds, strict=True):
        declared = "{" + ", ".join(map(quote, kind)) + "}" if kind else "numeric"
        lines.append(f"@attribute {quote(name)} {declared}")
    lines.append("@data")
    for row in rows:
        tokens = ["?" if v is None else quote(v) if isinstance(v, str) else repr(v) for v in row]
        given = [i for i, kind in enumerate(kinds) if row[i] != (kind[0] if kind else 0)]
        as_sparse = "{" + ",".join(f"{i} {tokens[i]}" for i in given) + "}"
        lines.append(data.draw(st.sampled_from([",".join(tokens), as_sparse])))
    path = tmp_path_factory.getbasetemp() / "round_trip.arff"
    path.write_text("\n".join(lines), encoding="utf-8")

    frame = read_source(path, ReadOptions()).to_frame()
    assert list(frame) == names
    assert [tuple(None if pd.isna(v) else v for v in row) for row in frame.to_numpy(object)] == rows


def test_a_mangled_file_is_read_or_refused_with_a_message(write):
    rng, refused = random.Random(0), 0
    for _ in range(120):
        text = list(rng.choice([WILD, SPARSE]))
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice(["", *"{}',\"\\%?@ \n-19e"])
        try:
            data = load_dataset(write("".join(text)))
        except ValueError as error:
            assert error.__cause__.args[0].endswith(".")  # noqa: PT017 (one of our own sentences)
            refused += 1
        else:
            assert data.X.shape == (len(data.y), len(data.feature_names))
    assert 0 < refused < 120
