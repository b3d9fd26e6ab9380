"""Whole fits on classes that only a shape in time tells apart, and on vectors that turn."""

import json
import warnings

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from paretolearn import load_model, save_model
from paretolearn.explanation.filters import drawn_filters, filters_of
from paretolearn.window_features.vectors import vectors_among
from tests.signals.samples import motifs, quick, tones


@pytest.fixture(scope="module")
def of_motifs():
    return quick(max_bytes=60).fit(*motifs(40, 0))


def test_filters_find_a_shape_wherever_it_lies(of_motifs):
    assert filters_of(of_motifs.search_.model_)
    assert of_motifs.score(*motifs(200, 1)) > 0.85


def test_explain_draws_each_filter_and_where_it_looks(of_motifs):
    program = of_motifs.search_.model_
    drawn = of_motifs.explain().loc["filter"]
    assert [*drawn.index] == [*filters_of(program)]
    for name, feature in filters_of(program).items():
        shape, where = drawn_filters(program).loc[name]
        assert tuple(np.flatnonzero([tap == "█" for tap in shape])) == feature.doubled
        assert (where[0] == "━") == (feature.start - feature.reach < 40 / 16)
        assert drawn.loc[name, "shape"] == shape


def swings(n_windows, seed):
    """Along the first axis, either quickly or slowly. The slow ones are larger, too."""
    rng, y = np.random.default_rng(seed), np.resize([0, 1], n_windows)
    X = rng.normal(0, 0.05, (n_windows, 3, 24))
    phases = np.outer(np.where(y, 0.3, 1.1), np.arange(24)) + rng.uniform(0, 7, (n_windows, 1))
    X[:, 0] += (1 + y[:, None]) * np.sin(phases)
    return X, y


def test_a_declared_vector_may_turn_and_is_stored(tmp_path):
    model = quick(max_bytes=60).set_params(vectors=[(0, 1, 2)]).fit(*swings(40, 0))
    save_model(model, tmp_path / "model.skops")
    X, y = swings(100, 1)
    X = Rotation.from_euler("z", 90, degrees=True).as_matrix() @ X
    with warnings.catch_warnings(action="error"):  # a turn is no drift
        assert model.score(X, y) > 0.95
    stored = load_model(tmp_path / "model.skops")
    assert stored.vectors == [(0, 1, 2)]
    np.testing.assert_array_equal(stored.predict(X), model.predict(X))


def test_vectors_are_given_by_position_or_by_name():
    assert vectors_among([("c", "a", "b"), np.array([3, 4, 5])], "abcdef") == ((2, 0, 1), (3, 4, 5))
    assert vectors_among((0, 1, 2), "abc") == ((0, 1, 2),)
    assert vectors_among([], "abc") == vectors_among(None, "abc") == ()


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        ([(0, 1)], "triples of channels"),
        ("abc", "triples of channels"),
        (True, "triples of channels"),
        ([(0, 1, 3)], "names 3, which is no channel"),
        ([("x", "y", "z")], "names 'x', which is no channel"),
        ([(0, 1, 1)], "twice"),
    ],
)
def test_a_wrong_vector_is_refused(vectors, message):
    with pytest.raises(ValueError, match=message):
        quick().set_params(vectors=vectors).fit(*tones(12))


def test_a_checkpoint_of_format_3_starts_its_work_anew(tmp_path, of_motifs):
    """It knew the windows by their features, and its students read other inputs."""
    model = quick(max_bytes=60, checkpoint_dir=tmp_path, max_time=1e-3).fit(*motifs(40, 0))
    header = json.loads((tmp_path / "checkpoint.json").read_text())
    header["format_version"], header["identity"]["data (cells)"] = 3, "of other features"
    (tmp_path / "checkpoint.json").write_text(json.dumps(header))
    (tmp_path / "work-students-000099.skops").write_bytes(b"stale")
    model.set_params(search__max_time=None).fit(*motifs(40, 0))
    np.testing.assert_array_equal(model.front_.objectives, of_motifs.front_.objectives)
