import numpy as np
import pytest

from paretolearn.data.signals.takes import Take
from paretolearn.events.cutting import Labelled, training_windows
from paretolearn.events.folds import Grouped, parts_of
from paretolearn.events.streams import Source, background_among
from tests.events.samples import WINDOW, stream, takes


def source_of_takes(n_of_each=6):
    X, y = takes(n_of_each)
    return Source.of([*map(Take, X, y.tolist())], ["idle"], WINDOW)


def source_of(*recordings):
    given = [Take(x, y, True, recording=str(n)) for n, (x, y) in enumerate(recordings)]
    return Source.of(given, ["idle"], WINDOW)


def test_joined_takes_have_no_step_that_would_give_them_away():
    source = source_of_takes()
    (joined,) = source.streams(np.arange(18), np.random.default_rng(0))
    assert sorted(joined.runs["take"][1::2]) == [*range(18)]
    assert (joined.runs["start"][1:] == joined.runs["stop"][:-1]).all()
    assert (joined.samples == joined.samples.round()).all()
    edges = joined.runs["start"][1:]
    assert np.ptp(joined.samples[1]) > 500
    assert np.abs(joined.samples[1, edges] - joined.samples[1, edges - 1]).max() < 60
    gaps = [joined.samples[0, run["start"] : run["stop"]] for run in joined.runs[::2]]
    assert np.diff(np.concatenate(gaps)).std() > 5  # a gap is not unnaturally still


def test_a_stream_holds_nothing_of_the_takes_of_other_folds():
    X, y = takes()
    own, others = np.arange(9), np.arange(9, 18)
    for number in others:
        X[number] = X[number] + [[0], [1e6]] * np.arange(WINDOW)
    source = Source.of([*map(Take, X, y.tolist())], ["idle"], WINDOW)
    (joined,) = source.streams(own, np.random.default_rng(0))
    assert np.abs(joined.samples).max() < 1000


def test_a_window_has_an_events_class_only_near_its_middle():
    classes = np.array(["idle"] * 60 + ["push"] * 12 + ["idle"] * 60 + [None] * 40 + ["idle"] * 40)
    source = source_of((np.arange(len(classes), dtype=float)[None], classes))
    cut = Labelled.of(source, source.recorded(0), np.arange(len(classes)))
    said = dict(zip(cut.windows[:, 0, WINDOW // 2], source.classes[cut.labels], strict=True))
    assert [middle for middle in said if said[middle] == "push"] == [*range(63, 70)]
    assert said[60] == said[72] == said[120] == said[190] == "idle"
    assert not said.keys() & {62, 70, *range(132, 172)}


def test_no_background_is_learned_where_an_unmarked_event_could_have_its_middle():
    classes = np.array(["idle"] * 60 + ["push"] * 2 + ["idle"] * 70 + [None] * 40 + ["idle"] * 40)
    source = source_of((np.arange(len(classes), dtype=float)[None], classes))
    cut = Labelled.of(source, source.recorded(0), np.arange(len(classes)))
    hidden_middles = np.arange(133, 172)
    assert 4 < np.abs(cut.windows[:, :, WINDOW // 2] - hidden_middles).min() <= WINDOW / 3 + 1


def test_every_event_is_learned_at_several_offsets_and_no_missing_sample_is():
    samples, classes = stream(10)
    samples[1, 5::140] = np.nan
    source = source_of((samples, classes))
    cut = training_windows(source, [np.array([0])], np.random.default_rng(0))
    assert np.isfinite(cut.windows).all()
    peaks = np.abs(cut.windows[source.is_event[cut.labels], 0]).argmax(axis=1)
    assert len(peaks) >= 40
    assert np.ptp(peaks) >= 4
    assert np.abs(cut.windows[~source.is_event[cut.labels], 0]).max() > 250  # edges


def test_one_recording_is_split_between_its_events():
    grouped = Grouped.of(source_of(stream(9)))
    assert grouped.groups.tolist() == [0, 1, 2]
    assert [(runs["label"] > 0).sum() for runs in grouped.source.runs] == [3, 3, 3]
    assert "one group or recording" in grouped.notes[0]


def test_groups_and_copies_stay_in_one_fold():
    X, y = takes()
    X[17] = X[2]
    given = [Take(X[n], y[n], group=str(n // 3)) for n in range(18)]
    grouped = Grouped.of(Source.of(given, ["idle"], WINDOW))
    parts = parts_of(grouped.folds(None, 0), 18)
    assert len(parts) == 3
    assert all(len(part) == 3 * len(set(part // 3)) for part in parts)
    assert all((2 in part) == (17 in part) for part in parts)
    assert not grouped.notes


@pytest.mark.parametrize(
    ("named", "classes", "found"),
    [
        ("idle", ["a", "idle"], ["idle"]),
        (["0"], [0, 1], [0]),
        (0, [0.0, 1.0], [0.0]),
        (["b, a"], ["a", "b", "c"], ["a", "b"]),
        (["a,b"], ["a", "a,b", "b"], ["a,b"]),
    ],
)
def test_background_may_be_spelled_as_text(named, classes, found):
    assert background_among(named, np.array(classes)) == found
