from dataclasses import replace

import pytest

from paretolearn.compact import estimator, fitting
from paretolearn.estimators.event_inputs import EventWindows
from tests.events.samples import quick, stream


def fitted():
    samples, classes = stream(30)
    return quick().fit([samples], [classes])


def test_the_front_states_the_error_of_a_stored_model_that_fires_worse_than_its_folds(monkeypatch):
    def with_the_smallest_model(*given):
        points = checked_front(*given)
        return [replace(point, models=points[0].models) for point in points]

    monkeypatch.setattr(EventWindows, "with_mistakes", lambda _: None)
    errors, checked_front = fitted().front_.objectives[:, 0], fitting.checked_front
    assert errors.min() < 0.1 < 0.2 < errors[0]
    monkeypatch.setattr(fitting, "checked_front", with_the_smallest_model)
    assert fitted().front_.objectives[:, 0].min() > 0.2


def test_training_again_never_replaces_a_model_by_one_that_fires_worse(monkeypatch):
    def with_the_smallest_model(trained, *_):
        given.append(trained)
        return replace(trained, models=trained.models[:1] * len(trained.models))

    given = []
    monkeypatch.setattr(EventWindows, "with_mistakes", lambda windows: windows)
    monkeypatch.setattr(estimator, "trained_further", with_the_smallest_model)
    model, (trained,) = fitted(), given
    assert model.front_.sizes[-1] == trained.front.sizes[-1] > trained.front.sizes[0]
    events = model.pick(tolerance=0).detect(stream(20, seed=1)[0])["event"]
    assert (events == "push").sum() == pytest.approx(10, abs=1)
    assert (events == "pull").sum() == pytest.approx(10, abs=1)
