import numpy as np
import pytest

from paretolearn.data.signals.takes import Take
from paretolearn.events.counting import Firings, Truth
from paretolearn.events.streams import Source

LENGTH = 9


def truth_of(recordings, background):
    takes = [Take(np.zeros((1, len(y))), np.array(y, object), True) for y in recordings]
    source = Source.of(takes, background, LENGTH, [0, 1, 2])
    return Truth.of([*map(source.recorded, range(len(takes)))], source.is_event, LENGTH)


def slow_counts(y, firings, background):
    """(found, missed, false, wrong samples) of one recording."""
    left, found, missed = dict(firings), 0, 0
    for start in range(len(y)):
        if y[start] is None or y[start] in background or (start and y[start - 1] == y[start]):
            continue
        stop = next((t for t in range(start, len(y)) if y[t] != y[start]), len(y))
        own = [t for t in range(start, stop + 12) if left.get(t) == y[start]]
        found, missed = found + bool(own), missed + (not own)
        left.pop(min(own, default=None), None)
    state, n_wrong = None, 0
    for time, name in enumerate(y):
        state = firings.get(time, state)
        n_wrong += name is not None and name != state
    return found, missed, sum(y[time] is not None for time in left), n_wrong


@pytest.mark.parametrize("background", [[0], []])
@pytest.mark.parametrize("seed", range(12))
def test_counts_are_those_of_a_plain_reading_of_the_rule(seed, background):
    rng = np.random.default_rng(seed)
    names = np.array([None, 0, 0, 1, 2], object)
    recordings = [rng.choice(names, 15).repeat(rng.integers(1, 20, 15)).tolist() for _ in range(3)]
    fired = [
        {t: rng.integers(len(background), 3) for t in range(LENGTH, len(y)) if rng.random() < 0.1}
        for y in recordings
    ]
    truth = truth_of(recordings, background)
    times = [
        offset + time for offset, own in zip(truth.offsets, fired, strict=True) for time in own
    ]
    labels = [label for own in fired for label in own.values()]
    outcome = truth.judged(Firings(np.array(times), np.array(labels)))
    slow = np.array(
        [slow_counts(*each, background) for each in zip(recordings, fired, strict=True)]
    )
    counts = outcome.counts(np.arange(3))
    assert counts[["found", "missed", "false"]].to_numpy().tolist() == slow[:, :3].tolist()
    assert counts["samples"].tolist() == [sum(name is not None for name in y) for y in recordings]
    found, missed, false, n_wrong = slow.sum(axis=0)
    assert outcome.counts_by_class().sum(axis=0).tolist() == [found, false, missed]
    assert outcome.estimate(np.zeros(3, int)).loss == pytest.approx(outcome.error)
    assert outcome.error == pytest.approx(1 - 2 * found / (2 * found + missed + false))
    assert outcome.sample_error == pytest.approx(n_wrong / counts["samples"].sum())


@pytest.mark.parametrize(("time", "n_found"), [(9, 0), (10, 1), (26, 1), (27, 0)])
def test_an_event_is_found_from_its_start_to_a_window_and_a_third_after_its_end(time, n_found):
    truth = truth_of([[0] * 10 + [1] * 5 + [0] * 30], [0])
    outcome = truth.judged(Firings(np.array([time]), np.array([1])))
    assert (outcome.n_found, outcome.n_false) == (n_found, 1 - n_found)
