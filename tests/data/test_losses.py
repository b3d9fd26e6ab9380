"""Files from which rows or values could be lost without a word."""

import csv

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat

from paretolearn import load_dataset
from paretolearn.data.frames import table_of
from paretolearn.data.kinds.cells import Cells
from paretolearn.data.kinds.numerals import decimal_mark, parse_numbers
from paretolearn.data.kinds.plain_numbers import plain_columns
from paretolearn.data.kinds.spelling import MISSING_MARKS
from paretolearn.runtime import memory


@pytest.fixture
def load(tmp_path):
    def load(content, name="data.csv", **options):
        path = tmp_path / name
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        elif isinstance(content, pa.Table):
            pq.write_table(content, path := path.with_suffix(".parquet"))
        else:
            frame = pd.DataFrame({"v": content, "w": 0.5})
            frame.assign(target=frame.index % 2).to_csv(path, index=False)
        return load_dataset(path, **options)

    return load


def said(data):
    return " ".join(data.notices)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("closing", ['7"', '"big', '"a b"'])
@pytest.mark.parametrize("n_between", [0, 3])
def test_a_stray_quote_swallows_no_rows(load, separator, closing, n_between):
    sizes = ["s", "m", '"5', *["m"] * n_between, closing, "s"]
    rows = [
        ("n", "size", "class"),
        *((f"{n}.5", size, "ab"[n % 2]) for n, size in enumerate(sizes)),
    ]
    data = load("".join(separator.join(row) + "\n" for row in rows))
    assert list(data.X["size"]) == [size.replace('"a b"', "a b") for size in sizes]
    assert "Line 4 opens a quote" in said(data)


def test_a_quote_over_all_the_rows_gets_a_notice(load):
    assert "Line 2 opens a quote" in said(load('v,class\n"p,a\nq,b\nr",a\n', header=1))


def test_texts_may_have_lines_commas_and_any_length(load):
    texts = ["Dear all, hello\nbye", "one\n\ntwo, three", "so long " * 50_000 + "!", "a b, c\nd e"]
    limit = csv.field_size_limit()
    frame = pd.DataFrame({"text": texts, "class": list("abab")})
    data = load(frame.to_csv(index=False), text="text")
    assert list(data.X.text) == texts
    assert "quote" not in said(data)
    assert csv.field_size_limit() == limit


def test_repeated_names_are_numbered(load):
    data = load("a,a,a.1,a,class\n1,2,3,4,x\n5,6,7,8,y\n")
    assert data.X.iloc[0].to_dict() == {"a": 1, "a.2": 2, "a.1": 3, "a.3": 4}
    assert "'a.2', 'a.3'" in said(data)
    table = pa.table([[1, 5], [2, 6], ["x", "y"]], ["a", "a", "class"])
    assert load(table).X.iloc[0].to_dict() == {"a": 1, "a.1": 2}


LONG = [2**53, 2**53 + 1, -(2**60) - 1] * 2


def test_long_integers_stay_apart(load):
    table = pa.table({"v": LONG, "class": LONG})
    for data in (load(LONG), load(table), table_of(pd.DataFrame({"v": LONG}))[0]):
        assert list(data.X.v) == list(map(str, LONG))
    assert load(table).y.tolist() == list(map(str, LONG))
    assert load(LONG, groups="v").groups.tolist() == [0, 1, 2] * 2


def test_long_integers_that_are_far_apart_are_numbers(load):
    data = load([10**18 + 1, 2 * 10**18])
    assert list(data.X.v) == [1e18, 2e18]
    assert "rounded" in said(data)


@pytest.mark.parametrize(
    "cells",
    [
        ["1.1.10", "2.4.11"],
        ["1.1.10", "2.4.11", "13.0.1"],
        ["10.11.12", "11.10.10"],
        [f"{n % 3 + 1}.{n % 4 + 1}.{n % 5 + 10}" for n in range(60)],
    ],
)
def test_versions_are_no_dates(load, cells):
    assert list(load(cells).X.v) == cells


@pytest.mark.parametrize(
    ("cells", "first", "order"),
    [
        (["01/03/50", "13/03/70"], "2050-03-01", "day, month, year"),
        (["1/3/70", "3/13/70"], "1970-01-03", "month, day, year"),
        (["99-03-01", "98-12-31"], "1999-03-01", "year, month, day"),
        (["01.03.24", "02.03.24"], "2024-03-01", "day, month, year"),
        (["1.3.24", "25.3.24"], "2024-03-01", "day, month, year"),
        (["01-Mar-24", "02-Apr-24"], "2024-03-01", "day, month, year"),
    ],
)
def test_two_digit_years_get_a_notice(load, cells, first, order):
    data = load(cells)
    assert data.X.v[0] == pd.Timestamp(first)
    assert f"order {order}, with a century" in said(data)


def test_numbers_among_many_words_for_a_gap(load):
    cells = ["unknown"] * 30 + [n / 4 for n in range(8)]
    assert "mixes numbers with 'unknown'" in said(load(cells))
    assert load(cells, missing="unknown").X.v.sum() == 7


@pytest.mark.parametrize(
    "rows", ["Total,6.5,x\n", "Grand total:,6.5,2\n", "TOTAL,6.5,\nAverage,2.1667,x\n"]
)
def test_a_row_of_totals_is_no_example(load, rows):
    data = load("shop,paid,class\nBP,1.5,a\nEsso,2,b\nAral,3,a\n" + rows)
    assert (list(data.X.paid), list(data.y)) == ([1.5, 2, 3], ["a", "b", "a"])


