"""The values of thousands of features on thousands of windows, in compiled loops.

Each feature's own `formula` is the reference, and serves any kind that has no loop here. The loops
run over a batch of windows innermost, so that they vectorise whatever a feature's step.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from paretolearn.program.kernels import LARGEST
from paretolearn.program.ops.band_energy import FILTER_SHIFT, BandEnergy
from paretolearn.program.ops.changes import Change, Crossings, Disagreement, Magnitude, Rises, Turns
from paretolearn.program.ops.dilated import FilterCount
from paretolearn.program.ops.feature import integer_log
from paretolearn.program.ops.levels import Maximum, Mean, Minimum, Range
from paretolearn.program.ops.windows import Windows
from paretolearn.runtime.clock import check_deadline
from paretolearn.runtime.compiled import compiled

_SUM, _MINIMUM, _MAXIMUM, _RANGE, _CHANGE, _MAGNITUDE = range(6)
_RISES, _CROSSINGS, _TURNS, _BAND, _FILTER, _NO_LOOP = range(6, 12)
_LOOPS = {
    Mean: _SUM,
    Minimum: _MINIMUM,
    Maximum: _MAXIMUM,
    Range: _RANGE,
    Change: _CHANGE,
    Magnitude: _MAGNITUDE,
    Rises: _RISES,
    Crossings: _CROSSINGS,
    Turns: _TURNS,
    Disagreement: _TURNS,
    BandEnergy: _BAND,
    FilterCount: _FILTER,
}
_BATCH = 128


@dataclass(frozen=True, eq=False)
class Scanner:
    """Gives what `reader` does, from windows that are already its integers.

    Attributes
    ----------
    table : ndarray of shape (n_features, 10)
        Each feature's loop, channel, start, stop, step and lag, and then its loop's own numbers.
    taps : ndarray
        Those of all band-pass filters.
    """

    reader: Windows
    table: np.ndarray
    taps: np.ndarray

    @classmethod
    def of(cls, reader: Windows) -> Self:
        table = np.zeros((reader.width, 10), np.int64)
        taps: list[int] = []
        each: Any
        own: tuple[int, ...]
        for row, each in zip(table, reader.features, strict=True):
            loop, lag, own = _LOOPS.get(type(each), _NO_LOOP), each.lag, ()
            if loop == _FILTER:
                lag, own = each.dilation, (*each.doubled, each.threshold)
            elif loop == _BAND:
                own = len(taps), len(taps) + len(each.taps)
                taps += each.taps
            elif loop in (_CROSSINGS, _TURNS):
                own = each.compared if loop == _TURNS else (each.level,)
            row[: 6 + len(own)] = loop, each.channel, each.start, each.stop, each.step, lag, *own
        return cls(reader, table, np.array(taps, np.int32))

    def __call__(self, integers: np.ndarray) -> np.ndarray:
        """The (windows x features) of (windows x channels x samples)."""
        features, loops = self.reader.features, self.table[:, 0]
        logged = np.flatnonzero(np.isin(loops, (_RANGE, _CHANGE, _MAGNITUDE, _BAND)))
        means = np.flatnonzero(loops == _SUM)
        shifts = np.array([features[place].shift for place in means], np.int32)[:, None]
        X = np.empty((len(integers), len(features)), np.float32)
        for start in range(0, len(X), _BATCH):
            check_deadline()
            signals = self.reader.signals(integers[start : start + _BATCH].astype(np.int32))
            totals = _totals(
                np.ascontiguousarray(signals.transpose(1, 2, 0)), self.table, self.taps
            )
            totals[logged] = integer_log(totals[logged])
            totals[means] >>= shifts
            for place in np.flatnonzero(loops == _NO_LOOP):
                totals[place] = features[place](signals)
            X[start : start + _BATCH] = np.maximum(totals, -LARGEST).T
        return X


@cache
def compile_scanning() -> None:
    """Only the first call after installing takes long."""
    _totals(np.zeros((1, 1, 1), np.int32), np.zeros((0, 10), np.int64), np.zeros(0, np.int32))


@compiled()
def _totals(signals: np.ndarray, table: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """From (signals x samples x windows), each feature's total before its last step."""
    totals = np.zeros((len(table), signals.shape[2]), np.int32)
    spare, first = np.empty(signals.shape[2], np.int32), 0
    while first < len(table):
        row, end = table[first], first + 1
        if row[0] == _FILTER:  # its thresholds are adjacent, and share its outputs
            while end < len(table) and (table[end, :9] == row[:9]).all():
                end += 1
            _count(signals[row[1]], table[first:end], totals[first:end], spare)
        elif row[0] == _BAND:
            _add_band(signals[row[1]], row, taps[row[6] : row[7]], totals[first], spare)
        elif row[0] != _NO_LOOP:
            _add_plain(signals, row, totals[first], spare)
        first = end
    return totals


