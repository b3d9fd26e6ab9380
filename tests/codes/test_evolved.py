import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import RidgeClassifier
from sklearn.svm import SVC

from paretolearn import DerringerSuich, EvolvedCodeClassifier, Harrington
from paretolearn.codes.learners import training
from paretolearn.codes.matrices import is_valid, repair_bits, shortest_length, signs
from paretolearn.pareto.front import non_dominated
from tests.references import plain_objectives
from tests.samples import classes

ALGORITHMS = ["ibea-df", "ibea", "chc", "nsga2"]


def evolved(learner=None, **settings):
    small = {"code_length": 6, "population_size": 10, "n_generations": 4, "random_state": 0}
    return EvolvedCodeClassifier(learner, **small | settings)


@pytest.mark.parametrize("decoding", ["hamming", "euclidean"])
@pytest.mark.parametrize(
    ("learner", "gram_bytes"), [(SVC(tol=1e-9), 1e9), (SVC(tol=1e-9), 0), (RidgeClassifier(), 0)]
)
def test_the_front_equals_a_fresh_fit_of_every_column(learner, gram_bytes, decoding, monkeypatch):
    monkeypatch.setattr(training, "MAX_GRAM_BYTES", gram_bytes)
    X, y = classes(spread=5)
    model = evolved(learner, decoding=decoding).fit(X, y)
    for index, code in enumerate(model.front_.solutions):
        objectives = model.front_.objectives[index]
        assert objectives == pytest.approx(plain_objectives(learner, code, X, y, decoding))
        assert 1 - model.pick(index=index).score(X, y) == pytest.approx(objectives[0])


@pytest.mark.parametrize("algorithm", ["ibea-df", "ibea", "nsga2"])
def test_finds_the_true_front_of_a_small_case(algorithm):
    X, y = classes(4, spread=6)
    columns = [(1, *rest) for rest in itertools.product([1, -1], repeat=3) if -1 in rest]
    codes = (np.array(chosen).T for chosen in itertools.combinations_with_replacement(columns, 3))
    every = np.round(
        [plain_objectives(RidgeClassifier(), c, X, y) for c in codes if is_valid(c)], 9
    )
    model = evolved(RidgeClassifier(), algorithm=algorithm, code_length=3, population_size=100)
    found = model.fit(X, y).front_.objectives.round(9)
    assert sorted(found.tolist()) == sorted(every[non_dominated(every)].tolist())


def test_each_column_is_fitted_once(monkeypatch):
    fitted, fit = [], RidgeClassifier.fit
    monkeypatch.setattr(RidgeClassifier, "fit", lambda s, X, y: fitted.append(y) or fit(s, X, y))
    model = evolved(RidgeClassifier(), code_length=20).fit(*classes(5))
    assert len(fitted) == model.n_learners_fitted_ == 2**4 - 1
    assert len(model.estimators_) == 20


def test_selects_the_least_error_and_then_the_widest_separation():
    model = evolved(n_generations=10).fit(*classes(6, spread=5))
    error, _, similarity = model.front_.objectives.T
    assert error[model.point_index_] == error.min()
    assert similarity[model.point_index_] == similarity[error == error.min()].min()
    shift = model.front_.objectives - model.shifted_objectives_
    assert shift == pytest.approx(np.tile([0, 0, shift[0, 2]], (len(shift), 1)))
    assert 0 < shift[0, 2] <= similarity.min()


@pytest.mark.parametrize("curve", [Harrington((0.1, 0.99), (0.2, 0.01)), DerringerSuich(0, 0.3, 4)])
def test_a_preference_steers_the_search(curve):
    X, y = classes(6, spread=5)
    steered = evolved(preference={"error": curve}).fit(X, y)
    assert steered.history_ != evolved(algorithm="ibea").fit(X, y).history_


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("n_classes", [2, 3, 8])
def test_the_shortest_codes_stay_valid_with_a_class_of_one_row(algorithm, n_classes):
    X, y = classes(n_classes - 1, 40)
    y[0] = n_classes - 1
    model = evolved(algorithm=algorithm, code_length=shortest_length(n_classes)).fit(X, y)
    assert all(map(is_valid, model.front_.solutions))


@given(seed=st.integers(0, 10**6), n_classes=st.integers(2, 17), spare=st.integers(0, 2))
def test_repair_makes_any_code_valid_and_leaves_a_valid_one(seed, n_classes, spare):
    rng = np.random.default_rng(seed)
    bits = rng.random((1, n_classes, shortest_length(n_classes) + spare)) < rng.random()
    repaired = repair_bits(bits, rng)
    assert is_valid(signs(repaired[0]))
    assert np.array_equal(repair_bits(repaired.copy(), rng), repaired)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"code_length": 2}, "too short for 5 classes"),
        ({"algorithm": "spea2"}, "algorithm must be one of"),
        ({"preference": {"Lacc": abs}}, "must be one of 'error'"),
        ({"preference": {"error": 0.5}}, "objectives to curves"),
        ({"algorithm": "chc", "preference": {"error": abs}}, "needs algorithm='ibea-df'"),
    ],
)
def test_bad_settings(setting, message):
    with pytest.raises(ValueError, match=message):
        evolved(**setting).fit(*classes())


@pytest.mark.parametrize(("most", "is_shortened"), [(3, True), (11, False)])
def test_no_code_has_more_learners_than_the_limit(most, is_shortened):
    y = np.arange(60) % 6
    X = np.random.default_rng(0).normal(size=(60, 6)) + 3 * np.eye(6)[y]
    settings = {"code_length": 12, "population_size": 8, "n_generations": 2, "random_state": 0}
    model = EvolvedCodeClassifier(max_learners=most, **settings).fit(X, y)
    assert len({*map(id, model.estimators_)}) <= model.front_.sizes.max() <= most
    assert bool(model.notes_) == is_shortened
    assert model.score(X, y) > 0.8
