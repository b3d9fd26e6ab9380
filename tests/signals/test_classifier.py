import pickle
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from sklearn import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from paretolearn import WindowClassifier, export_model, load_model, save_model
from tests.signals.samples import KINDS, fitted, quick, tone, tones


def test_it_finds_the_one_channel_that_matters_and_needs_no_other():
    model, (X, y) = fitted(), tones(seed=1)
    assert model.score(X, y) > 0.95
    small = model.pick(tolerance=10)
    assert small.required_channels_ == [1]
    assert small.front_.solutions.tolist() == [[False, True, False]]
    without = X.copy()
    without[:, [0, 2]] = np.nan
    assert (small.predict_proba(without) == small.predict_proba(X)).all()


def test_sizes_include_the_features():
    for index, size in enumerate(fitted().front_.sizes):
        point = fitted().pick(index=index)
        assert point.n_bytes_ == size <= 100
        assert size > point.search_.model_.readers[0].n_bytes >= 8


def test_it_is_stored_whole_and_repeats(tmp_path):
    model, (X, y) = fitted(), tones()
    save_model(model, tmp_path / "model.skops")
    copies = load_model(tmp_path / "model.skops"), pickle.loads(pickle.dumps(model))
    for other in (*copies, clone(model).fit(X, y)):
        assert other.notes_ == model.notes_
        assert (other.pick(index=0).predict_proba(X) == model.pick(index=0).predict_proba(X)).all()


def test_two_processes_and_a_resumed_fit_give_the_same_model(tmp_path):
    X, y = tones()
    for settings in ({"n_jobs": 2, "checkpoint_dir": tmp_path}, {"checkpoint_dir": tmp_path}):
        assert (quick(**settings).fit(X, y).predict_proba(X) == fitted().predict_proba(X)).all()


def test_a_teacher_gets_whole_windows_and_teaches_from_unlabelled_ones():
    spectra = FunctionTransformer(lambda X: np.abs(np.fft.rfft(X[:, 1])) / 1000)
    model = quick(teacher=make_pipeline(spectra, LogisticRegression()))
    model.fit(*tones(18), unlabelled=tones(seed=2)[0])
    assert (model.teacher_.name, model.teacher_.loss) == ("LogisticRegression", 0)
    assert model.score(*tones(seed=1)) > 0.95


def test_it_decides_and_explains_in_its_features_names():
    model, X = fitted(), tones()[0]
    careful = model.decide(costs={"hum": {"buzz": 1e9, "whine": 1e9}})
    assert (careful.predict(X) == "hum").sum() > (model.predict(X) == "hum").sum()
    assert len(careful.expected_)
    names = model.search_.models_[model.point_index_].readers[0].names
    assert set(names) <= set(model.explain(X[:2]).columns)
    assert all("channel" in name for name in model.explain().loc["column"].index)


def test_labels_and_physical_units_work():
    X, y = tones()
    labels = pd.DataFrame({"low": y != "whine", "high": y != "hum"}).astype(int)
    model = quick().fit(X / 1e4 + 9.81, labels)
    assert model.label_names_ == ["low", "high"]
    assert model.score(X / 1e4 + 9.81, labels) > 0.9


def test_overlapping_windows_of_nothing_promise_nothing():
    """Each recording has a level of its own, by which shuffled folds would tell its class."""
    rng = np.random.default_rng(0)
    # With fewer recordings, the best of a front's points can pass this bound by luck.
    samples = rng.normal(size=(60, 3, 36)) + 30 * rng.normal(size=(60, 3, 1))
    X = np.concatenate([samples[:, :, start : start + 24] for start in range(0, 16, 4)])
    model = quick(max_bytes=300).fit(X, np.resize([0, 1], len(X)))
    assert model.front_.objectives[:, 0].min() > 0.35
    assert "overlap" in model.notes_[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X[:, :2], "takes windows of 3 channels x 32 samples, and X has 2 channels"),
        (lambda X: X[:, :, :20], "X has 3 channels x 20 samples"),
        (lambda X: X.swapaxes(1, 2), "Swap the last two axes"),
        (lambda X: X[0], r"one window: pass \[X\]"),
        (lambda X: [X[0], X[1, :, :9]], "must all have one shape"),
        (lambda X: np.where(np.arange(90)[:, None, None] == 7, np.nan, X), "starting at window 7"),
    ],
)
def test_other_windows_than_in_training_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        fitted().predict(change(tones()[0]))


