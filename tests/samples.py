"""Small data, and each estimator with a budget small enough for tests."""

import numpy as np
from sklearn.datasets import make_blobs

from paretolearn import (
    CompactClassifier,
    EvolvedCodeClassifier,
    ParetoCodeClassifier,
    ParetoSelector,
    SparSelector,
    WrapperSelector,
)


def classes(n_classes=5, n_rows=100, spread=3.0):
    X, y = make_blobs(n_rows, 4, centers=n_classes, cluster_std=spread, random_state=0)
    return X / X.std(), y


def rare_classes():
    """Training rows and new rows of three overlapping classes, of which two are rare."""
    rng = np.random.default_rng(0)
    y = rng.choice(3, 1300, p=[0.84, 0.08, 0.08])
    X = rng.normal(size=(1300, 3)) + 1.2 * np.eye(3)[y]
    return X[:300], y[:300], X[300:], y[300:]


def labels(n_rows=80, n_features=10, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, n_features))
    signal = X[:, [0, 1, 2]] + 0.5 * X[:, [1, 2, 0]] + rng.normal(0, 0.1, (n_rows, 3))
    return X, (signal > 0.8).astype(int)


SEARCHES = {
    "evolved": lambda: EvolvedCodeClassifier(code_length=8, population_size=8, n_generations=3),
    "pareto code": lambda: ParetoCodeClassifier(max_learners=5, cv=2, n_generations=2),
    "compact": lambda: CompactClassifier(max_bytes=64, cv=2, n_generations=2),
    "spar": lambda: SparSelector(population_size=6, n_generations=3, init="random"),
    "wrapper": lambda: WrapperSelector(population_size=6, n_generations=3),
    "pareto selector": lambda: ParetoSelector(max_features=5, n_generations=3),
}


def search_and_data(name, **settings):
    search = SEARCHES[name]().set_params(**{"random_state": 0} | settings)
    return search, *(classes() if hasattr(search, "predict") else labels())


def output(model, X):
    return model.predict_proba(X) if hasattr(model, "predict") else model.transform(X)


def assert_same_result(first, second, X):
    assert first.history_ == second.history_
    assert np.array_equal(first.front_.objectives, second.front_.objectives)
    for a, b in zip(first.front_.solutions, second.front_.solutions, strict=True):
        assert np.array_equal(a, b)
    assert np.array_equal(output(first, X), output(second, X))