@compiled()
def _count(x: np.ndarray, rows: np.ndarray, counts: np.ndarray, output: np.ndarray) -> None:
    start, stop, step, d = rows[0, 2], rows[0, 3], rows[0, 4], rows[0, 5]
    for t in range(start - 8 * d, stop - 8 * d, step):
        x0, x1, x2, x3, x4 = x[t], x[t + d], x[t + 2 * d], x[t + 3 * d], x[t + 4 * d]
        x5, x6, x7, x8 = x[t + 5 * d], x[t + 6 * d], x[t + 7 * d], x[t + 8 * d]
        a, b, c = x[t + rows[0, 6] * d], x[t + rows[0, 7] * d], x[t + rows[0, 8] * d]
        for i in range(len(output)):
            nine = x0[i] + x1[i] + x2[i] + x3[i] + x4[i] + x5[i] + x6[i] + x7[i] + x8[i]
            output[i] = 3 * (a[i] + b[i] + c[i]) - nine
        for k in range(len(rows)):
            threshold, count = np.int32(rows[k, 9]), counts[k]
            for i in range(len(output)):
                count[i] += output[i] > threshold


@compiled()
def _add_band(
    x: np.ndarray, row: np.ndarray, taps: np.ndarray, total: np.ndarray, output: np.ndarray
) -> None:
    for t in range(row[2], row[3], row[4]):
        output[:] = 0
        for k, tap in enumerate(taps):
            newer, older = x[t - k], x[t - row[5] + k]
            for i in range(len(total)):
                output[i] += tap * (newer[i] - older[i])
        for i in range(len(total)):
            total[i] += abs(output[i]) >> FILTER_SHIFT


@compiled()
def _add_plain(signals: np.ndarray, row: np.ndarray, total: np.ndarray, low: np.ndarray) -> None:
    loop, x, lag, n = row[0], signals[row[1]], row[5], len(total)
    is_extreme = _MINIMUM <= loop <= _RANGE
    for i in range(n if is_extreme else 0):
        total[i] = low[i] = x[row[2], i]
    for t in range(row[2], row[3], row[4]):
        now, before = x[t], x[t - lag]
        if loop == _SUM:
            for i in range(n):
                total[i] += now[i]
        elif is_extreme:
            for i in range(n):
                total[i], low[i] = max(total[i], now[i]), min(low[i], now[i])
        elif loop in (_CHANGE, _MAGNITUDE):
            sign = np.int32(-1 if loop == _CHANGE else 1)
            for i in range(n):
                total[i] += abs(np.int32(now[i] + sign * before[i]))
        elif loop == _RISES:
            for i in range(n):
                total[i] += now[i] > before[i]
        elif loop == _CROSSINGS:
            level = np.int32(row[6])
            for i in range(n):
                total[i] += (now[i] > level) != (before[i] > level)
        else:
            other, its_before = signals[row[6], t - row[7]], signals[row[6], t - row[7] - lag]
            for i in range(n):
                total[i] += (now[i] > before[i]) != (other[i] > its_before[i])
    for i in range(n if loop in (_MINIMUM, _RANGE) else 0):
        total[i] = low[i] if loop == _MINIMUM else total[i] - low[i]