def test_a_row_that_is_only_called_total_is_kept(load):
    data = load("shop,paid,class\nBP,1.5,a\nEsso,2,b\nTotal,3,a\n")
    assert len(data.y) == 3
    assert "Line 4 is read as data" in said(data)


@pytest.mark.parametrize("index", [["key"], ["key", "site"]])
def test_an_index_is_neither_a_feature_nor_the_target(load, index):
    frame = pd.DataFrame({"key": [7, 7, 9], "site": "n", "v": [1.5, 2, 3], "kind": list("aba")})
    table = pa.Table.from_pandas(frame[[*index, "v", "kind"]].set_index(index))
    data = load(table)
    assert (data.feature_names, data.target_names) == (["v"], ["kind"])
    assert "The index 'key'" in said(data)
    assert load(table, groups="key").groups.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("lists", "names", "y"),
    [
        (pa.array([["a"], ["b"], ["a"]]), ["a", "b"], [[1, 0], [0, 1], [1, 0]]),
        (pa.array([["a"], [], ["b"]]), ["a", "b"], [[1, 0], [0, 0], [0, 1]]),
        (pa.array([["a;b"], None, ["a;b", "c"]]), ["a;b", "c"], [[1, 0], [1, 1]]),
        (pa.array([[0], [0, 1], [1]]), ["0", "1"], [[1, 0], [1, 1], [0, 1]]),
        (pa.array([[3, 10], [3, 5], [5, 10]]), ["3", "5", "10"], [[1, 0, 1], [1, 1, 0], [0, 1, 1]]),
        (
            pa.array([["a"], ["b"], ["b"]], pa.list_(pa.string(), 1)),
            ["a", "b"],
            np.eye(2)[[0, 1, 1]],
        ),
        *(
            (
                pa.array([[0, 1], [1, 1], [0, 0]]).cast(kind),
                ["t[0]", "t[1]"],
                [[0, 1], [1, 1], [0, 0]],
            )
            for kind in (pa.list_(pa.int8()), pa.large_list(pa.bool_()), pa.list_(pa.float32(), 2))
        ),
    ],
)
@pytest.mark.parametrize("target", [None, "t"])
def test_a_list_as_the_target(load, lists, names, y, target):
    data = load(pa.table({"v": [1.5, 2, 3], "t": lists}), target=target)
    assert (data.feature_names, data.target_names) == (["v"], names)
    np.testing.assert_array_equal(data.y, y)


@pytest.mark.parametrize("kind", [pa.list_(pa.float32()), pa.list_(pa.int64(), 2)])
def test_a_vector_gives_a_feature_for_each_element(load, kind):
    vectors = pa.array([[1, 2], [3, 4], [5, 7]], kind)
    data = load(pa.table({"class": list("aba"), "e": vectors}))
    assert data.X.to_dict("list") == {"e[0]": [1, 3, 5], "e[1]": [2, 4, 7]}


def test_a_missing_vector_is_a_row_of_gaps(load):
    data = load(pa.table({"e": [[1.5, 2], None, [None, 4.0]], "class": list("aba")}))
    np.testing.assert_array_equal(data.X, [[1.5, 2], [np.nan, np.nan], [np.nan, 4]])


@pytest.mark.parametrize("compressed", [False, True])
def test_a_logical_matrix_is_sized_as_it_is_stored(tmp_path, monkeypatch, compressed):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**7)
    X, path = sparse.eye_array(2000, 1000, dtype=bool, format="csc"), tmp_path / "data.mat"
    savemat(path, {"X": X, "Y": np.arange(2000) % 2}, do_compression=compressed)
    assert (load_dataset(path).X != X).nnz == 0
    savemat(path, {"X": X.toarray()}, do_compression=compressed)
    with pytest.raises(MemoryError):
        load_dataset(path)


def test_a_wide_file_with_gaps_gets_one_notice(load):
    X = np.arange(1500.0).reshape(3, 500) / 8
    X[1] = np.nan
    frame = pd.DataFrame(X).add_prefix("x").assign(target=list("aba"))
    data = load(frame.to_csv(index=False, na_rep="NA", sep=";", decimal=","), target="target")
    np.testing.assert_array_equal(data.X, X)
    assert len(data.notices) == 1


NUMERALS = st.from_regex(r"[-+]?[0-9]{0,3}([.,][0-9]{0,4})?(e-?[0-9])?|NA|\?", fullmatch=True)


@given(st.lists(st.lists(NUMERALS, min_size=2, max_size=2), min_size=1, max_size=20))
def test_columns_read_at_once_are_as_if_read_one_by_one(columns):
    arrays = [pa.array(column, pa.large_string()) for column in columns]
    table = pa.table(arrays, list(map(str, range(len(arrays)))))
    for position, plain in plain_columns(table, list(range(len(arrays))), MISSING_MARKS):
        cells, mark = Cells.of(columns[position]).without(MISSING_MARKS), plain.mark or "."
        np.testing.assert_array_equal(
            plain.numbers, cells.spread(parse_numbers(cells.values, mark))
        )
        assert plain.could_be_thousands or decimal_mark(cells) == mark
