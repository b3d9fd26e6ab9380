"""Fits and predictions survive `numpy.seterr(all="raise")`, which some libraries set on import."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import paretolearn as pl
from paretolearn.runtime.workers import Workers

BRIEF = {"n_generations": 1, "random_state": 0}
MODELS = [
    pl.CodeClassifier(),
    pl.CompactClassifier(64, **BRIEF),
    pl.EvolvedCodeClassifier(code_length=3, population_size=4, **BRIEF),
    pl.MLkNN(),
    pl.ParetoCodeClassifier(**BRIEF),
    pl.ParetoSelector(LogisticRegression(), **BRIEF),
    pl.SparSelector(**BRIEF),
    pl.TableClassifier(LogisticRegression()),
    pl.WrapperSelector(population_size=4, **BRIEF),
]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_an_estimator_survives_and_leaves_the_setting(model):
    y = np.arange(45) % 3
    X = np.random.default_rng(0).normal(size=(45, 3)) * [1, 1, 1e-200] + 9 * np.outer(y, [1, 0, 0])
    with np.errstate(all="raise"):
        model.fit(X, y)
        for method in ("predict", "predict_proba", "transform"):
            if hasattr(model, method):
                assert np.isfinite(getattr(model, method)(X * 1e4)).all()
        assert set(np.geterr().values()) == {"raise"}


def test_a_task_survives_in_a_worker():
    with np.errstate(all="raise"), Workers(-1e4, 1) as workers:
        assert [*workers.map(lambda shared, task: np.exp(shared * task), [1.0], "")] == [0]
