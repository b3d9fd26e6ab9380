"""A run on windows: what a point computes, in words, and drawings of each class."""

from typing import Any

import numpy as np

from paretolearn.data.table import counted
from paretolearn.estimators.run import Run
from paretolearn.program.ops.window_reader import WindowReader

LANE = 40
"""The height of a channel's lane in a drawing."""

_MOST_CHANNELS = 9


def texts_of(run: Run, point: int) -> dict[str, str]:
    """The point's ``"channels"`` in a sentence, and its ``"features"`` on a line each."""
    if run.recordings is None:
        return {}
    reader = _reader(run, point)
    read = [reader.channels[channel] for channel in reader.read_channels]
    spare = [name for name in reader.channels if name not in read]
    sentence = f"It computes {counted(reader.width, 'feature')} of {', '.join(read)}."
    sentence += f" These can stay off: {', '.join(spare)}." * bool(spare)
    return {"channels": sentence, "features": "\n".join(reader.names)}


def drawings_of(run: Run) -> dict[str, Any] | None:
    """SVG paths of some windows of each class. A channel has the same scale in all."""
    if run.recordings is None:
        return None
    reader = _reader(run, run.point)
    shown, heights = shown_channels(run), run.recordings.heights
    rows: dict[str, list[list[str]]] = {}
    for target, lines in zip(run.recordings.targets, lanes_of(heights[:, shown]), strict=True):
        rows.setdefault(target, []).append(lines)
    return {
        "channels": [reader.channels[channel] for channel in shown],
        "rows": rows,
        "box": f"0 0 {heights.shape[2] - 1} {LANE * len(shown)}",
    }


def shown_channels(run: Run) -> list[int]:
    """As many as can be drawn, of which those that the picked point reads come first."""
    reader = _reader(run, run.point)
    shown = sorted(range(len(reader.channels)), key=lambda c: c not in reader.read_channels)
    return sorted(shown[:_MOST_CHANNELS])


def lanes_of(heights: np.ndarray) -> list[list[str]]:
    """For (outlines x channels x points) from 0 to 1: an SVG path for each channel, in its lane."""
    depths = 2 + (LANE - 4) * (1 - heights) + LANE * np.arange(heights.shape[1])[:, None]
    return [[*map(_path, each)] for each in np.rint(depths).astype(int)]


def _reader(run: Run, point: int) -> WindowReader:
    return run.model.search_.models_[point].readers[0]


def _path(depths: np.ndarray) -> str:
    return f"M0 {depths[0]}l" + " ".join(f"1 {step}" for step in np.diff(depths))
