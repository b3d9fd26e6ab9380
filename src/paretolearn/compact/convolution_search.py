"""The search among convolutional networks, on the first fold.

They take far longer to train than models of features do, so few are tried. One small network shows
whether they are worth it. Others then vary how it sees a window, and the best of those grows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from paretolearn.compact.convolutions.shape import Shape
from paretolearn.compact.families import FAMILIES, KINDS
from paretolearn.compact.families.convolution import Convolutions, weights_of
from paretolearn.compact.students import Candidate, Students, Trial
from paretolearn.search.driver import Driver

_FAMILY: Convolutions = FAMILIES["convolution"]  # type: ignore[assignment]
CONVOLUTION = KINDS.index(_FAMILY)
"""Its position in `KINDS`."""

_SEARCH_ENDS = 0.75  # as a share of `max_time`
# On short windows, features are hard to beat with fewer rows or samples than these.
_FEWEST_ROWS, _FEWEST_SAMPLES = 500, 48
_LEAST_GAIN, _CLEAR_GAIN = 0.03, 0.85  # in loss, and as a factor of it
_HOPEFUL_FOR_SOUND = 1.25
_WEIGHTS_FOR_A_ROW, _FEWEST_WEIGHTS, _MOST_WEIGHTS = 10, 2000, 32_000
_STEP_IN_SIZE, _LEAST_STEP_IN_SIZE = 2.4, 1.25


@dataclass(frozen=True, eq=False)
class ConvolutionSearch:
    """`students` have one budget, which is the user's limits.

    `rival` is the least loss of another family's trial on the held-out rows, or infinite.
    """

    students: Students
    rival: float
    trials: dict[Candidate, Trial] = field(default_factory=dict)

    def shortlist(self, driver: Driver) -> dict[Candidate, Trial]:
        """Those to train in full, smallest first. It is empty if convolutions lose."""
        data, (budget,) = self.students.sets[0], self.students.budgets
        signals = data.data.inputs.signals
        assert signals is not None
        is_wanted = signals.are_long or self.rival == np.inf
        is_enough = data.n_rows >= _FEWEST_ROWS and signals.like.length >= _FEWEST_SAMPLES
        if not (is_wanted or (is_enough and self.rival > _LEAST_GAIN)):
            return {}
        if not (shapes := _FAMILY.candidates(data, budget)):
            return {}
        kept: list[Shape] = []
        if self.rival == np.inf or (is_wanted and not driver.is_interrupted):
            with driver.unhurried():
                self._loss_of(shapes[0])
            kept = shapes[:1]
        if not driver.is_interrupted:
            with driver.stoppable(_SEARCH_ENDS):
                if not self._can_win(shapes[0], signals.are_long) and not is_wanted:
                    return {}
                kept = [self._best_of(shapes)]
                if not self._can_win(kept[0], signals.are_long):
                    return {}
                kept.extend(self._larger(kept[0]))
        return {each: self.trials[each] for each in map(_candidate, kept)}

    def _can_win(self, shape: Shape, are_long: bool) -> bool:
        """Sound gains much from full training, and a spectrogram ignores the recording's gain."""
        if are_long:
            return self._loss_of(shape) < _HOPEFUL_FOR_SOUND * self.rival + 3 * _LEAST_GAIN
        return self._loss_of(shape) < self.rival - _LEAST_GAIN

    def _best_of(self, shapes: list[Shape]) -> Shape:
        """A trial is brief and noisy, so only a clear gain displaces the likeliest."""
        best = min(shapes, key=self._loss_of)
        is_clear = self._loss_of(best) < _CLEAR_GAIN * self._loss_of(shapes[0]) - _LEAST_GAIN
        return best if is_clear else shapes[0]

    def _larger(self, first: Shape) -> Iterator[Shape]:
        """In even steps up to the largest that the rows and the budget allow, while that helps."""
        data, (budget,) = self.students.sets[0], self.students.budgets
        most = np.clip(_WEIGHTS_FOR_A_ROW * data.n_rows, _FEWEST_WEIGHTS, _MOST_WEIGHTS)
        n_first = weights_of(first, data)
        if most < _LEAST_STEP_IN_SIZE * n_first:
            return
        largest = _FAMILY.varied(first, most / n_first, data, budget)
        if (growth := weights_of(largest, data) / n_first) <= 1:
            return
        n_steps = max(round(np.log(growth) / np.log(_STEP_IN_SIZE)), 1)
        growths = growth ** (np.arange(1, n_steps) / n_steps)
        last = first
        for shape in [*(_FAMILY.varied(first, each, data, budget) for each in growths), largest]:
            if self._loss_of(last) < _LEAST_GAIN:
                return
            if shape != last:
                self._loss_of(last := shape)
                yield shape

    def _loss_of(self, shape: Shape) -> float:
        if (candidate := _candidate(shape)) not in self.trials:
            (self.trials[candidate],) = self.students.tried([candidate])
        return self.trials[candidate].loss


def _candidate(shape: Shape) -> Candidate:
    return Candidate(0, CONVOLUTION, shape)
