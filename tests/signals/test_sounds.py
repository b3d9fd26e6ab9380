"""Convolutions in a whole fit: where they compete, and what their points can do."""

import pickle

import numpy as np
import pytest

from paretolearn import (
    CompactClassifier,
    CompactRegressor,
    WindowClassifier,
    WindowRegressor,
    load_model,
    save_model,
)
from paretolearn.compact.families import convolution
from paretolearn.program.ops.network import Network
from tests.signals.samples import tones
from tests.signals.sounds import RATE, clips

pytestmark = pytest.mark.filterwarnings("ignore::paretolearn.evaluation.drift.DriftWarning")

LIMITS = {"device": "cortex-m0", "max_bytes": 3800, "max_ram": 4096, "max_cycles": 600_000}


def search(kind=CompactClassifier, **settings):
    return kind(**{"families": ["convolution"], "cv": 2, "random_state": 0} | settings)


def are_convolutional(model):
    return [isinstance(program.readers[0], Network) for program in model.search_.models_]


@pytest.fixture
def trainings(monkeypatch):
    """The steps of each training so far. Each is cut short, for the tests that only count."""
    steps, train = [], convolution.train

    def briefly(architecture, start, batches, examples, schedule, rng):
        steps.append(schedule.n_steps)
        return train(architecture, start, batches, examples, type(schedule)(4), rng)

    monkeypatch.setattr(convolution, "train", briefly)
    return steps


@pytest.fixture(scope="module")
def model():
    within = search(**LIMITS, families=["tree", "convolution"])
    return WindowClassifier(within, sample_rate=RATE).fit(*clips(20))


def test_convolutions_win_on_sound_within_the_limits(model):
    assert are_convolutional(model)[model.point_index_]
    assert not all(are_convolutional(model))
    assert model.flash_bytes_ <= LIMITS["max_bytes"]
    assert model.cycles_ <= LIMITS["max_cycles"]
    assert model.score(*clips(30, seed=1)) > 0.9
    assert "mel bands of 256 samples" in model.search_.descriptions_[model.point_index_]


@pytest.mark.parametrize("gain", [1 / 4, 1 / 10, 1.9])
def test_the_gain_hardly_changes_an_answer(model, gain):
    X, _ = clips(30, seed=2)
    assert np.mean(model.predict(np.rint(gain * X)) == model.predict(X)) > 0.95


def test_silence_and_clipping_do_no_harm(model):
    X, y = clips(10, seed=3)
    assert np.isfinite(model.predict_proba(0 * X)).all()
    assert model.score(np.clip(X, -1500, 1500), y) > 0.8


def test_a_point_is_picked_explained_and_stored(model, tmp_path):
    X, picked = clips(3, seed=4)[0], model.pick(index=model.point_index_)
    assert picked.explain().loc["column"].index.str.contains("of filter").all()
    top = np.sort(np.log(picked.predict_proba(X)))
    assert np.allclose(picked.explain(X).sum(axis=1), top[:, -1] - top[:, -2], atol=0.01)
    for each in model, picked:
        save_model(each, tmp_path / "model.skops")
        for copy in load_model(tmp_path / "model.skops"), pickle.loads(pickle.dumps(each)):
            assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))


def test_a_checkpoint_spares_all_training_and_changes_nothing(tmp_path, trainings):
    X, y = clips(6)
    plain = WindowClassifier(search()).fit(X, y)
    for is_resumed in False, True:
        trainings.clear()
        stored = WindowClassifier(search(checkpoint_dir=tmp_path)).fit(X, y)
        assert np.array_equal(stored.predict_proba(X), plain.predict_proba(X))
        assert bool(trainings) != is_resumed


def test_with_no_time_one_brief_trial_is_the_model(trainings):
    model = WindowClassifier(search(max_time=1e-3)).fit(*clips(6))
    assert (model.stop_reason_, are_convolutional(model)) == ("max_time", [True])
    assert len(trainings) == 1


@pytest.mark.parametrize(("n_windows", "n_trials"), [(90, 0), (1020, 1)])
def test_where_features_do_better_convolutions_cost_at_most_a_trial(n_windows, n_trials, trainings):
    X, y = tones(n_windows, length=48)
    y[::5] = "hum"  # or features would be too good for even a trial
    model = WindowClassifier(search(max_bytes=1500, families=["tree", "convolution"])).fit(X, y)
    assert not any(are_convolutional(model))
    assert len(trainings) == n_trials


def test_raw_channels_predict_a_number():
    rng = np.random.default_rng(0)
    y, X = rng.uniform(1, 5, 160), rng.normal(0, 0.1, (160, 2, 24))
    X[np.arange(160), 1, rng.integers(6, 18, 160)] += y
    model = WindowRegressor(search(CompactRegressor, max_bytes=700)).fit(X[:100], y[:100])
    assert "2 raw channels" in model.search_.descriptions_[-1]
    assert model.score(X[100:], y[100:]) > 0.7


def test_what_convolutions_cannot_serve_is_refused():
    X, y = tones(length=4)
    with pytest.raises(ValueError, match="Convolutions read windows"):
        search().fit(X[:, 0], y)
    with pytest.raises(ValueError, match="Convolutions read windows"):
        WindowClassifier(search()).fit(X, y)
    with pytest.raises(ValueError, match="No model fits `max_bytes=1000`"):
        WindowClassifier(search(device="cortex-m0", max_bytes=1000)).fit(*clips(4))