def test_a_wrong_fit_is_refused():
    X, y = tones()
    with pytest.raises(NotFittedError):
        WindowClassifier().predict(X)
    with pytest.raises(ValueError, match="search must be a CompactClassifier"):
        WindowClassifier(LogisticRegression()).fit(X, y)
    with pytest.raises(ValueError, match="A window takes 2 to"):
        WindowClassifier().fit(X[:, :, :1], y)
    X[3, 2, 5] = np.inf
    with pytest.raises(ValueError, match="'channel 2' are missing or infinite in 1 window"):
        WindowClassifier().fit(X, y)


def takes(lengths, seed=0):
    rng, y = np.random.default_rng(seed), np.resize([*KINDS], len(lengths))
    own = zip(y, lengths, strict=True)
    return [(tone(kind, n, rng) + rng.normal(0, 40, (2, n))).round() for kind, n in own], y


def test_recordings_of_any_length_get_an_answer_each(tmp_path):
    model = quick().set_params(window="320ms", sample_rate=100).fit(*takes(range(60, 150, 5)))
    X, y = takes([28, 32, 33, 500, 90, 64], seed=1)
    assert (model.window_, model.sample_rate_) == (32, 100)
    assert model.predict(X).tolist() == y.tolist()
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == y).all()
    assert len(model.explain(X)) == 6
    save_model(model, tmp_path / "model.skops")
    assert load_model(tmp_path / "model.skops").score(X, y) == 1
    with pytest.raises(ValueError, match="Swap the last two axes"):
        model.predict([X[3].T])
    export_model(model, tmp_path / "model.c", check=False)
    assert "#define MODEL_SAMPLE_RATE_HZ 100\n" in (tmp_path / "model.h").read_text()


def test_a_class_for_each_sample_gives_an_answer_for_each():
    parts, kinds = takes([150] * 12)
    X = [np.hstack(parts[first : first + 3]) for first in range(0, 12, 3)]
    y = [kinds[:3].repeat(150).astype(object) for _ in X]
    y[0][:40] = None
    model = quick().set_params(window=32).fit(X, y)
    assert [len(each) for each in model.predict(X)] == [450] * 4
    assert model.predict_proba(X)[0].shape == (450, 3)
    assert model.score(X, y) > 0.9
    assert "40 rows with no target" in " ".join(model.notes_)


def test_every_point_keeps_up_with_its_samples(tmp_path):
    search = {"device": "cortex-m0", "mhz": 1, "max_bytes": 1500, "max_ram": 500}
    model = quick(**search).set_params(sample_rate=6400).fit(*tones(30))
    assert all(model.pick(index=i).cycles_ <= 5000 for i in range(len(model.front_)))
    assert "may take 5,000 cycles" in " ".join(model.notes_)
    export_model(model, tmp_path / "m.zip", check=False)
    with ZipFile(tmp_path / "m.zip") as library:
        (sketch,) = (name for name in library.namelist() if name.endswith(".ino"))
        assert b"1e6 / M_SAMPLE_RATE_HZ" in library.read(sketch)
    with pytest.raises(ValueError, match="To keep up"):
        clone(model).set_params(sample_rate=1e7).fit(*tones(30))


def test_windows_in_the_order_of_keras_are_refused():
    X, y = tones()
    with pytest.raises(ValueError, match="Transpose it"):
        quick().fit(X.swapaxes(1, 2), y)
    with pytest.raises(ValueError, match="Transpose it"):
        quick().set_params(window=16).fit(list(X.swapaxes(1, 2)), y)
