import numpy as np
import pytest
from scipy import stats

from paretolearn.evaluation.intervals import Measured, jackknives
from paretolearn.evaluation.uncertainty import jackknife


@pytest.mark.parametrize("n_hits", [0, 3, 250, 500])
def test_a_share_of_independent_rows_has_wilsons_interval(n_hits):
    found = Measured.of_hits(np.arange(500) < n_hits, np.ones(500))
    wilson = stats.binomtest(n_hits, 500).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(wilson, abs=3e-4)


def test_a_rate_of_even_units_has_poissons_interval():
    found = Measured.of_rate(np.full(5, 2), np.full(5, 0.4))
    exact = stats.chi2.ppf([0.025, 0.975], [20, 22]) / 2 / 2
    assert (found.value, found.low, found.high) == pytest.approx((5, *exact))
    assert Measured.of_rate(np.zeros(5), np.ones(5)).high == pytest.approx(-np.log(0.025) / 5)


def test_intervals_cover_the_truth_when_groups_differ():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        shares, rates = rng.beta(2, 8, 15), rng.gamma(2, 5, 15)
        share = Measured.of_hits(rng.binomial(200, shares), np.full(15, 200))
        rate = Measured.of_rate(rng.poisson(3 * rates), np.full(15, 3))
        covered.append([share.low < 0.2 < share.high, rate.low < 10 < rate.high])
    assert (np.mean(covered, axis=0) > 0.88).all()


def test_several_measures_are_estimated_as_each_would_be_alone():
    values, units = np.random.default_rng(0).normal(size=90), np.arange(90) // 2
    found = jackknives(lambda rows: {"mean": values[rows].mean(), "top": values[rows].max()}, units)
    for name, measure in (("mean", np.mean), ("top", np.max)):
        alone = jackknife(measure(values), lambda rows, f=measure: f(values[rows]), units)
        np.testing.assert_array_equal(found[name].influences, alone.influences)
