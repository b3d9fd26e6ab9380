"""What a `WindowClassifier` needs of its recordings to detect events, or changes of state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from paretolearn.compact.convolutions.signals import LONG_WINDOW
from paretolearn.data.signals.cutting import Cutting, Duration, Layout, Spans, in_samples
from paretolearn.data.signals.takes import Take
from paretolearn.data.table import counted, listed
from paretolearn.estimators.window_inputs import GivenRecordings, TrainingWindows
from paretolearn.evaluation.event_curves import Trigger
from paretolearn.events.cutting import Labelled, training_windows
from paretolearn.events.folds import Grouped, parts_of
from paretolearn.events.streams import Source, background_among
from paretolearn.events.validation import Detection, HeldOut
from paretolearn.program.ops.window_reader import WindowReader
from paretolearn.window_features.inputs import is_streamed, limits_of

_HOPS_IN_A_WINDOW = 10
_ENOUGH_EVENTS = 1500  # for one split
# A fit that has not asked for a stream keeps a pace that any chip can, and its small models small.
_SHORTEST_UNASKED_HOP, _FLASH_WITH_ROOM = 0.1, 4096


@dataclass(frozen=True, kw_only=True, eq=False)
class EventWindows(TrainingWindows):
    """`rows_with` gives its fields that have an entry for each window, with some more windows."""

    rows_with: Callable[[Labelled], dict[str, Any]]

    def with_mistakes(self) -> TrainingWindows | None:
        """With the windows of the validated false alarms, if there were any."""
        mistakes = self.detection.mistakes if self.detection else None
        if mistakes is None or not len(mistakes.labels):
            return None
        return replace(self, **self.rows_with(mistakes))


def cutting_for_events(
    takes: Sequence[Take],
    layout: Layout,
    window: Duration | None,
    hop: Duration | None,
    background: Any,
) -> tuple[Cutting, list[Any]]:
    """How a detector's windows lie, and the classes that `background` names."""
    spans = Spans.of(takes)
    if spans.targets is None or spans.targets.ndim != 1:
        raise ValueError("`background` needs one class for each recording, or for each sample.")
    named = background_among(background, np.unique(spans.targets))
    if window is None:  # as long as the events need, however long the background is
        is_event = ~np.isin(spans.targets, named)
        events = zip(spans.takes[is_event], spans.starts[is_event], spans.sizes[is_event])  # noqa: B905
        parts = [Take(takes[take].samples[:, start : start + n]) for take, start, n in events]
        window = Cutting.for_takes(parts, layout, None, None).length
    length = in_samples(window, layout.sample_rate, "window")
    wholes = [Take(take.samples) for take in takes]
    usual = WindowReader.hop_near(length / _HOPS_IN_A_WINDOW)
    cutting = Cutting.for_takes(wholes, layout, length, usual if hop is None else hop)
    return replace(cutting, shortest=1), named


def event_windows(given: GivenRecordings, model: Any, search: Any) -> EventWindows:
    """The windows that streams of the recordings show. The `cv` of `search` becomes their folds."""
    if search.scoring is not None:
        raise ValueError(
            "With `background` the front is in missed and false events, so leave out `scoring`. To "
            "trade one for the other, decide with `false_alarms_per_hour` or `recall`."
        )
    # A fit that is resumed must cut the same windows, even if it has no seed.
    seed = int(search.random_state) if isinstance(search.random_state, Integral) else 0
    cutting, background = cutting_for_events(
        given.takes, given.layout, model.window, model.hop, model.background
    )
    source = Source.of(given.takes, background, cutting.length)
    grouped = Grouped.of(source, may_split=search.cv is None or isinstance(search.cv, Integral))
    source = grouped.source
    if search.cv is None and cutting.length > LONG_WINDOW and source.n_events >= _ENOUGH_EVENTS:
        folds = grouped.folds(5, seed)[:1]  # models of sound are slow to train
    else:
        folds = grouped.folds(search._splitter(), seed)
    cut = training_windows(source, parts_of(folds, len(source.takes)), np.random.default_rng(seed))
    if len(lost := np.setdiff1d(np.arange(len(source.classes)), cut.labels)):
        raise ValueError(
            f"No window of {cutting.length:,} samples shows {listed(source.classes[lost].tolist())}"
            ": its samples are too few, too near an end of their recording or an event, or beside "
            "missing ones. Record more of it, or give a shorter `window`."
        )
    splits = [tuple(np.flatnonzero(np.isin(cut.takes, side)) for side in fold) for fold in folds]
    is_usable = [all(map(len, split)) for split in splits]
    if not any(is_usable):
        raise ValueError("The recordings are too few to validate on. Add recordings.")
    tests = [test for (_, test), usable in zip(folds, is_usable, strict=True) if usable]
    trigger = Trigger(tuple(source.is_event.tolist()), cutting.hop)

    def held_out(rows: Sequence[np.ndarray]) -> HeldOut:
        return HeldOut(source, tests[: len(rows) or None], grouped.groups)

    search.cv = [split for split, usable in zip(splits, is_usable, strict=True) if usable]

    def rows_of(cut: Labelled) -> dict[str, Any]:
        weights = given.weights
        return {
            "windows": cut.windows,
            "y": model._target_of(source.classes[cut.labels], None)[0],
            "weights": None if weights is None else weights[grouped.origins[cut.takes]],
            "groups": grouped.groups[cut.takes],
        }

    return EventWindows(
        **rows_of(cut),
        rows_with=lambda more: rows_of(Labelled.joined([cut, more])),
        channels=given.channels,
        schema=given.schema,
        hop=cutting.hop,
        sample_rate=cutting.sample_rate,
        cutting=cutting,
        is_by_sample=given.takes[0].is_by_sample,
        notes=[*_notes(source, cutting, len(cut.labels)), *grouped.notes],
        detection=Detection(trigger, held_out),
        is_stream=True,
    )


