"""Plot data onto matplotlib axes. A user's text is never parsed as mathematics."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap

from paretolearn.report.plot_data import Lines, Scatter, Series

_BLUE, _ORANGE, _GREY = "#2458a6", "#d9620f", "#69727d"
_SHADES = LinearSegmentedColormap.from_list("blues", [_BLUE, "#d5e3f6"])
_SIDES = ListedColormap(["#b9cfee", "#ffffff", _BLUE])
_LONGEST_NAME = 24
_MOST_LARGE_NAMES = 30
_MOST_NAMES = 120


def draw_scatter(ax: Axes, plot: Scatter) -> None:
    x, y = plot.x.values, plot.y.values
    area = 26 if len(x) <= 60 else 10
    if plot.is_joined:
        ax.plot(x, y, color=_BLUE, linewidth=1, alpha=0.4)
    if plot.errors is not None:
        edges = np.append(y + plot.errors, (y - plot.errors)[::-1])
        there_and_back = np.append(x, x[::-1])
        ax.fill(there_and_back, edges, color=_BLUE, alpha=0.15, linewidth=0, label="standard error")
    if plot.shade is None:
        ax.scatter(x, y, area, color=_BLUE, linewidths=0, zorder=3)
    else:
        dots = ax.scatter(
            x, y, area, plot.shade.values, cmap=_SHADES, edgecolors=_BLUE, linewidths=0.5, zorder=3
        )
        _format(ax.figure.colorbar(dots, ax=ax, aspect=30).ax.yaxis, plot.shade)
    if plot.picked is not None:
        where = x[plot.picked], y[plot.picked]
        ax.scatter(*where, 90, color=_ORANGE, edgecolors="white", zorder=4, label="picked")
    if plot.x.is_logarithmic:
        ax.set_xscale("log")
    _format(ax.xaxis, plot.x)
    _format(ax.yaxis, plot.y)
    if plot.picked is not None or plot.errors is not None:
        _legend(ax)


def draw_lines(ax: Axes, plot: Lines) -> None:
    marker = "o" if len(plot.generations.values) == 1 else ""
    for (name, curve), colour in zip(plot.curves.items(), (_BLUE, _GREY), strict=True):
        ax.plot(plot.generations.values, curve.values, color=colour, marker=marker, label=name)
    _format(ax.xaxis, plot.generations)
    _format(ax.yaxis, curve)
    _legend(ax)


def draw_code(ax: Axes, code: np.ndarray, classes: Sequence[str]) -> None:
    """Dark for a learner's +1 classes, light for its -1 classes, white for those left out."""
    ax.imshow(code, cmap=_SIDES, vmin=-1, vmax=1, aspect="auto", interpolation="none")
    ax.grid(False)
    ax.spines[:].set_visible(False)
    n_rows, n_columns = code.shape
    if max(code.shape) <= _MOST_NAMES:
        ax.hlines(np.arange(1, n_rows) - 0.5, -0.5, n_columns - 0.5, "white", linewidth=0.8)
        ax.vlines(np.arange(1, n_columns) - 0.5, -0.5, n_rows - 0.5, "white", linewidth=0.8)
    _name_ticks(ax.yaxis, classes)
    _format(ax.xaxis, Series("learner", np.arange(n_columns), is_whole=True))
    ax.set_ylabel("class")


def draw_features(ax: Axes, shares: Sequence[tuple[str, float]]) -> None:
    values = np.array([share for _, share in shares])
    ax.barh(range(len(shares)), values, color=_BLUE)
    ax.invert_yaxis()
    _name_ticks(ax.yaxis, [name for name, _ in shares])
    _format(ax.xaxis, Series.of_shares("share of the front's points that use it", values))


def _format(axis: Any, series: Series) -> None:
    locator: ticker.Locator
    if axis.get_scale() != "log":
        locator = ticker.MaxNLocator(6, steps=[1, 2, 5], integer=series.is_whole, min_n_ticks=1)
    elif series.base == 2:
        locator = ticker.LogLocator(base=2, numticks=7)
    else:
        locator = ticker.LogLocator(subs=(1, 3))
    axis.set_major_locator(locator)
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda tick, _: series.label(tick))
    axis.set_label_text(series.title)


def _legend(ax: Axes) -> None:
    """Above the axes, where it hides no point."""
    style = {"frameon": False, "borderpad": 0, "handletextpad": 0.4, "columnspacing": 1.2}
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, **style)


def _name_ticks(axis: Any, names: Sequence[str]) -> None:
    if len(names) <= _MOST_NAMES:
        short = [n if len(n) <= _LONGEST_NAME else f"{n[:12]}…{n[-11:]}" for n in names]
        size = "medium" if len(names) <= _MOST_LARGE_NAMES else "x-small"
        axis.set_ticks(range(len(names)), short, parse_math=False, size=size)
