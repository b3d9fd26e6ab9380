"""The page's charts, laid out in percentages so that they fit any width with text of one size."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from paretolearn.estimators.run import GUESSING
from paretolearn.pareto.costs import CYCLES
from paretolearn.report.plot_data import Level, Lines, Scatter, Series

# As many labels as fit side by side on a phone.
_MOST_TICKS = 6
_MARGIN = 0.05

# Guessing may stretch an axis by this share. Further off, it would flatten the front.
_ROOM_FOR_GUESSING = 0.6
_MOST_SPOTS = 10
_FEWEST_MISSES_SHOWN = 0.5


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
        if np.isclose(low, high, rtol=1e-9, atol=0):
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


@dataclass(frozen=True)
class Dot:
    point: int
    left: float
    top: float
    depth: float


@dataclass(frozen=True)
class Mark:
    """A baseline. It may lie off the chart, and has no `left` if it has no size."""

    name: str
    value: float
    left: float | None
    top: float


@dataclass(frozen=True)
class Chart:
    """Places are percentages from the left and the top, and paths are SVG's ``points``.

    `cloud` is a path's ``d``, with a stroke of no length for each of many small dots.
    """

    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: dict[str, str]
    band: str = ""
    dots: list[Dot] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    spots: list[tuple[float, float]] = field(default_factory=list)
    cloud: str = ""


def front_charts(found: Scatter, held_out: Scatter) -> dict[str, Chart | None]:
    """The search's view and the held-out one: on the same axes, as far as they measure the same.

    Cycles, which shade the search's view, get a third chart instead.
    """
    sizes = [level.x for level in held_out.levels if level.x is not None]
    along = replace(found.x, values=np.append(found.x.values, sizes))
    x = Scale.over(along.values, along.is_logarithmic)
    is_same = found.y.title.split(maxsplit=1)[1:] == held_out.y.title.split(maxsplit=1)[1:]
    y, held_out_y = (
        _height_scale([found, held_out] if is_same else [p]) for p in (found, held_out)
    )
    by_cycles, own_x = None, x
    if (cycles := found.shade) is not None and cycles.title == CYCLES.name:
        found, of_cycles = (
            replace(found, shade=None),
            Scale.over(cycles.values, cycles.is_logarithmic),
        )
        by_cycles = _scatter_chart(replace(found, x=cycles), of_cycles, y)
        own_x = Scale.over(found.x.values, found.x.is_logarithmic)  # narrow, so no room to spare
    return {
        "found": _scatter_chart(found, own_x, y),
        "by_cycles": by_cycles,
        "held_out": _scatter_chart(held_out, x, held_out_y),
    }


def lines_chart(plot: Lines) -> Chart:
    first, *_ = curves = list(plot.curves.values())
    x = Scale.over(plot.generations.values, False)
    y = Scale.over(np.concatenate([curve.values for curve in curves]), False)
    lefts = x.percent(plot.generations.values)
    lines = {name: _path(lefts, _tops(y, curve.values)) for name, curve in plot.curves.items()}
    return _frame(plot.generations, x, first, y, lines)


def curve_chart(along: Series, up: Series, *, with_diagonal: bool) -> Chart:
    """Both axes start at 0. With the diagonal, they are the same."""
    x, y = Scale(0, 1, False), Scale.over(np.append(up.values, 0), False)
    lines = {}
    if with_diagonal:
        x = y = Scale.over(np.concatenate([along.values, up.values, [0]]), False)
        ends = np.array([x.low, x.high])
        lines["mean"] = _path(x.percent(ends), _tops(y, ends))
    lefts, tops = x.percent(along.values), _tops(y, up.values)
    frame = _frame(along, x, up, y, lines | {"curve": _path(lefts, tops)})
    has_spots = with_diagonal or len(lefts) <= _MOST_SPOTS
    return replace(frame, spots=list(zip(lefts, tops, strict=True))) if has_spots else frame


def cloud_chart(
    along: Series,
    up: Series,
    x_ends: np.ndarray,
    y_ends: np.ndarray,
    ideal: np.ndarray,
    reach: np.ndarray | None = None,
) -> Chart:
    """A dot for each row, about a line that has the heights `ideal` at the two `x_ends`.

    A band lies within `reach` of that line.
    """
    x, y = Scale.over(x_ends, False), Scale.over(y_ends, False)
    frame = _frame(along, x, up, y, {"mean": _path(x.percent(x_ends), _tops(y, ideal))})
    places = zip(x.percent(along.values), _tops(y, up.values), strict=True)
    frame = replace(frame, cloud="".join(f"M{left:.1f} {top:.1f}h0" for left, top in places))
    if reach is None:
        return frame
    lefts, edges = x.percent(x_ends[[0, 1, 1, 0]]), np.append(ideal + reach, (ideal - reach)[::-1])
    return replace(frame, band=_path(lefts, _tops(y, edges).clip(0, 100)))


def threshold_chart(curves: dict[str, tuple[Series, Series]], at: int) -> Chart:
    """Lines of (along, up) over some thresholds, each with a spot at the position `at`."""
    (along, up), *_ = pairs = list(curves.values())
    x = Scale.over(np.concatenate([[0], *(own.values for own, _ in pairs)]), False)
    # The highest thresholds miss everything, and would flatten the part that anyone chooses from.
    worst = max(_FEWEST_MISSES_SHOWN, *(2 * own.values[at] for _, own in pairs))
    y, lines, spots = Scale(0, min(worst, 1), False), {}, []
    for name, (lefts, tops) in curves.items():
        places = x.percent(lefts.values), _tops(y, tops.values)
        lines[name] = _path(*(each[places[1] >= 0] for each in places))
        spots.append((places[0][at], places[1][at]))
    return replace(_frame(along, x, up, y, lines), spots=spots)


def _height_scale(plots: list[Scatter]) -> Scale:
    levels = [level for plot in plots for level in plot.levels]
    values = np.concatenate(
        [*(plot.y.values for plot in plots), [lv.y for lv in levels if lv.name != GUESSING]]
    )
    up = replace(plots[0].y, values=values)
    scale = Scale.over(values, up.is_share and up.is_logarithmic)
    reach = 50 + 100 * _ROOM_FOR_GUESSING
    near = [level.y for level in levels if abs(scale.percent(level.y) - 50) <= reach]
    return Scale.over(np.append(values, near), scale.is_logarithmic)


def _scatter_chart(plot: Scatter, x: Scale, y: Scale) -> Chart:
    points = np.flatnonzero(np.isfinite(plot.y.values))
    lefts, values = x.percent(plot.x.values[points]), plot.y.values[points]
    tops, depths, band = _tops(y, values), np.ones(len(points)), ""
    if plot.shade is not None:
        shades = plot.shade.values[points]
        depths = np.round(1 - 0.75 * (shades - shades.min()) / np.ptp(shades), 2)
    if plot.errors is not None:
        edges = np.append(values + plot.errors[points], (values - plot.errors[points])[::-1])
        band = _path(np.append(lefts, lefts[::-1]), _tops(y, edges).clip(0, 100))
    return replace(
        _frame(plot.x, x, plot.y, y, {"front": _path(lefts, tops)} if plot.is_joined else {}),
        band=band,
        dots=[Dot(*dot) for dot in zip(points.tolist(), lefts, tops, depths, strict=True)],
        marks=[_mark(level, x, y) for level in plot.levels],
    )


def _frame(along: Series, x: Scale, up: Series, y: Scale, lines: dict[str, str]) -> Chart:
    x_title, y_title = (
        series.title + (", on a log scale" if scale.is_logarithmic else "")
        for series, scale in ((along, x), (up, y))
    )
    y_ticks = [(round(100 - place, 2), label) for place, label in y.ticks(up)]
    return Chart(x_title, y_title, x.ticks(along), y_ticks, lines)


def _mark(level: Level, x: Scale, y: Scale) -> Mark:
    left = None if level.x is None else x.percent(level.x)
    return Mark(level.name, level.y, left, float(_tops(y, level.y)))


def _tops(y: Scale, values: np.ndarray | float) -> np.ndarray:
    return np.round(100 - y.percent(values), 2)


def _path(lefts: np.ndarray, tops: np.ndarray) -> str:
    pairs = zip(lefts, tops, strict=True)
    return " ".join(f"{left:g},{top:g}" for left, top in pairs if np.isfinite(top))
