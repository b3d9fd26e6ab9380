"""What a code search keeps of its seeds, when it stops, and what it has when it is stopped."""

import warnings

import numpy as np
import pytest
from sklearn import clone
from sklearn.model_selection import KFold
from sklearn.svm import SVC

from paretolearn import CodeClassifier, ParetoCodeClassifier
from paretolearn.codes.ternary.finalists import Finalists
from paretolearn.search.loop import Search
from tests.samples import assert_same_result, classes
from tests.search.test_long_runs import Ticks


def searched(**settings):
    small = {"max_learners": 5, "cv": KFold(2), "decoding": "loss", "random_state": 0}
    return ParetoCodeClassifier(**small | settings)


def test_on_noise_the_search_stops_early_and_keeps_its_seeds():
    rng = np.random.default_rng(0)
    X, y = rng.random((120, 5)), np.arange(120) % 5
    default, long = searched().fit(X, y), searched(n_generations=12).fit(X, y)
    assert (default.stop_reason_, default.n_generations_) == ("converged", 3)
    assert (long.stop_reason_, long.n_generations_) == ("n_generations", 12)
    seeds = searched(n_generations=0).fit(X, y)
    assert np.array_equal(long.predict_proba(X), seeds.predict_proba(X))


def test_children_replace_seeds_that_miss_the_point():
    rng, y = np.random.default_rng(0), np.arange(480) % 6
    # The seeds go by the classes' means, which say nothing of rings around one centre.
    angles, radii = rng.uniform(0, 2 * np.pi, 480), 1 + np.array([0, 3, 5, 1, 4, 2])[y]
    X = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.normal(radii, 0.2)[:, None]
    seeds, found = (searched(estimator=SVC(), n_generations=n).fit(X, y) for n in (0, 6))
    assert found.front_.objectives[0, 0] < seeds.front_.objectives[0, 0] - 0.1


@pytest.mark.parametrize("max_time", [2, 12, 20, 30, 45, 70])
def test_a_hurried_front_has_one_vs_all_or_a_warning(max_time, monkeypatch):
    X, y = classes(8, 160, spread=1)
    plain = CodeClassifier()
    one_vs_all = np.mean(
        [(plain.fit(X[a], y[a]).predict(X[b]) != y[b]).mean() for a, b in KFold(2).split(X)]
    )
    Ticks(monkeypatch)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = searched(max_learners=10, n_generations=99, max_time=max_time).fit(X, y)
    warned = any("Time ran out" in str(warning.message) for warning in caught)
    assert warned == (max_time < 15)  # a tick for each column's folds, and one for each learner
    assert warned or model.front_.objectives[:, 0].min() <= one_vs_all + 1e-9


def test_the_seeds_front_is_finished_before_a_timed_search_starts(monkeypatch):
    X, y = classes(6, 120, spread=2)
    seeds, ticks = searched(n_generations=0).fit(X, y), Ticks(monkeypatch)

    def endless(search, state, seed, step=Search.step):
        ticks.now += 10**6
        return step(search, state, seed)

    monkeypatch.setattr(Search, "step", endless)
    model = searched(max_time=1000).fit(X, y)
    assert len(model.front_) > 1
    assert np.array_equal(model.front_.objectives, seeds.front_.objectives)


def test_a_finished_checkpoint_gives_its_front_however_little_time_there_is(tmp_path):
    X, y = classes(4, 60)
    search = searched(n_generations=1, checkpoint_dir=tmp_path)
    assert_same_result(clone(search).fit(X, y), search.set_params(max_time=1e-6).fit(X, y), X)


@pytest.mark.parametrize("cv", [2, KFold(2)])
def test_ample_time_and_one_ctrl_c_while_finishing_change_nothing(cv, monkeypatch):
    X, y = classes(4, 60)
    search = searched(cv=cv, n_generations=1, max_learners=4)
    unbroken = clone(search).fit(X, y)
    assert_same_result(clone(search).set_params(max_time=1e6).fit(X, y), unbroken, X)

    def interrupted_once(points, emptied=Finalists.emptied):
        monkeypatch.setattr(Finalists, "emptied", emptied)
        raise KeyboardInterrupt

    monkeypatch.setattr(Finalists, "emptied", interrupted_once)
    with pytest.warns(UserWarning, match="interrupted"):
        assert_same_result(search.fit(X, y), unbroken, X)
