"""An axis of the page's charts: where a value lies along it, and round ticks."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from paretolearn.report.plot_data import Series

# As many labels as fit side by side on a phone.
_MOST_TICKS = 6
_MARGIN = 0.05


@dataclass(frozen=True)
class Scale:
    """`low` and `high` are the least and the greatest value, and stand a margin from the ends."""

    low: float
    high: float
    is_logarithmic: bool

    @classmethod
    def over(cls, values: np.ndarray, is_logarithmic: bool) -> Self:
        known = values[np.isfinite(values)]
        low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
        if np.isclose(low, high):
            low, high = sorted([0.0, 2 * low or 1.0])
        return cls(low, high, is_logarithmic and low > 0)

    def percent(self, values: Any) -> Any:
        """How far along the axis the values lie, from 0 to 100."""
        if self.is_logarithmic:
            ratios = np.maximum(np.divide(values, self.low), np.finfo(float).tiny)
            share = np.log(ratios) / np.log(self.high / self.low)
        else:
            share = np.subtract(values, self.low) / (self.high - self.low)
        return np.round(100 * (_MARGIN + (1 - 2 * _MARGIN) * share), 2)

    def ticks(self, series: Series) -> list[tuple[float, str]]:
        """The place and the label of each tick, at the finest round step that gives few enough."""
        for values in self._round_values(series):
            places = self.percent(values)
            inside = (places >= 0) & (places <= 100) & ((values >= 0) | (self.low < 0))
            if inside.sum() <= _MOST_TICKS:
                break
        return [(p, series.label(v)) for p, v in zip(places[inside], values[inside], strict=True)]

    def _round_values(self, series: Series) -> list[np.ndarray]:
        """Ever sparser sets of values that cover the axis."""
        if self.is_logarithmic and series.base == 2:
            return [2.0 ** np.arange(0, 50, step) for step in (1, 2, 5, 10)]
        if self.is_logarithmic:
            powers = 10.0 ** np.arange(0 if series.is_whole else -12, 13)
            within = [np.outer(powers, steps).ravel() for steps in ((1, 2, 5), (1, 3))]
            return [*within, powers, powers[::2], powers[::3]]
        span = self.high - self.low
        base, multiples = 10.0 ** np.floor(np.log10(span / 10)), (1, 2, 5, 10, 20, 50)
        if series.base == 2:
            base, multiples = 2.0 ** np.floor(np.log2(span / 10)), (1, 2, 4, 8, 16, 32)
        steps = [max(base * times, 1) if series.is_whole else base * times for times in multiples]
        return [step * np.arange(self.low // step - 1, self.high // step + 3) for step in steps]
