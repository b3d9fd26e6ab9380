from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from paretolearn.compact.examples import Examples
from paretolearn.tasks import task_of
from paretolearn.window_features.candidates import Imitation, exaggerate_groups
from paretolearn.window_features.reconstruction import Reconstruction
from paretolearn.window_features.selection import SharedCosts, Subproblem


def examples_of(X, y):
    task = task_of(y)
    weights = np.ones(len(y), np.float32)
    return Examples(np.float32(30 * X), task.targets(task.encode(y)), weights, task.loss)


def chosen_among(rows, count, most=100):
    """Each feature costs one byte."""
    n_features, limits = rows.rows.shape[1], np.array([count, 1, 1])
    costs = SharedCosts(
        sparse.eye_array(n_features, format="csr"), np.tile([1, 0, 0], (n_features, 1))
    )
    imitation = Imitation(rows, rows.targets, costs)
    (problem,) = imitation.subproblems(limits[None], most, np.random.default_rng(0))
    assert len(problem.gram) <= most
    return imitation.ranked(problem, problem.greedy()).tolist()


@pytest.mark.parametrize("n_chosen", [0, 1, 5])
def test_gains_are_those_of_solving_the_regression_with_each_column_added(n_chosen):
    rng = np.random.default_rng(n_chosen)
    X = np.float32(30 * rng.normal(size=(80, 12)) @ rng.normal(size=(12, 12)))
    weights = rng.uniform(0.2, 3, 80).astype(np.float32)
    whole = Reconstruction.of(X, X @ rng.normal(size=(12, 3)), weights)

    def loss(columns):
        some = whole.X[:, columns].astype(float)
        products = some.T @ some + whole.penalty * np.eye(len(columns))
        return -np.vdot(some.T @ whole.Y, np.linalg.solve(products, some.T @ whole.Y))

    chosen = np.arange(n_chosen)
    expected = [loss(chosen) - loss([*chosen, more]) for more in range(n_chosen, 12)]
    np.testing.assert_allclose(whole.gains(chosen)[n_chosen:], expected, rtol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_feature_that_helps_only_beside_another_is_a_candidate(seed):
    rng, y = np.random.default_rng(seed), np.resize([0, 1], 600)
    nuisance = rng.normal(size=(600, 1))
    alike = y[:, None] + nuisance + 0.05 * rng.normal(size=(600, 50))
    assert 50 in chosen_among(examples_of(np.hstack([alike, nuisance]), y), 2, most=10)


@pytest.mark.parametrize("seed", range(3))
def test_classes_that_are_told_apart_already_get_no_second_feature(seed):
    rng, y = np.random.default_rng(seed), np.resize([0, 0, 0, 0, 1, 2], 12_000)
    noises = rng.normal(size=(12_000, 3))
    is_first, sides = y == 0, np.array([0, -1, 1])[y]
    X = np.column_stack([is_first, is_first, 0.4 * sides]) + [0.14, 0.14, 1] * noises
    rows = examples_of(X, y)
    costs = SharedCosts(sparse.eye_array(3, format="csr"), np.tile([1, 0, 0], (3, 1)))
    evenly = Reconstruction.of(rows.rows, rows.targets, rows.weights).gram()
    assert Subproblem(evenly, costs, np.array([2, 1, 1])).greedy().tolist() == [0, 1]
    assert sorted(chosen_among(rows, 2)) in ([0, 2], [1, 2])


@pytest.mark.parametrize("seed", range(3))
def test_a_feature_that_holds_across_groups_beats_one_that_drifts_between_them(seed):
    rng, y, groups = np.random.default_rng(seed), np.resize([0, 1], 1200), np.arange(1200) % 3
    drifting = y + 0.4 * (groups - 1) + 0.05 * rng.normal(size=1200)
    rows = examples_of(np.column_stack([drifting, y + 0.45 * rng.normal(size=1200)]), y)
    changed = replace(rows, rows=rows.rows.copy())
    exaggerate_groups(changed, groups)
    assert (chosen_among(rows, 1), chosen_among(changed, 1)) == ([0], [1])
    for own in (y == 0, y == 1):
        means = (each.rows[own].mean(axis=0) for each in (rows, changed))
        np.testing.assert_allclose(*means, atol=0.01)
