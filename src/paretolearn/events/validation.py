"""A front of window classifiers becomes one of detectors, by what each does on held-out streams."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from paretolearn.compact.fitting import Outcome, Trained
from paretolearn.compact.front import allowed_for_stored
from paretolearn.evaluation.event_curves import Trigger
from paretolearn.evaluation.splitting import sample_rows
from paretolearn.evaluation.uncertainty import validated
from paretolearn.events.counting import EVENT_ERROR, Truth
from paretolearn.events.cutting import Labelled, most_windows
from paretolearn.events.sliding import scores_along
from paretolearn.events.streams import Source, Stream
from paretolearn.events.tuning import Replay
from paretolearn.pareto.front import Front, front_order, take
from paretolearn.program.ops.firing import Firing
from paretolearn.program.program import Program
from paretolearn.search.driver import Driver

# Of the samples in all windows of the streams. The first few are read however late it is.
_FEWEST_VALUES, _VALUES_FOR_STATES, _VALUES_FOR_EVENTS = 2**23, 2**26, 2**28
_POINTS_TO_LEARN_FROM, _SHARE_OF_MISTAKES = 3, 0.2
_CUT_SHORT = "For lack of time, the firing rule was validated on only some of the recordings."


@dataclass(frozen=True, eq=False)
class HeldOut:
    """For each fold, the numbers of its held-out takes; and for each take its group, from 0."""

    source: Source
    takes: Sequence[np.ndarray]
    groups: np.ndarray

    def streams(self, seed: int) -> Iterator[tuple[int, Stream]]:
        """With the position of their fold. The folds take turns."""
        of_folds = (self._streams_of(fold, seed) for fold in range(len(self.takes)))
        return filter(None, chain.from_iterable(zip_longest(*of_folds)))

    def _streams_of(self, fold: int, seed: int) -> Iterator[tuple[int, Stream]]:
        rng = np.random.default_rng([seed, fold])
        return ((fold, each) for each in self.source.streams(self.takes[fold], rng))


@dataclass(eq=False)
class Detection:
    """How a fit is to detect. It completes each point's `trigger`.

    Attributes
    ----------
    held_out : callable
        From the positions of each fold's held-out windows. For events, none stands for all folds.
    mistakes : Labelled or None
        Once it has `validated` a front of events: windows on which the best points fired falsely.
    """

    trigger: Trigger
    held_out: Callable[[Sequence[np.ndarray]], HeldOut]
    mistakes: Labelled | None = None

    @property
    def room(self) -> Firing | None:
        """What the search must leave room for."""
        return Firing(self.trigger.is_event) if self.trigger.is_costed else None

    def validated(self, found: Outcome, front: Front, driver: Driver) -> tuple[Trained, Front]:
        """With a tuned trigger for each point and, if there is a background, a front in events.

        The front in `Trained` stays in windows, since further training is checked against that.
        """
        held_out = self.held_out([each.test for each in found.sets])
        has_background, n_points = not all(self.trigger.is_event), len(found.points)
        stored = [model.program for model in found.trained.models] if has_background else []
        programs = [
            [*(point.of_folds[fold] for point in found.points), *stored]
            for fold in range(len(held_out.takes))
        ]
        replays = self._replays(programs, held_out, driver)
        pairs = zip_longest(replays[:n_points], replays[n_points:])
        tracked = driver.progress.track(pairs, "Tuning the firing rule", n_points)
        tuned = [self._tuned(of_folds, of_stored) for of_folds, of_stored in tracked]
        curves = [replay.curve(trigger, held_out.groups) for replay, trigger in tuned]
        summaries = [
            replace(summary, events=curve)
            for summary, curve in zip(found.trained.summaries, curves, strict=True)
        ]
        if not has_background:
            return replace(found.trained, summaries=summaries), front

        outcomes = [replay.outcome(trigger) for replay, trigger in tuned]
        estimates = [outcome.estimate(held_out.groups) for outcome in outcomes]
        front = _in_events(front, [estimate.loss for estimate in estimates])
        kept = front_order(front.objectives, front.sizes).tolist()
        best = sorted(kept, key=lambda point: estimates[point].loss)[:_POINTS_TO_LEARN_FROM]
        self.mistakes = _mistakes(held_out, [tuned[point] for point in best], driver.seed)
        trained = replace(
            found.trained,
            front=take(found.trained.front, kept),
            models=[found.trained.models[point] for point in kept],
            summaries=[summaries[point] for point in kept],
        )
        return trained, validated(take(front, kept), [estimates[point] for point in kept])

    def checked(self, new: Trained, old: Trained, errors: np.ndarray, driver: Driver) -> Trained:
        """`new`, with the `old` model for each that fires worse than its validated `errors`."""
        held_out = self.held_out(())
        programs = [model.program for model in new.models]
        replays = self._replays([programs] * len(held_out.takes), held_out, driver)
        curves: list[Any] = [summary.events for summary in old.summaries]
        kept = [
            new if _is_as_good(replay.outcome(curve.trigger).error, error) else old
            for replay, curve, error in zip(replays, curves, errors, strict=True)
        ]
        return replace(
            new,
            models=[each.models[point] for point, each in enumerate(kept)],
            summaries=[each.summaries[point] for point, each in enumerate(kept)],
        )

    def _tuned(self, of_folds: Replay, stored: Replay | None) -> tuple[Replay, Trigger]:
        """A point's trigger, and the replay whose figures the front states.

        Those are the folds', unless the stored model does worse on streams that it learned from.
        Its windows were checked, but it may still answer wrongly between them, as an event comes
        into view. Its own best trigger then competes too.
        """
        trigger = of_folds.tuned(self.trigger)
        if not stored or _is_as_good(*(r.outcome(trigger).error for r in (stored, of_folds))):
            return of_folds, trigger

        def error(pair: tuple[Replay, Trigger]) -> float:
            return pair[0].outcome(pair[1]).error

        triggers = trigger, stored.tuned(self.trigger)
        return min((max((of_folds, t), (stored, t), key=error) for t in triggers), key=error)

    def _replays(
        self, programs: list[list[Program]], held_out: HeldOut, driver: Driver
    ) -> list[Replay]:
        """One for each position in the folds' lists of `programs`, along their held-out streams."""
        source, streams, heard = held_out.source, [], []
        of_folds = [[*map(self.trigger.set_in, own)] for own in programs]
        most = _VALUES_FOR_EVENTS if source.background else _VALUES_FOR_STATES
        waiting, n_values = held_out.streams(driver.seed), 0

        def listen(limit: int) -> None:
            nonlocal n_values
            while n_values < limit and (item := next(waiting, None)):
                driver.clock.check()
                fold, stream = item
                heard.append(scores_along(of_folds[fold], stream.samples))
                streams.append(replace(stream, samples=np.empty((0, len(stream)))))  # just its runs
                n_values += stream.samples.size * source.length // self.trigger.hop

        with driver.unhurried():
            listen(_FEWEST_VALUES)
        if not driver.is_interrupted:
            with driver.stoppable(note=_CUT_SHORT):
                listen(most)
        readers: list[Any] = [program.readers[0] for program in of_folds[0]]
        truth = Truth.of(streams, source.is_event, source.length)
        return [
            Replay(truth, [each[point] for each in heard[: len(streams)]], reader.hop, reader.delay)
            for point, reader in enumerate(readers)
        ]


