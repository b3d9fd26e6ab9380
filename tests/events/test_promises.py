import numpy as np
import pytest
from scipy import stats

from paretolearn.evaluation.event_curves import THRESHOLDS, EventCurve, Trigger
from paretolearn.evaluation.promises import Promise, UnsupportedError


def curve(hours, dispersion=1.0):
    """At 1 Hz. Each step of the threshold loses two events and one false alarm."""
    steps = np.arange(len(THRESHOLDS))
    found, false = 100 - 2 * steps, np.maximum(30 - steps, 0)
    trigger = Trigger((False, True), 4)
    return EventCurve(trigger, found, false, steps, 100, hours * 3600, (dispersion, 1.0))


def test_a_rate_is_kept_by_the_upper_end_of_its_interval_with_the_most_events():
    trigger, expected = Promise(false_alarms_per_hour=2).kept_on_stream(curve(10), 1)
    rate, _, high = expected.loc["false_alarms_per_hour"]
    assert stats.poisson.cdf(10 * rate, 10 * high) == pytest.approx(0.025)
    assert stats.poisson.cdf(10 * rate + 1, 20) > 0.025 >= stats.poisson.cdf(10 * rate, 20)
    assert trigger.threshold == THRESHOLDS[30 - round(10 * rate)]


def test_false_alarms_that_come_in_clusters_need_a_higher_threshold():
    promise = Promise(false_alarms_per_hour=2)
    plain, clustered = (promise.kept_on_stream(curve(10, each), 1)[0] for each in (1, 3))
    assert clustered.threshold > plain.threshold


def test_too_short_recordings_are_told_how_many_hours_would_do():
    promise = Promise(false_alarms_per_hour=0.1)
    with pytest.raises(UnsupportedError, match=r"The 10 hours .* at least 36\.9 hours"):
        promise.kept_on_stream(curve(10), 1)
    assert promise.kept_on_stream(curve(37), 1)[1].iloc[0, 0] == 0


def test_a_recall_is_kept_with_the_fewest_false_alarms():
    trigger, expected = Promise(recall=0.8).kept_on_stream(curve(1), 1)
    assert 0.8 <= expected.loc["recall", "low"] < 0.83
    assert trigger.threshold > 0


@pytest.mark.parametrize(
    ("rule", "rate", "message"),
    [
        ({"false_alarms_per_hour": 0}, 1, "above 0"),
        ({"false_alarms_per_hour": 5}, None, "`sample_rate`"),
        ({"max_error": 0.1}, 1, "A model of events takes"),
        ({"threshold": 0.2}, 1, "at least 0.5"),
        ({"recall": 0.999}, 1, "100 validated events cannot support"),
    ],
)
def test_refusals(rule, rate, message):
    with pytest.raises(ValueError, match=message):
        Promise(**rule).kept_on_stream(curve(1), rate)
