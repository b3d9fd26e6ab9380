import pickle

import numpy as np
import pandas as pd
import pytest

from paretolearn import load_model, save_model
from paretolearn.events.sliding import scores_along
from paretolearn.program.costs import platform_named
from tests.events.samples import RATE, WINDOW, from_takes, quick, stream, takes
from tests.signals.samples import KINDS, tone


def assert_fires_once_for_each(model, samples, classes):
    ends = np.flatnonzero((classes[:-1] != "idle") & (classes[1:] == "idle"))
    events = model.detect(samples)
    assert [*events] == ["sample", "event"]
    assert events["event"].tolist() == classes[ends].tolist()
    assert np.abs(events["sample"] - ends).max() <= WINDOW * 4 // 3


def test_from_takes_it_fires_once_for_each_gesture_and_is_quiet_in_between():
    model = from_takes()
    assert_fires_once_for_each(model, *stream(10, seed=1))
    assert model.detect(stream(0, spacing=2000)[0]).empty
    assert model.detect(np.zeros((2, 3))).empty
    X, y = takes(seed=1)
    assert model.score([np.pad(x, [(0, 0), (30, 3)], "edge") for x in X], y) == 1


def test_the_front_is_in_events_and_in_the_costs_of_the_stream():
    model = from_takes()
    front = model.front_.to_frame()
    assert {"event_error", "missed", "false_alarms_per_hour", "delay_seconds"} < {*front}
    assert (front["cycles_per_second"] == np.ceil(front["cycles"] * RATE / model.hop_)).all()
    costs = [platform_named("cortex-m0").of(program) for program in model.search_.models_]
    assert costs == [*front[["flash_bytes", "cycles", "ram_bytes"]].itertuples(index=False)]
    assert all(program.firing for program in model.search_.models_)
    assert front["flash_bytes"].max() <= 2048


def test_validation_sees_the_scores_that_detect_does():
    programs, samples = from_takes().search_.models_, stream(3)[0]
    for program, (heard,) in zip(programs, scores_along(programs, samples), strict=True):
        ends, features = program.readers[0].slide(samples)
        assert (heard.ends == ends).all()
        assert (heard.scores == program.scores(features)).all()


def test_after_a_gap_the_stream_starts_anew():
    model, first, second = from_takes(), stream(3, seed=1)[0], stream(4, seed=2)[0]
    whole = model.detect(np.hstack([first, np.full((2, 5), np.nan), second]))
    later = model.detect(second).assign(sample=lambda own: own["sample"] + first.shape[1] + 5)
    assert whole.equals(pd.concat([model.detect(first), later], ignore_index=True))
    assert model.detect(pd.DataFrame(first.T)).equals(model.detect(first))
    with pytest.raises(ValueError, match="Transpose"):
        model.detect(first.T)


def test_it_is_stored_whole_with_its_rule(tmp_path):
    model, samples = from_takes(), stream(6, seed=1)[0]
    strict = model.decide(threshold=1 - 1e-9)
    assert len(strict.detect(samples)) < len(model.detect(samples))
    assert strict.flash_bytes_ == model.flash_bytes_
    for each in (model, strict):
        save_model(each, tmp_path / "model.skops")
        for other in (load_model(tmp_path / "model.skops"), pickle.loads(pickle.dumps(each))):
            assert other.detect(samples).equals(each.detect(samples))
            promised = other.decide(false_alarms_per_hour=5000).expected_
            assert promised.loc["false_alarms_per_hour", "high"] <= 5000
    with pytest.raises(ValueError, match=r"at least \d.* hours"):
        model.decide(false_alarms_per_hour=1)


def test_unmarked_events_are_neither_learned_nor_scored_and_a_resumed_fit_is_the_same(tmp_path):
    samples, classes = stream(24)
    classes[classes == "pull"] = "idle"  # one class of event, which has a single score
    classes[:350] = None
    model = quick(checkpoint_dir=tmp_path).fit([samples], [classes])
    curve = model.search_._summaries[model.point_index_].events
    assert (curve.n_events, curve.n_samples) == (9, len(classes) - 350)
    new, truth = stream(10, seed=1)
    assert_fires_once_for_each(model, new, np.where(truth == "pull", "idle", truth))
    again = quick(checkpoint_dir=tmp_path).fit([samples], [classes])
    assert again.front_.to_frame().equals(model.front_.to_frame())
    assert again.detect(new).equals(model.detect(new))


def test_without_a_background_it_gives_each_change_of_state():
    rng, y = np.random.default_rng(0), np.resize([*KINDS], 9)
    X = [(tone(kind, 120, rng) + rng.normal(0, 20, 120)).round()[None] for kind in y]
    model = quick(background=None).fit(X, y)
    changes = model.detect(np.hstack(X)[0]).set_index("sample")["event"]
    assert changes.reindex(range(1080)).ffill()[60::120].tolist() == y.tolist()
    assert (changes != changes.shift()).all()
    assert len(changes) <= 9 + 4
    assert "event_error" not in model.front_.objective_names


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"background": "rest"}, "`background` names 'rest', but the classes are"),
        ({"background": ["idle", "push", "pull"]}, "no event to detect"),
        ({"background": [], "window": None}, "asks for states"),
        ({"scoring": "f1_macro"}, "leave out `scoring`"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(*takes())