def _is_as_good(error: float, validated: float) -> bool:
    return bool(error <= allowed_for_stored(np.array(validated), whole_mistake=1))


def _in_events(front: Front, errors: list[float]) -> Front:
    """With these in the place of its losses on windows."""
    costs = slice(1, front.criterion or None)
    return replace(
        front,
        objectives=np.column_stack([errors, front.objectives[:, costs]]),
        objective_names=("event_error", *front.objective_names[costs]),
        loss=EVENT_ERROR,
        criterion=0,
        criterion_errors=None,
    )


def _mistakes(held_out: HeldOut, points: list[tuple[Replay, Trigger]], seed: int) -> Labelled:
    """The windows that led up to each false alarm at the lowest threshold, rightly labelled."""
    truth, ends = points[0][0].truth, []
    for replay, trigger in points:
        outcome = replay.outcome(replace(trigger, threshold=0.0))
        peaks = outcome.firings.times[outcome.is_false] - replay.latency - trigger.wait * replay.hop
        ends.append(peaks[:, None] - replay.hop * np.arange(-1, 2 + 2**trigger.shift // 2))
    middles = np.unique(np.concatenate(ends, axis=None)) - (truth.length - 1) // 2
    most = int(_SHARE_OF_MISTAKES * most_windows(held_out.source))
    middles = middles[sample_rows(len(middles), most, seed)]
    return Labelled.joined(
        Labelled.of(held_out.source, stream, middles - offset)
        for offset, (_, stream) in zip(truth.offsets, held_out.streams(seed), strict=False)
    )
