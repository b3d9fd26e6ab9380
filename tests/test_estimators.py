"""The contract of all estimators, and of all searches."""

import pickle

import moocore
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import paretolearn
from paretolearn import (
    CodeClassifier,
    CompactClassifier,
    MLkNN,
    ParetoCodeClassifier,
    TableClassifier,
)
from paretolearn.runtime import memo
from tests.samples import SEARCHES, assert_same_result, classes, output, search_and_data

every_search = pytest.mark.parametrize("name", SEARCHES)


def exemptions(estimator):
    if isinstance(estimator, MLkNN):
        return {"check_supervised_y_2d": "A one-column y is one label, so it must be 0/1."}
    if isinstance(estimator, ParetoCodeClassifier | CompactClassifier):
        dense = "Copies of a row fall into different folds; a weighted row falls into one."
        sparse = "The folds differ in the same way when the rows are sparse."
    elif isinstance(estimator, TableClassifier):
        dense = sparse = "Gap fillers and scales are learned from the rows, unweighted."
    elif isinstance(estimator, paretolearn.ParetoSelector | paretolearn.WrapperSelector):
        dense = sparse = "Copies of a row are its nearest neighbours; ML-kNN takes no weights."
    elif isinstance(estimator, CodeClassifier):
        dense = "The default SVC resolves gamma from the rows, unweighted, and fails this itself."
        sparse = "SVC fails this itself on sparse rows too."
    else:
        return {}
    return {
        "check_sample_weight_equivalence_on_dense_data": dense,
        "check_sample_weight_equivalence_on_sparse_data": sparse,
    }


@parametrize_with_checks(
    [
        MLkNN(),
        CodeClassifier(),
        TableClassifier(LogisticRegression()),
        *(make().set_params(n_generations=1) for make in SEARCHES.values()),
    ],
    expected_failed_checks=exemptions,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_every_public_name_imports():
    for name in paretolearn.__all__:
        assert getattr(paretolearn, name).__name__ == name


@every_search
def test_grid_search_over_a_pipeline_with_frames_and_named_classes(name):
    X, y = classes(3, 60, spread=1)
    X, y = pd.DataFrame(X, columns=list("abcd")), pd.Series(y).map({0: "x", 1: "y", 2: "z"})
    search = search_and_data(name, n_generations=1)[0]
    last = [] if hasattr(search, "predict") else [("learn", LogisticRegression())]
    pipeline = Pipeline([("scale", StandardScaler()), ("search", search), *last])
    grid = GridSearchCV(
        pipeline.set_output(transform="pandas"), {"search__tolerance": [0, 0.1]}, cv=2
    )
    assert (grid.fit(X, y).predict(X) == y).mean() > 0.9
    assert list(grid.best_estimator_["search"].feature_names_in_) == list("abcd")


@every_search
def test_workers_and_caches_change_nothing(name, monkeypatch):
    search, X, y = search_and_data(name)
    if name in ("evolved", "pareto code"):  # a learner with randomness of its own
        search.set_params(estimator=DecisionTreeClassifier(max_depth=2, max_features=1))
    alone = clone(search).fit(X, y)
    assert_same_result(alone, clone(search).set_params(n_jobs=2).fit(X, y), X)
    monkeypatch.setattr(memo, "MAX_BYTES", 2000)
    assert_same_result(alone, clone(search).fit(X, y), X)


@every_search
def test_sparse_rows_give_the_dense_front(name):
    search, X, y = search_and_data(name, n_generations=0)
    dense, from_sparse = clone(search).fit(X, y), search.fit(sparse.csc_matrix(X), y)
    assert from_sparse.front_.objectives == pytest.approx(dense.front_.objectives)


@every_search
def test_picking(name):
    search, X, y = search_and_data(name)
    with pytest.raises(NotFittedError):
        search.pick(index=0)
    front, before = search.fit(X, y).front_, output(search, X)
    assert moocore.is_nondominated(front.objectives).all()
    assert len(search.history_) == search.n_generations_ + 1
    for index, size in enumerate(front.sizes):
        picked = search.pick(index=index)
        if name == "compact":
            held = np.isin(np.arange(X.shape[1]), picked.model_.inputs)
        else:
            held = picked.code_book_ if hasattr(picked, "predict") else picked.get_support()
        assert np.array_equal(held, front.solutions[index])
        best = search.pick(max_size=size).front_.objectives[0, front.criterion]
        assert best == front.objectives[front.sizes <= size, front.criterion].min()
    assert output(search.pick(index=search.point_index_), X) == pytest.approx(before)
    assert np.array_equal(output(search, X), before)

    smallest = search.pick(tolerance=1e9)
    assert smallest.tolerance == 1e9
    assert len(pickle.dumps(smallest)) <= len(pickle.dumps(search)) + 16
    assert np.array_equal(clone(smallest).fit(X, y).front_.sizes, front.sizes)
    size = int(front.sizes[-1])
    refitted = clone(search.pick(max_size=size)).fit(X, y)
    assert refitted.front_.sizes[refitted.point_index_] <= size

    for wrong in [
        {},
        {"index": 0, "max_size": 3},
        {"index": 99},
        {"max_size": 0},
        {"tolerance": -1},
    ]:
        with pytest.raises(ValueError, match=r"exactly one|must be"):
            search.pick(**wrong)


@every_search
def test_bad_data_is_refused_by_its_cause(name):
    search, X, y = search_and_data(name)
    with pytest.raises(ValueError, match="one class, 'a'"):
        search.fit(X, np.full(len(X), "a"))
    with pytest.raises(ValueError, match=r"0 or 1|1d array"):
        search.fit(X, np.full((len(X), 2), 2))
    for dtype in ("string", object):
        with pytest.raises(ValueError, match="missing values, the first in row 2"):
            search.fit(X, pd.Series(np.resize(["a", "b", None], len(X)), dtype=dtype))
    X[3, 1] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        search.fit(X, y)


@every_search
@pytest.mark.parametrize(
    "setting", [{"n_generations": -1}, {"max_time": 0}, {"tolerance": "a"}, {"n_generations": 1.5}]
)
def test_a_bad_setting_is_named(name, setting):
    search, X, y = search_and_data(name, **setting)
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        search.fit(X, y)
