import numpy as np
import pandas as pd
import pytest

from paretolearn import load_dataset
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.matching import load_features, load_test_dataset

TRAIN = """zone,paid,day,size,class
01,TRUE,31/01/2024,1.5,a
02,FALSE,01/02/2024,2.5,b
10,TRUE,02/02/2024,tbd,a
"""
DAY = 19754, 3, 2  # 1 February 2024, with its weekday and month


@pytest.fixture
def write(tmp_path):
    def write(text, name="new.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def encoded(train, path):
    X = Encoder(None).fit(train).transform(load_features(path, train.schema))
    return (X.toarray() if train.is_sparse else X).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "zone,paid,day,size\n02,TRUE,01/02/2024,\n",
        "New rows\nclass;size;extra;day;paid;zone\n;tbd;?!;2024-02-01;true;2\n",
        "ZONE,Paid,Day,size\n02,TRUE,01/02/2024,2\n",
        "02,TRUE,01/02/2024,2\n",
        "02,TRUE,01/02/2024,,b\n",
    ],
)
def test_one_row_is_read_as_the_training_file_was(write, text):
    train = load_dataset(write(TRAIN, "train.csv"), missing="tbd")
    assert encoded(train, write(text)) == [[0, 1, 0, 1, *DAY, 2]]


def test_a_workbook_matches_a_model_from_csv(write, tmp_path):
    train = load_dataset(write(TRAIN, "train.csv"), missing="tbd")
    new = {
        "size": [4, None],
        "zone": [2, 77],
        "paid": [True, False],
        "day": pd.Timestamp("2024-02-01"),
    }
    pd.DataFrame(new).to_excel(tmp_path / "new.xlsx", index=False)
    assert encoded(train, tmp_path / "new.xlsx") == [[0, 1, 0, 1, *DAY, 4], [0, 0, 0, 0, *DAY, 2]]
    assert "'77'" in load_features(tmp_path / "new.xlsx", train.schema).notices[0]


def test_only_the_needed_columns_are_read(write):
    schema = load_dataset(write(TRAIN, "train.csv"), missing="tbd").schema
    path = write("size,day\n3,soon\n")
    assert load_features(path, schema, ["size"]).X.to_dict("list") == {"size": [3]}
    with pytest.raises(ValueError, match="lacks 2 columns needed for the model: 'zone', 'paid'"):
        load_features(path, schema)
    with pytest.raises(ValueError, match="dates in the training file, but line 2 has 'soon'"):
        load_features(path, schema, ["day"])


@pytest.mark.parametrize(
    "text", ["Q 7 red a\n", "Q 7 red\n", "7 red\n", "column2,column3\n7,red\n"]
)
def test_files_without_a_header(write, text):
    rows = "".join(f"P{n} {n % 3} {['red', 'blue'][n % 2]} {'ab'[n % 2]}\n" for n in range(12))
    assert encoded(load_dataset(write(rows, "train.data")), write(text, "new.data")) == [[7, 1]]


def test_a_headerless_file_of_another_width_is_refused(write):
    schema = load_dataset(write("1,2,3,a\n1,5,6,b\n4,5,6,a\n", "train.csv")).schema
    with pytest.raises(ValueError, match="2 columns without names, and the training file had 4"):
        load_features(write("1,2\n"), schema)


@pytest.mark.parametrize("text", ["1 2:5\n", "2:5\n", "1,2 2:5 9:1\n", "0,5,0\n"])
def test_libsvm_rows_may_lack_the_target_or_later_features(write, text):
    train = load_dataset(write("1,2 1:1 3:1\n2 2:1\n", "train.txt"))
    assert encoded(train, write(text, "new.txt")) == [[0, 5, 0]]


def test_sparse_files_may_declare_categories_in_another_order(write):
    text = "@relation r\n@attribute c {%s}\n@attribute class {p,q}\n@data\n{}\n{0 b}\n{0 %s}\n"
    train = load_dataset(write(text % ("a,b,c", "c"), "train.arff"))
    assert encoded(train, write(text % ("c,b,a", "a"), "new.arff")) == [[0, 1], [1, 0], [0, 0]]


def test_tags_are_aligned_with_the_training_file(write):
    schema = load_dataset(write("v,tags\n1,a;b\n2,c\n", "train.csv")).schema
    test = load_test_dataset(write("tags,v\nc|z,1\nb,2\n"), schema)
    assert (test.target_names, test.y.tolist()) == (["a", "b", "c"], [[0, 0, 1], [0, 1, 0]])
    assert "'z'" in test.notices[0]


def test_labels_are_aligned_with_the_training_file(write):
    schema = load_dataset(write("v,p,q\n1,0,1\n2,1,0\n", "train.csv"), "p,q").schema
    assert load_test_dataset(write("q,v,p\nyes,1,no\n"), schema).y.tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="needed for the target: 'q'"):
        load_test_dataset(write("v,p\n1,0\n"), schema)


def test_classes_are_aligned_with_the_training_file(write):
    schema = load_dataset(write("v,class\n1,01\n2,b\n", "train.csv")).schema
    test = load_test_dataset(write("v,class\n1,1\n2,\n3,7\n"), schema)
    assert test.y.tolist() == ["01", "7"]
    np.testing.assert_array_equal(test.X.v, [1, 3])
    assert "no class '7'" in test.notices[0]