def with_states(data: TrainingWindows, search: Any, *, is_asked: bool) -> TrainingWindows:
    """`data` with a detection of states, if it has classes and its windows slid along recordings.

    Unless that `is_asked` for, the front stays in the costs of one window.
    """
    cutting: Any = data.cutting
    starts: Any = data.starts
    length = data.windows.shape[2]
    slides = starts is not None and cutting and cutting.hop <= length and not cutting.longest
    if not (slides and data.y.ndim == 1 and np.any(np.diff(starts) == data.hop)):
        if is_asked:
            raise ValueError(
                "An empty `background` asks for states, which need one class at a time, a "
                "`window`, and recordings that are longer than that."
            )
        return data
    hop = data.hop
    if not cutting.is_hop_given:  # the usual one is for learning, and too slow for a stream
        least = 0 if is_asked else _SHORTEST_UNASKED_HOP * (data.sample_rate or 0)
        hop = min(hop, WindowReader.hop_near(max(length / _HOPS_IN_A_WINDOW, least)))
    has_room = (limits_of(search)[0] or 0) >= _FLASH_WITH_ROOM
    is_costed = is_asked or (has_room and not is_streamed(search, data.windows))
    classes = np.unique(data.y)
    trigger = Trigger((True,) * len(classes), hop, is_costed)
    detection = Detection(trigger, partial(_stitched, data, classes))
    return replace(
        data, detection=detection, is_stream=is_asked, hop=hop if is_costed else data.hop
    )


def _stitched(data: TrainingWindows, classes: np.ndarray, tests: Sequence[np.ndarray]) -> HeldOut:
    """The stretches of recording that each fold's held-out windows were cut from."""
    assert data.starts is not None
    takes: list[Take] = []
    numbers, hop = [], data.hop
    for rows in tests:
        follows = (np.diff(data.starts[rows]) == hop) & (data.y[rows[1:]] == data.y[rows[:-1]])
        runs = np.split(rows, np.flatnonzero(~follows) + 1)
        numbers.append(len(takes) + np.arange(len(runs)))
        takes += [
            Take(np.hstack([data.windows[first], *data.windows[rest, :, -hop:]]), data.y[first])
            for first, *rest in runs
        ]
    source = Source.of(takes, [], data.windows.shape[2], classes)
    return HeldOut(source, numbers, np.arange(len(takes)))


def _notes(source: Source, cutting: Cutting, n_windows: int) -> list[str]:
    notes = [
        f"Cut {counted(n_windows, 'window')} of {cutting.length:,} samples at many offsets from "
        f"{counted(source.n_events, 'event')}, from their edges and from the background. The "
        f"stream takes a window every {counted(cutting.hop, 'sample')}."
    ]
    if n_joined := int(source.is_joined.sum()):
        notes.append(
            f"Joined {counted(n_joined, 'take')} into streams, with the noise of "
            f"{listed([source.classes.tolist()[source.quiet]])} between them. False alarms are "
            "counted on those. To know their rate in daily use, add long recordings of background."
        )
    return notes
