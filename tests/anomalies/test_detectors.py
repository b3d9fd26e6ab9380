"""What detectors promise: their thresholds, what they learn from, and what every fit keeps."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from paretolearn import (
    CompactClassifier,
    CompactDetector,
    TableDetector,
    WindowDetector,
    load_model,
    save_model,
)
from paretolearn.compact.detectors import search as detector_search
from paretolearn.compact.detectors.thresholds import Thresholds
from paretolearn.tasks import Anomaly
from paretolearn.tasks.predictions import Predictions


def quick(max_bytes=200, **settings):
    return CompactDetector(max_bytes, **{"random_state": 0, "cv": 3} | settings)


def ring(n, seed, radius=1.0):
    """No one Gaussian describes it."""
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi, n)
    places = radius * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    return (places + rng.normal(0, 0.05, (n, 3))) * [1, 500, 1e-3] + [0, 4000, 7]


X, NEW, INSIDE = ring(1000, 0), ring(5000, 1), ring(300, 2, radius=0.6)


def auc(model, normal=NEW, strange=INSIDE):
    scores = -np.append(model.score_samples(normal), model.score_samples(strange))
    return roc_auc_score(np.arange(len(scores)) >= len(normal), scores)


def alarms(model, rows):
    return np.mean(model.predict(rows) < 0)


@pytest.fixture(scope="module")
def fitted():
    return quick().fit(X)


@parametrize_with_checks(
    [CompactDetector(cv=2, max_bytes=250), TableDetector(CompactDetector(250, cv=2))],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "Copies fall into different folds."
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(detector_search, "_MOST_PROTOTYPES", 3)
    seeded = estimator if isinstance(estimator, CompactDetector) else estimator.search
    seeded.random_state = 0
    check(estimator)


def test_the_loss_orders_the_points_as_real_anomalies_do(fitted):
    aucs = [auc(fitted.pick(index=point)) for point in range(len(fitted.front_))]
    assert spearmanr(fitted.front_.objectives[:, 0], aucs)[0] < -0.8
    assert aucs[0] < 0.5 < 0.97 < aucs[-1]
    assert [program.n_bytes for program in fitted.models_] == fitted.front_.sizes.tolist()
    assert fitted.front_.sizes.max() <= 200


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.3])
def test_the_threshold_keeps_its_rate_and_wastes_little_of_it(fitted, rate):
    decided = fitted.decide(false_alarm_rate=rate)
    expected, _, high = decided.expected_.loc["false_alarm_rate"]
    assert expected <= rate
    assert rate / 4 < alarms(decided, NEW) <= high
    assert np.array_equal(decided.score_samples(NEW), fitted.score_samples(NEW))
    assert np.array_equal(decided.predict(NEW) < 0, decided.decision_function(NEW) < 0)
    assert (clone(decided).false_alarm_rate, fitted.false_alarm_rate) == (rate, 0.01)


@given(st.integers(1, 3000), st.floats(0, 0.99))
def test_a_new_score_exceeds_the_threshold_with_at_most_the_rate(n, rate):
    scores = np.arange(n, dtype=float)
    thresholds = Thresholds.of(scores, scores - 1, np.zeros(0), 0)
    n_above = (scores > thresholds.values[thresholds.position_for(rate)]).sum()
    if thresholds.notices(rate, "row"):
        assert (n_above, rate < 1 / (n + 1)) == (0, True)
    else:
        assert 0.9 * rate - 2 / n <= (n_above + 1) / (n + 1) <= rate + 1e-9


def test_too_few_rows_give_the_strictest_threshold_and_say_so():
    model = quick().fit(X[:30])
    assert any("too few" in note and "1 new normal row in 31" in note for note in model.notes_)
    with pytest.warns(UserWarning, match="too few for a false alarm rate of 0%"):
        assert model.decide(false_alarm_rate=0).offset_ == model.offset_
    assert alarms(model, X[:30]) == 0


@pytest.mark.parametrize("rule", [{}, {"false_alarm_rate": 1}, {"false_alarms_per_hour": 2}])
def test_a_wrong_rule_is_refused(fitted, rule):
    with pytest.raises(ValueError, match="false_alarm_rate"):
        fitted.decide(**rule)


def test_the_threshold_suits_a_new_group():
    def rows(n_groups, seed):
        rng = np.random.default_rng(seed)
        return rng.normal(size=(n_groups, 4)).repeat(25, 0) + rng.normal(0, 0.1, (25 * n_groups, 4))

    order = np.random.default_rng(0).permutation(1000)
    own, new, search = rows(40, 0)[order], rows(200, 1), quick(400, false_alarm_rate=0.1)
    assert alarms(clone(search).fit(own, groups=order // 25), new) < 0.2
    assert alarms(search.fit(own), new) > 0.5


@pytest.mark.parametrize("marks", [(1, -1), (False, True)])
def test_labelled_anomalies_score_the_points_and_are_not_learned(fitted, marks):
    model = quick().fit(np.vstack([X, INSIDE]), np.repeat(marks, [len(X), len(INSIDE)]))
    largest = model.pick(index=-1)
    assert model.models_[0].to_dict() == fitted.models_[0].to_dict()
    assert auc(largest) > 0.97
    assert model.front_.loss == "1 - roc_auc"
    assert 1 - largest.front_.objectives[0, 0] == pytest.approx(auc(largest), abs=0.01)
    assert largest.expected_.loc["recall", "expected"] == alarms(largest, INSIDE)


@pytest.mark.parametrize("spread", [0.01, 1e6])
def test_a_few_unmarked_anomalies_do_little_harm(fitted, spread):
    def wild(n, seed):
        return X[:n] + (8 + spread * np.random.default_rng(seed).random((n, 3))) * X.std(axis=0)

    model = quick().fit(np.random.default_rng(0).permutation(np.vstack([X, wild(20, 0)])))
    assert any("Took 20 of the 1,020 rows" in note for note in model.notes_)
    assert alarms(model, wild(200, 1)) == 1
    assert auc(model) > auc(fitted) - 0.02
    assert alarms(model, ring(300, 3, radius=1.8)) > 0.9
    assert alarms(model, NEW) < 0.02


def test_a_sensor_that_stops_following_the_others_is_found_within_its_usual_range():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1800, 1)) + rng.normal(0, 0.05, (1800, 4))
    model = quick(250).fit(rows[:1500])
    assert alarms(model, rows[1500:] + np.array([0, 1.2, 0, 0])) > 0.9


def test_a_rare_flag_in_one_stretch_of_the_rows_does_not_deafen_it():
    def flagged(rows, n=0):
        return np.column_stack([rows, np.arange(len(rows)) < n])

    models = [quick(250, random_state=seed).fit(flagged(X, 15)) for seed in range(3)]
    assert np.mean([alarms(model, flagged(ring(300, 3, radius=2))) for model in models]) > 0.9


def test_the_shares_of_a_row_add_up_to_its_score(fitted):
    rows = NEW[:3] + np.array([[9, 0, 0], [0, 9e3, 0], [0, 0, 1e-3]])
    shares = fitted.explain(rows)
    assert shares.sum(axis=1).to_numpy() == pytest.approx(-fitted.score_samples(rows))
    assert shares.idxmax(axis=1).tolist() == ["x0", "x1", "x2"]
    assert fitted.explain().loc["column", "importance"].sum() == pytest.approx(1)


def test_a_row_on_a_rare_prototype_is_explained_by_the_column_that_makes_it_rare():
    rows = np.random.default_rng(0).normal(size=(1000, 3))
    rows[:, 1] = np.exp(1.5 * rows[:, 1])
    tail = np.column_stack([np.zeros(5), np.sort(rows[:, 1])[-40::5][:5], np.zeros(5)])
    assert set(quick().fit(rows).pick(index=-1).explain(tail).idxmax(axis=1)) == {"x1"}


def test_workers_a_stop_and_resuming_change_nothing(fitted, tmp_path):
    stopped = quick(max_time=1e-9, checkpoint_dir=tmp_path).fit(X)
    assert (stopped.stop_reason_, len(stopped.front_)) == ("max_time", 1)
    with joblib.parallel_config("threading"):
        resumed = quick(checkpoint_dir=tmp_path, n_jobs=2).fit(X)
    from_checkpoint = quick(max_time=1e-9, checkpoint_dir=tmp_path).fit(X)
    for model in (resumed, from_checkpoint):
        assert np.array_equal(model.front_.objectives, fitted.front_.objectives)
        assert np.array_equal(model.decision_function(NEW), fitted.decision_function(NEW))


def test_the_users_splits_may_hold_labelled_anomalies():
    rows, y = np.vstack([X[:200], INSIDE[:100]]), np.repeat([0, 1], [200, 100])
    model = quick(60, cv=KFold(3)).fit(rows, y)
    assert model._summaries[0].by_row.n_normal == 200


def test_what_cannot_be_learned_is_refused_with_its_cause():
    with pytest.raises(ValueError, match="reads all of its input"):
        quick(10).fit(X)
    with pytest.raises(ValueError, match="learns from normal rows"):
        quick().fit(X[:9], [0] + [1] * 8)
    with pytest.raises(ValueError, match=r"one class.*TableDetector"):
        CompactClassifier().fit(X, np.zeros(len(X), int))


def test_open_ended_categories_and_dates_raise_no_alarms():
    def visits(seed):
        rng = np.random.default_rng(seed)
        days = pd.Timestamp("2020") + pd.to_timedelta(400 * seed + np.arange(400), "D")
        towns = [f"town {n}" for n in rng.zipf(1.6, 400)]
        return pd.DataFrame({"day": days, "town": towns, "amount": rng.normal(size=400)})

    model = TableDetector(quick(None, cv=2), false_alarm_rate=0.02).fit(visits(0))
    assert model.required_columns_ == ["town", "amount"]
    with pytest.warns(UserWarning, match="town"):
        assert alarms(model, visits(1)) < 0.06


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), max_size=30))
def test_the_held_out_measures_are_scikit_learns(rows):
    y, scores = np.array([(0, 2), (1, 3), *rows], int).T
    found = Anomaly().usual_measures(y, Predictions((scores > 2).astype(int), margins=scores))
    assert 1 - found["1 - roc_auc"] == pytest.approx(roc_auc_score(y, scores))
    assert found["false_alarms"] == pytest.approx(np.mean(scores[y == 0] > 2))
    assert found["missed_anomalies"] == pytest.approx(np.mean(scores[y == 1] <= 2))


def hums(n, seed, length=64):
    """Two speeds of a machine, with a third channel that never moves."""
    rng, times = np.random.default_rng(seed), np.arange(length)
    speeds, phases = rng.choice([0.06, 0.11], (n, 1, 1)), rng.random((n, 3, 1))
    windows = np.sin(2 * np.pi * (speeds * times + phases)) + rng.normal(0, 0.1, (n, 3, length))
    return windows * [[1], [40], [0]] + [[0], [500], [5]]


@pytest.fixture(scope="module")
def on_recordings():
    model = WindowDetector(quick(600), false_alarm_rate=0.05, window=64, sample_rate=64)
    return model.fit([*hums(60, 0, 192)])


@pytest.mark.parametrize("channel", [0, 1, 2])
@pytest.mark.parametrize("frequency", [0, 0.02, 0.2, 0.33, 0.47])
def test_a_fault_in_any_channel_and_band_shows(on_recordings, channel, frequency):
    faulty = hums(40, 1)
    faulty[:, channel] += [0.8, 32, 0.3][channel] * np.cos(2 * np.pi * frequency * np.arange(64))
    assert alarms(on_recordings, faulty) > 0.9
    assert f"channel {channel}" in on_recordings.explain(faulty).mean().idxmax()


def test_a_recording_raises_an_alarm_if_any_window_does_and_the_rate_counts_those(on_recordings):
    new = hums(200, 2, 192)
    assert on_recordings._compact._summaries[0].by_recording.n_normal == 60
    assert alarms(on_recordings, [*new]) < 0.15
    new[:, 0, 170:] = 3
    assert alarms(on_recordings, [*new]) == 1
    expected = on_recordings.decide(false_alarms_per_hour=720).expected_["expected"]
    assert expected["false_alarms_per_hour"] == pytest.approx(720, rel=0.05)
    assert expected["false_alarm_rate"] == pytest.approx(0.1, rel=0.05)  # of 7,200 windows


def test_a_few_long_recordings_are_each_learned():
    states = [scale * hums(1, 0, 2000)[0, :1] for scale in (1, 10, 100)]
    model = WindowDetector(quick(150), window=32).fit(states)
    assert any("split by time" in note for note in model.notes_)
    between = 3 * states[0][None, :, :32]
    assert model.predict(np.vstack([between, states[2][None, :, :32]])).tolist() == [-1, 1]


def test_every_detector_is_stored_and_pickled_whole(fitted, on_recordings, tmp_path):
    on_table = TableDetector(quick(60)).fit(pd.DataFrame(X).assign(kind="pump"))
    table = pd.DataFrame(NEW).assign(kind="pump")
    for model, rows in [(fitted, NEW), (on_table, table), (on_recordings, hums(9, 3))]:
        for own in (model, model.decide(false_alarm_rate=0.2)):
            save_model(own, tmp_path / "model.skops")
            for back in (load_model(tmp_path / "model.skops"), pickle.loads(pickle.dumps(own))):
                assert np.array_equal(back.decision_function(rows), own.decision_function(rows))
                assert back.expected_.equals(own.expected_)
                assert back.decide(false_alarm_rate=0.2).offset_ >= own.offset_
                assert len(back.drift(rows)) >= 3
