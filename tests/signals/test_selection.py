from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from paretolearn.devices import DEVICES
from paretolearn.program.costs import Prices
from paretolearn.program.ops.changes import Change
from paretolearn.program.ops.levels import Maximum, Minimum
from paretolearn.window_features.reconstruction import Reconstruction
from paretolearn.window_features.selection import SharedCosts, Subproblem, selected
from tests.signals.samples import random_reader


@pytest.mark.parametrize("streaming", [False, True])
def test_the_costs_that_the_search_sees_are_the_readers(streaming):
    bank = replace(random_reader((3, 64), 60, np.random.default_rng(0)), streaming=streaming)
    costs, chosen = SharedCosts.of(bank, Prices(DEVICES["avr"])), [*range(0, 60, 3)]

    def footprint(some):
        own = Prices(DEVICES["avr"]).total(bank.only(some).work.values())
        return np.array([own.flash, own.held, own.cycles])

    assert costs.total(chosen) == pytest.approx(footprint(chosen) - footprint([]), abs=1)
    for more, own in enumerate(costs.to_add(chosen)):
        assert own == pytest.approx(footprint({*chosen, more}) - footprint(chosen), abs=1)
    assert costs.shares(chosen).sum(axis=0) == pytest.approx(costs.total(chosen))


def test_shared_work_is_paid_once_and_an_unread_channel_is_free():
    def cost(*features, shape=(2, 64), streaming=False):
        reader = random_reader(shape, 0, np.random.default_rng(0))
        work = replace(reader, features=features, streaming=streaming).work
        return Prices(DEVICES["cortex-m0"]).total(work.values())

    least, greatest = Minimum(0, 0, 64), Maximum(0, 0, 64)
    assert cost(least, greatest).cycles < 1.1 * cost(least).cycles
    assert cost(least, replace(greatest, channel=1)).cycles > 1.8 * cost(least).cycles
    assert cost(least, shape=(9, 64)) == cost(least)
    far, near = Change(0, 16, 64, lag=16), Change(0, 4, 64, lag=4)
    assert cost(far, near, streaming=True).held == cost(far, streaming=True).held + 6


def made_up(seed, limits, n_features=24):
    """Each three features share a piece of work, as a filter's thresholds do."""
    rng = np.random.default_rng(seed)
    X = 30 * rng.normal(size=(200, 8)) @ rng.normal(size=(8, n_features))
    X = np.float32(X + 30 * rng.normal(size=X.shape))
    gram = Reconstruction.of(
        X, X @ rng.normal(size=(n_features, 3)), np.ones(200, np.float32)
    ).gram()
    needs = sparse.csr_array(np.eye(n_features // 3).repeat(3, axis=0))
    costs = SharedCosts(needs, rng.uniform(4, 12, (n_features // 3, 3))).plus([2, 0, 1])
    return [Subproblem(gram, costs, np.array(each, float)) for each in limits]


def plain_loss(gram, chosen):
    B = gram.B[chosen]
    return gram.total - np.vdot(B, np.linalg.solve(gram.G[np.ix_(chosen, chosen)], B))


@pytest.mark.parametrize("seed", range(4))
def test_forward_selection_takes_the_largest_gain_for_the_flash_while_any_feature_fits(seed):
    (problem,) = made_up(seed, [(50, 1e12, 1e12)])
    chosen, loss = [], problem.gram.total

    def worth(more):
        price = problem.costs.total([*chosen, more])[0] - problem.costs.total(chosen)[0]
        return (loss - plain_loss(problem.gram, [*chosen, more])) / price

    while fitting := [i for i in range(24) if i not in chosen and problem.allows([*chosen, i])]:
        chosen.append(max(fitting, key=worth))
        loss = plain_loss(problem.gram, chosen)
    assert problem.grown() == chosen


def test_evolution_keeps_each_budget_and_improves_on_forward_selection():
    gains = []
    for seed in range(6):
        problems = made_up(seed, [(60, 99, 40), (30, 20, 99)])
        for problem, chosen in zip(problems, selected(problems, 6, seed), strict=True):
            assert problem.allows(chosen)
            assert sorted(problem.ranked(chosen)) == sorted(chosen)
            greedy = plain_loss(problem.gram, problem.greedy())
            gains.append(1 - plain_loss(problem.gram, chosen) / greedy)
    assert min(gains) > -1e-6
    assert max(gains) > 0.01


def test_a_kernel_that_no_single_feature_is_worth_is_bought_for_many():
    X = np.random.default_rng(0).normal(size=(400, 40)).astype(np.float32) * 30
    gram = Reconstruction.of(
        X, X @ np.repeat([3.0, 1.0], 20)[:, None], np.ones(400, np.float32)
    ).gram()
    kernel = SharedCosts(
        sparse.csr_array(np.repeat([[1], [0]], 20, axis=0)), np.array([[90, 0, 0]])
    )
    problem = Subproblem(gram, kernel.plus([2, 0, 0]), np.array([120, 1, 1]))
    assert np.sum(problem.greedy() < 20) >= 12 > np.sum(np.array(problem.grown()) < 20)


def test_a_ranking_ends_with_the_feature_that_is_worth_least_for_its_price():
    (problem,) = made_up(0, [(1e3, 1e12, 1e12)])
    chosen = [0, 1, 4, 7, 8, 20]
    whole, savings = plain_loss(problem.gram, chosen), problem.costs.shares(chosen)[:, 0]
    harms = [plain_loss(problem.gram, [i for i in chosen if i != j]) - whole for j in chosen]
    assert problem.ranked(chosen)[-1] == chosen[np.argmin(harms / savings)]


@pytest.mark.parametrize("n_generations", [0, 2])
def test_a_budget_that_nothing_fits_still_names_the_cheapest_feature(n_generations):
    (tight,) = made_up(0, [(1, 1e3, 1e3)])
    (chosen,) = selected([tight], n_generations, 0)
    assert chosen.tolist() == [tight.costs.to_add([])[:, 0].argmin()]
