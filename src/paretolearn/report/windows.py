"""A run on windows: what a point computes, in words, and drawings of each class."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np

from paretolearn.data.signals.windows import spectrogram_for_drawing
from paretolearn.data.table import counted
from paretolearn.estimators.run import Run
from paretolearn.explanation.filters import drawn_filters, filters_of, samples_read
from paretolearn.program.ops.dilated import FilterCount
from paretolearn.program.ops.log_mel import LogMel
from paretolearn.program.ops.network import Network
from paretolearn.program.ops.window_reader import WindowReader

LANE = 40
"""The height of a channel's lane in a drawing."""

_MOST_CHANNELS, _MOST_FILTERS = 9, 12


def texts_of(run: Run, point: int) -> dict[str, str]:
    """The point's ``"channels"`` in a sentence, and its ``"features"`` on a line each."""
    if run.recordings is None:
        return {}
    reader = _reader(run, point)
    read = [reader.channels[channel] for channel in reader.read_channels]
    spare = [name for name in reader.channels if name not in read]
    sentence = f"It computes {counted(reader.width, 'feature')} of {', '.join(read)}."
    sentence += f" These can stay off: {', '.join(spare)}." * bool(spare)
    lines = _stages_of(reader) if isinstance(reader, Network) else reader.names
    return {"channels": sentence, "features": "\n".join(lines)}


def _stages_of(reader: Network) -> list[str]:
    """A learned filter has no name that would say more than this."""
    front, (n_frames, *n_positions) = reader.front, reader.lengths
    first = f"{n_frames:,} means of {counted(front.hop, 'sample')} of each channel"
    if isinstance(front, LogMel):
        first = (
            f"a spectrogram of {n_frames:,} frames and {front.width} mel bands, less its level; a "
            f"frame has {front.spectrum.frame:,} samples, and one starts every {front.hop:,}"
        )
    layers = [
        f"{layer.width} learned filters of {layer.taps} taps, at {counted(n, 'position')}"
        for layer, n in zip(reader.layers, n_positions, strict=True)
    ]
    where = f"each of {reader.parts} parts of the window" if reader.parts > 1 else "the window"
    last = f"each filter's {'maximum' if reader.pooling == 'max' else 'mean'} over {where}"
    return [f"{number}. {line}" for number, line in enumerate([first, *layers, last], start=1)]


def spectrograms_of(run: Run) -> dict[str, Any] | None:
    """For sound: a picture for each class as a data URL, and the labels of their common axes."""
    if run.recordings is None or (means := run.recordings.spectrograms) is None:
        return None
    from matplotlib.image import imsave  # slow to import, and only sound needs it

    cutting, pictures = run.recordings.cutting, {}
    rate = cutting.sample_rate or 1
    for target, mean in zip(dict.fromkeys(run.recordings.targets), means, strict=True):
        imsave(png := BytesIO(), mean.T, 0, max(means.max(), 1), "magma", "png", "lower")
        pictures[target] = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
    spectrum = spectrogram_for_drawing(cutting.length, cutting.sample_rate).spectrum
    edges = np.array(spectrum.edges) * rate / spectrum.frame
    return {
        "pictures": pictures,
        "hertz": [f"{hertz / 1000:.2g} kHz" for hertz in edges[[-1, len(edges) // 2, 1]]],
        "duration": f"{cutting.length / rate:.2g} s",
    }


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


def main_filters(run: Run) -> list[dict[str, Any]]:
    """The picked point's most important filters, each with its words and its drawings."""
    program = run.model.search_.models_[run.point] if run.recordings else None
    if not (program and (features := filters_of(program))):
        return []
    reader, drawn = program.readers[0], drawn_filters(program)
    shares = run.model._explainer(run.point).importances()
    names_of: dict[FilterCount, list[str]] = {}
    for name, feature in features.items():
        names_of.setdefault(feature.scan, []).append(name)
    of_filters = ((scan, shares[names]) for scan, names in names_of.items())
    largest = sorted(of_filters, key=lambda pair: -pair[1].sum())[:_MOST_FILTERS]
    return [
        {
            **drawn.loc[own.index[0]],
            "signal": reader.signal_names[scan.channel],
            "span": _duration(scan.reach + 1, reader.sample_rate),
            "share": f"{own.sum():.1%}",
            **_filter_drawing(scan, reader.length),
        }
        for scan, own in largest
    ]


def _duration(n_samples: int, rate: float | None) -> str:
    return f"{1000 * n_samples / rate:,.4g} ms" if rate else counted(n_samples, "sample")


def _filter_drawing(scan: FilterCount, length: int) -> dict[str, Any]:
    """On the window's own axis: the samples that it reads, and its taps in the middle of those."""
    read = samples_read(scan)
    first = read.start + (len(read) - scan.reach) // 2
    points = (
        f"{first + tap * scan.dilation} {6 if weight > 0 else LANE - 6}"
        for tap, weight in enumerate(scan.weights)
    )
    return {
        "box": f"0 0 {length - 1} {LANE}",
        "read": f"M{read[0]} 0H{read[-1]}V{LANE}H{read[0]}z",
        "path": "M" + "L".join(points),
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
