import numpy as np
import pytest

from paretolearn import load_dataset
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.matching import load_test_dataset

# Rows, features, classes or labels, and labels per row.
SHAPES = {
    "multiclass/chart.arff.gz": (600, 60, 6, None),
    "multiclass/dermatology.arff.gz": (366, 34, 6, None),
    "multiclass/ecoli.arff.gz": (336, 7, 8, None),
    "multiclass/letter.arff.gz": (20000, 16, 26, None),
    "multiclass/libras.arff.gz": (360, 90, 15, None),
    "multiclass/mfeat_fac.arff.gz": (2000, 216, 10, None),
    "multiclass/mfeat_fou.arff.gz": (2000, 76, 10, None),
    "multiclass/mfeat_kar.arff.gz": (2000, 64, 10, None),
    "multiclass/mfeat_mor.arff.gz": (2000, 6, 10, None),
    "multiclass/mfeat_zer.arff.gz": (2000, 47, 10, None),
    "multiclass/plants_margin.arff.gz": (1600, 64, 100, None),
    "multiclass/yeast.arff.gz": (1484, 8, 10, None),
    "multilabel/bibtex.arff.gz": (7395, 1836, 159, 2.402),
    "multilabel/birds.arff.gz": (645, 260, 19, 1.014),
    "multilabel/emotions.arff.gz": (593, 72, 6, 1.868),
    "multilabel/enron.arff.gz": (1702, 1001, 53, 3.378),
    "multilabel/genbase.arff.gz": (662, 1186, 27, 1.252),
    "multilabel/image.arff.gz": (2000, 294, 5, 1.236),
    "multilabel/langlog.arff.gz": (1460, 1004, 75, 1.180),
    "multilabel/scene.arff.gz": (2407, 294, 6, 1.074),
    "multilabel/yeast.arff.gz": (2417, 103, 14, 4.237),
    "formats/Music.arff": (592, 71, 6, 1.870),
    "formats/Music-test.arff": (101, 71, 6, 1.941),
    "formats/emotions-train.arff": (391, 72, 6, 1.813),
    "formats/emotions-test.arff": (202, 72, 6, 1.975),
    "formats/hierarchical-test.arff": (800, 82, 364, 7.130),
    "formats/emotions.mat": (593, 72, 6, 1.868),
    "formats/genbase.mat": (662, 1185, 27, 1.252),
    "formats/contraceptive.dat": (1473, 9, 3, None),
    "formats/yeast_test.txt": (917, 103, 14, 4.252),
    "formats/ecoli.data": (336, 7, 8, None),
}


@pytest.mark.parametrize("name", SHAPES)
def test_public_files_have_their_known_shapes(data_folder, name):
    n_rows, n_features, n_targets, labels_per_row = SHAPES[name]
    data = load_dataset(data_folder / name)
    assert data.X.shape == (n_rows, n_features)
    assert data.is_sparse == any(word in name for word in ("bibtex", "enron", "yeast_test"))
    if labels_per_row is None:
        assert data.y.shape == (n_rows,)
        assert len(np.unique(data.y)) == n_targets
    else:
        assert data.y.shape == (n_rows, n_targets)
        assert data.y.sum() / n_rows == pytest.approx(labels_per_row, abs=1e-3)


def test_targets_that_are_not_labels_are_refused(data_folder):
    with pytest.raises(ValueError, match=r"not labels.*Multi-target"):
        load_dataset(data_folder / "formats/solar_flare.arff")


def test_a_raw_table_equals_its_arff(data_folder):
    raw = load_dataset(data_folder / "formats/ecoli.data")
    arff = load_dataset(data_folder / "multiclass/ecoli.arff.gz")
    np.testing.assert_array_equal(raw.X, arff.X)
    np.testing.assert_array_equal(raw.y, arff.y)
    assert "'column1' looks like an identifier" in " ".join(raw.notices)


def test_a_declared_identifier_stays_in_x_but_is_not_used(data_folder):
    data = load_dataset(data_folder / "multilabel/genbase.arff.gz")
    assert data.columns[0].kind == "identifier"
    assert Encoder().fit(data).columns_ == data.feature_names[1:]


def test_a_test_file_may_have_its_labels_elsewhere(data_folder):
    train = load_dataset(data_folder / "formats/Music.arff")
    test = load_test_dataset(data_folder / "formats/Music-test.arff", train.schema)
    alone = load_dataset(data_folder / "formats/Music-test.arff")
    np.testing.assert_array_equal(test.X, alone.X)
    np.testing.assert_array_equal(test.y, alone.y)
