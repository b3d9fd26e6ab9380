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
    shown = sorted(range(len(reader.channels)), key=lambda c: c not in reader.read_channels)
    shown = sorted(shown[:_MOST_CHANNELS])
    depths = 2 + (LANE - 4) * (1 - run.recordings.heights[:, shown])
    depths = np.rint(depths + LANE * np.arange(len(shown))[:, None]).astype(int)
    rows: dict[str, list[list[str]]] = {}
    for target, window in zip(run.recordings.targets, depths, strict=True):
        rows.setdefault(target, []).append([*map(_path, window)])
    return {
        "channels": [reader.channels[channel] for channel in shown],
        "rows": rows,
        "box": f"0 0 {depths.shape[2] - 1} {LANE * len(shown)}",
    }


def _reader(run: Run, point: int) -> WindowReader:
    return run.model.search_.models_[point].readers[0]


def _path(depths: np.ndarray) -> str:
    return f"M0 {depths[0]}l" + " ".join(f"1 {step}" for step in np.diff(depths))
