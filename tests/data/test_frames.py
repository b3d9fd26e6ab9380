from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from paretolearn import ParetoCodeClassifier, TableClassifier, load_dataset
from paretolearn.data.frames import table_like, table_of
from paretolearn.data.matching import load_features, load_test_dataset

N = 24


@pytest.fixture
def path(tmp_path):
    rows = np.arange(N)
    pd.DataFrame(
        {
            "ticket_id": rows + 100,
            "hours": np.where(rows % 5, rows / 4, np.nan),
            "city": ["Zürich", " Bern", None, "Aarau"] * 6,
            "count": rows % 7,
            "urgent": rows % 3 == 0,
            "note": [f"it broke {n} times,\nagain" if n else None for n in rows],
            "blank": None,
            "day": pd.date_range("2024-01-01", periods=N),
            "price": [f"${n},000.50" for n in rows + 1],
            "class": ["a", "b"] * 12,
        }
    ).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


FRAMES = {
    "plain": pd.read_csv,
    "nullable": lambda path: pd.read_csv(path, dtype_backend="numpy_nullable"),
    "arrow": lambda path: pd.read_csv(path, dtype_backend="pyarrow", parse_dates=["day"]),
    "objects": lambda path: pd.read_csv(path, parse_dates=["day"]).astype(object),
    "objects with NA": lambda path: pd.read_csv(path).convert_dtypes().astype(object),
    "strings": lambda path: pd.read_csv(path, dtype=str).set_axis(["same"] * N),
    "loaded": lambda path: load_dataset(path, text=True).X,
}


@pytest.mark.parametrize("text", [(), True])
@pytest.mark.parametrize("form", FRAMES)
def test_a_frame_gives_the_table_of_its_file(path, form, text):
    expected = load_dataset(path, text=text)
    frame = FRAMES[form](path).drop(columns="class", errors="ignore")
    before = frame.copy()
    table, schema = table_of(frame, text)
    assert table.columns == expected.columns
    assert ("note" in table.feature_names) == (text is True)
    assert [column.name for column in schema.columns] == list(frame)
    pd.testing.assert_frame_equal(table.X, expected.X)
    for known in (schema, expected.schema):
        again = table_like(frame.iloc[:, ::-1], known, table.feature_names)
        pd.testing.assert_frame_equal(again.X, expected.X)
        one = table_like(frame.iloc[:1], known, table.feature_names)
        pd.testing.assert_frame_equal(one.X, expected.X.iloc[:1])
    pd.testing.assert_frame_equal(frame, before)


def test_what_a_frame_loses_gets_a_notice_with_no_cure_for_files(path):
    notices = " ".join(table_of(pd.read_csv(path))[0].notices)
    assert all(repr(name) in notices for name in ("ticket_id", "note", "blank"))
    assert "cost" not in notices
    with pytest.raises(ValueError, match="row 3 has 'tbd'") as error:
        table_of(pd.DataFrame({"v": [1, 2, "tbd", 4]}))
    assert "`missing" not in str(error.value)


def test_values_of_other_types():
    frame = pd.DataFrame(
        {
            0: pd.Categorical([3.0, 1.0], categories=[3.0, 1.0, 2.5]),
            1: [Decimal("1.234"), None],
            2: [date(2024, 1, 2), None],
            3: pd.to_datetime(["2024-01-02 01:00+01:00", None]),
        }
    )
    table, _ = table_of(frame)
    assert table.feature_names == ["0", "1", "2", "3"]
    assert table.columns[0].categories == ("3", "1", "2.5")
    assert table.X.iloc[0].tolist() == ["3", 1.234, *[pd.Timestamp("2024-01-02")] * 2]


@pytest.mark.parametrize("form", [np.array, list, sparse.coo_matrix])
def test_columns_without_names_go_by_position(form):
    rows = [[1.5, 0, 2], [0, 4, 5]]
    table, schema = table_of(form(rows))
    assert (table.feature_names, schema.has_names) == (["x0", "x1", "x2"], False)
    for new in (form(rows), pd.DataFrame(rows, columns=list("abc"))):
        assert table_like(new, schema, ["x2", "x0"]).to_frame().to_numpy().tolist() == [
            [2, 1.5],
            [5, 0],
        ]
    assert table.is_sparse == table_like(form(rows), schema, ["x1"]).is_sparse
    assert table.is_sparse == (form is sparse.coo_matrix)
    with pytest.raises(ValueError, match=r"2 features.*expecting 3"):
        table_like(form([[1, 2]]), schema, ["x0"])


def test_a_list_keeps_numbers_beside_words():
    table, _ = table_of([[1.5, "a"], [None, "b"]])
    assert [column.kind for column in table.columns] == ["number", "category"]


def test_columns_that_cannot_be_matched_are_named():
    _, schema = table_of(pd.DataFrame({"a": [1, 2], "b": [3, 4]}))
    with pytest.raises(ValueError, match="lacks 1 column needed for the model: 'b'"):
        table_like(pd.DataFrame({"a": [1]}), schema, ["a", "b"])
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        table_like(pd.DataFrame([[1, 2]], columns=["a", "a"]), schema, ["a"])


def test_text_is_kept_if_named_or_alone(path):
    alone = load_dataset(path, ignore="1-5,8,9")
    assert [(c.name, c.is_free_text) for c in alone.columns] == [("note", True)]
    assert alone.X.note[1] == "it broke 1 times,\nagain"
    named = load_dataset(path, text="city")
    assert [c.name for c in named.columns if c.is_free_text] == ["city"]
    assert "`text`, or fit with `cost='bytes'`" in " ".join(named.notices)
    for read in (load_features, load_test_dataset):
        pd.testing.assert_frame_equal(read(path, named.schema, named.feature_names).X, named.X)


def test_a_column_of_groups(path):
    data = load_dataset(path, groups="city")
    assert "city" not in data.feature_names
    assert data.take(np.arange(8)).groups.tolist() == [0, 1, 3, 2, 0, 1, 4, 2]
    assert load_dataset(path).take(np.arange(8)).groups is None
    with pytest.raises(ValueError, match="one column that is not the target"):
        load_dataset(path, groups="class")


def test_a_loaded_table_suits_a_table_classifier(path):
    data = load_dataset(path)
    model = TableClassifier(ParetoCodeClassifier(n_generations=0, random_state=0))
    predicted = model.fit(data.X, data.y).predict(data.X)
    assert model.schema_.by_name["city"] == data.schema.by_name["city"]
    np.testing.assert_array_equal(model.predict(pd.read_csv(path)), predicted)
    with pytest.warns(UserWarning, match="'hours' is wholly blank"):
        model.predict(data.X.assign(hours=None))
