"""The windows that the commands fit on and predict, and the outlines that a RUN keeps of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from paretolearn.data.dataset import Dataset, Schema
from paretolearn.data.kinds.spelling import canonical
from paretolearn.data.loading import blaming
from paretolearn.data.signals.cutting import Cut, Cutting, Duration, Spans, short_take
from paretolearn.data.signals.folders import is_collection
from paretolearn.data.signals.formats import AUDIO, TABLE
from paretolearn.data.signals.loading import Recordings, load_recordings, load_recordings_like
from paretolearn.data.signals.takes import Take
from paretolearn.data.table import Column, listed
from paretolearn.program.ops.feature import LONGEST_WINDOW
from paretolearn.program.ops.log_mel import LogMel
from paretolearn.program.ops.spectrum import FRAMES

_N_BANDS = 8
_N_EXAMPLES, _MOST_TARGETS_DRAWN = 3, 24
_MOST_STRETCHES, _SHORTEST_STRETCH, _N_HEIGHTS = 32, 4, 36
_STRETCHES_OF_A_STREAM = 320
_MOST_AVERAGED, _SHORTEST_SOUND = 1000, 256
_LOWER_AUDIO_RATES = (16_000.0, 8_000.0)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WindowSet(Dataset):
    """Windows and their targets. As a `Dataset` it holds their usual features, for baselines.

    Attributes
    ----------
    windows : ndarray of shape (n_windows, n_channels, n_samples)
    channels : list of str
    file_schema : Schema
    starts : ndarray of shape (n_windows,)
        The first sample of each, with all recordings on one line.
    levels : ndarray of shape (n_windows, n_levels)
        Each window's groups, coarsest first: the user's, its file, its recording, and its run of
        one class.
    """

    windows: np.ndarray
    channels: list[str]
    file_schema: Schema
    cutting: Cutting
    starts: np.ndarray
    levels: np.ndarray

    _BY_ROW: ClassVar[tuple[str, ...]] = (*Dataset._BY_ROW, "windows", "starts", "levels")

    @classmethod
    def of(cls, recordings: Recordings, cutting: Cutting) -> Self:
        """If the recordings have no targets, `y` is a placeholder."""
        takes, channels, schema = recordings.takes, recordings.channel_names, recordings.schema
        cut = cutting.cut(takes)
        starts, levels, of_copies = cut.places(takes)
        X = usual_features(cut.windows, channels)
        columns = [Column(name, "number") for name in X]
        targets = [column for column in schema.columns if column.kind == "target"]
        names: list[Any] = [take.recording if take.group is None else take.group for take in takes]
        group_names = None
        if None not in names and (cutting.recording or takes[0].group is not None):
            group_names = np.array([canonical(name) or None for name in names], object)[cut.take]
        return cls(
            X=X,
            y=np.zeros(len(starts)) if cut.y is None else cut.y,
            columns=columns,
            schema=replace(schema, columns=[*columns, *targets]),
            notices=[*recordings.notices, *cut.notices, *of_copies],
            groups=levels[:, 0],
            group_names=group_names,
            windows=cut.windows,
            channels=channels,
            file_schema=schema,
            cutting=cutting,
            starts=starts,
            levels=levels,
        )


def load_windows(
    path: Path, window: Duration | None = None, hop: Duration | None = None, **reading: Any
) -> tuple[WindowSet, WindowSet | None]:
    """The training windows, and those that the files set aside for testing, if any."""
    train, test = load_sides(path, window, reading)
    with blaming(path):
        cutting = Cutting.for_takes(train.takes, train.layout, window, hop)
        windows = replace(WindowSet.of(train, cutting.for_training(train.takes)), cutting=cutting)
        if (
            not cutting.has_class_column
            and windows.task.names
            and len(classes := np.unique(windows.y)) < 2
        ):
            cure = "`names`" + ", or the column of classes with `target`" * (
                cutting.format == TABLE
            )
            raise ValueError(
                f"all its recordings have the class {listed(classes.tolist())}. Give a folder with "
                f"a file or a folder for each class, or say where the class is with {cure}."
            )
        return windows, None if test is None else WindowSet.of(test, cutting)


def load_sides(
    path: Path, window: Duration | None, reading: dict[str, Any]
) -> tuple[Recordings, Recordings | None]:
    """The training recordings, and those that the files set aside for testing, if any."""
    recordings = _load(path, window, reading)
    with blaming(path):
        if all(take.target is None for take in recordings.takes):
            raise ValueError("its recordings have no classes.")
        train, test = recordings, None
        if (is_test := recordings.is_test) is not None:
            takes = recordings.takes
            split = (
                f"The files set {is_test.sum():,} of {len(takes):,} recordings aside to test on."
            )
            train = replace(recordings, takes=[take for take in takes if not take.is_test])
            train = replace(train, notices=[*train.notices, split])
            test = replace(recordings, takes=[take for take in takes if take.is_test], notices=[])
    return train, test


def describe_recordings(
    path: Path, window: Duration | None = None, hop: Duration | None = None, **reading: Any
) -> dict[str, Any]:
    """How recordings are read and cut, ready for JSON. What would stop a fit is a warning."""
    recordings = _load(path, window, reading)
    takes, labels, warnings = recordings.takes, recordings.schema.labels, [*recordings.notices]
    spans, counts, cut = Spans.of(takes), {}, None
    if spans.targets is not None and labels:
        counts = dict(zip(labels, (spans.sizes @ spans.targets).tolist(), strict=True))
    elif spans.targets is not None:
        counts = pd.Series(spans.sizes).groupby(spans.targets).sum().rename(str).to_dict()
    try:
        cutting = Cutting.for_takes(takes, recordings.layout, window, hop)
        cut = cutting.for_training(takes).cut(takes)
        warnings += [*cut.notices, *cut.places(takes)[2]]
    except ValueError as error:
        warnings.append(f"A fit would stop: {error}")
    return {
        "recordings": len(takes),
        "shortest": min(map(len, takes)),
        "longest": max(map(len, takes)),
        "channels": recordings.channel_names,
        "sample_rate": recordings.sample_rate,
        "groups": len({take.group for take in takes} - {None}),
        "for_testing": sum(take.is_test for take in takes),
        "windows": cut and len(cut.windows),
        "window": cut and cut.windows.shape[2],
        "task": "labels" if labels else "numbers" if takes[0].is_numeric else "classes",
        "counts": counts,
        "warnings": warnings,
    }


def _load(path: Path, window: Duration | None, reading: dict[str, Any]) -> Recordings:
    """By default, audio gets the highest usual rate at which a short take fits in a window."""
    recordings = load_recordings(path, window=window, **reading)
    is_free = window is None and not reading.get("sample_rate")
    if not (is_free and recordings.layout.format == AUDIO and (rate := recordings.sample_rate)):
        return recordings
    sizes = np.array([len(take) for take in recordings.takes])
    seconds = sizes[sizes <= short_take(recordings.layout)].max(initial=0) / rate
    fitting = (each for each in (rate, *_LOWER_AUDIO_RATES) if each * seconds < LONGEST_WINDOW)
    return recordings.at_rate(next(fitting))


def load_windows_like(
    path: Path, training: WindowSet, *, has_target: bool, **formats: Any
) -> WindowSet:
    """Held-out or unlabelled windows, which are read and cut as those of `training` were."""
    like = training.file_schema, training.cutting, training.channels
    recordings = load_recordings_like(path, *like, needs_target=has_target, **formats)
    with blaming(path):
        return training.of(recordings, training.cutting)


def load_new_windows(
    path: Path,
    schema: Schema,
    cutting: Cutting,
    channels: list[str],
    required: list[str],
    **formats: Any,
) -> tuple[np.ndarray, pd.DataFrame, list[str]]:
    """Windows to predict, where each came from, and notices. Only `required` channels are read."""
    recordings = load_recordings_like(path, schema, cutting, channels, required=required, **formats)
    with blaming(path):
        cut = cutting.cut(recordings.takes)
    origins = _origins_of(cut, recordings.takes, cutting, is_collection(path))
    return cut.windows, origins, [*recordings.notices, *cut.notices]


def origins_of_samples(
    takes: Sequence[Take],
    numbers: np.ndarray,
    samples: np.ndarray,
    cutting: Cutting,
    with_file: bool,
) -> pd.DataFrame:
    """For `samples` of the takes with these `numbers`: as for windows, and each one's ``row``."""
    rows = _rows_in(takes, numbers, samples[:, None])[:, 0]
    return _with_names([("row", rows)], takes, numbers, cutting, with_file)


def _origins_of(cut: Cut, takes: Sequence[Take], cutting: Cutting, with_file: bool) -> pd.DataFrame:
    """For each window, its file and its recording where those tell anything, and its rows there."""
    ends = _rows_in(takes, cut.take, cut.starts[:, None] + [0, cutting.length - 1])
    columns = [("first_row", ends.min(axis=1)), ("last_row", ends.max(axis=1))]
    return _with_names(columns, takes, cut.take, cutting, with_file)


def _rows_in(takes: Sequence[Take], numbers: np.ndarray, samples: np.ndarray) -> np.ndarray:
    rows = np.empty(samples.shape, int)
    for take, own in pd.Series(numbers).groupby(numbers).indices.items():
        rows[own] = takes[take].rows_at(samples[own])
    return rows


def _with_names(
    columns: list[Any],
    takes: Sequence[Take],
    numbers: np.ndarray,
    cutting: Cutting,
    with_file: bool,
) -> pd.DataFrame:
    if takes[0].recording is not None:
        names = np.array([take.recording for take in takes], object)
        columns.insert(0, (cutting.recording or "series", names[numbers]))
    if with_file:
        columns.insert(0, ("file", np.array([take.file for take in takes], object)[numbers]))
    return pd.concat([pd.Series(values, name=name) for name, values in columns], axis=1)


def usual_features(windows: np.ndarray, channels: list[str]) -> pd.DataFrame:
    """The baselines' features: a few statistics of each channel, and its log energy in bands."""
    found: dict[str, np.ndarray] = {}
    for name, samples in zip(channels, windows.swapaxes(0, 1), strict=True):
        x = samples.astype(float)
        centred = x - x.mean(axis=1, keepdims=True)
        power = np.square(np.abs(np.fft.rfft(centred)[:, 1:]))
        own = {
            "mean": x.mean(axis=1),
            "deviation": x.std(axis=1),
            "least": x.min(axis=1),
            "greatest": x.max(axis=1),
            "change": np.abs(np.diff(x)).mean(axis=1),
            "crossings": np.diff(centred > 0).sum(axis=1).astype(float),
        }
        for number, band in enumerate(np.array_split(power, _N_BANDS, axis=1)):
            own[f"band {number}"] = np.log(band.sum(axis=1) + 1e-20)
        found |= {f"{statistic} of {name}": values for statistic, values in own.items()}
    return pd.DataFrame(found)


@dataclass(frozen=True, eq=False)
class Outlines:
    """What a RUN keeps of its recordings: how to cut more, and a few outlines to draw.

    It keeps no samples, since those may be someone's voice or gait.

    Attributes
    ----------
    examples : ndarray of shape (n_examples, n_channels, n_points)
        The `outline` of some windows. A RUN of format 3 has the windows themselves.
    targets : list of str
        The class or label that each is an example of.
    spectrograms : ndarray of shape (n_targets, n_frames, n_bands), or None
        For sound, the mean log-mel spectrogram of each distinct one of `targets`.
    """

    cutting: Cutting
    examples: np.ndarray
    targets: list[str]
    spectrograms: np.ndarray | None = None

    @classmethod
    def of(cls, data: WindowSet, seed: int) -> Self:
        subsets = data.task.subsets(data.task.encode(data.y))
        names, members = data.schema.labels or [*map(str, subsets)], subsets.values()
        rng, rows, targets, averaged = np.random.default_rng(seed), [], [], []
        for name, is_member in [*zip(names, members, strict=True)][:_MOST_TARGETS_DRAWN]:
            own = rng.permutation(np.flatnonzero(is_member))
            rows += own[:_N_EXAMPLES].tolist()
            targets += [name] * len(own[:_N_EXAMPLES])
            averaged += [own[:_MOST_AVERAGED]] * bool(len(own))
        spectrograms = None
        if data.cutting.format == AUDIO and data.cutting.length >= _SHORTEST_SOUND:
            rate = data.cutting.sample_rate
            spectrograms = np.array(
                [_mean_spectrogram(data.windows[own], rate) for own in averaged]
            )
        return cls(data.cutting, outline(data.windows[rows]), targets, spectrograms)

    @property
    def heights(self) -> np.ndarray:
        """The outlines, from 0 to 1."""
        is_outline = self.examples.dtype == np.uint8
        return (self.examples if is_outline else outline(self.examples)) / _N_HEIGHTS


@dataclass(frozen=True, eq=False)
class EventOutline:
    """What a RUN keeps of its held-out recordings of events: the outline of one stretch.

    Attributes
    ----------
    steps : ndarray of shape (n_channels, n_points)
        The `outline` of that stretch, which has `length` samples.
    spans : ndarray of shape (n_spans, 3)
        The start, the stop and the class of its events, and with -1 of its samples with no class.
    n_samples : int
        All held-out samples that have a class.
    is_joined : bool
        Whether any of them are of takes that were joined into streams.
    """

    steps: np.ndarray
    length: int
    spans: np.ndarray
    n_samples: int
    is_joined: bool

    @classmethod
    def of(cls, samples: np.ndarray, spans: np.ndarray, n_samples: int, is_joined: bool) -> Self:
        filled = pd.DataFrame(samples).ffill(axis=1).bfill(axis=1).fillna(0).to_numpy()
        steps = outline(filled[None], _STRETCHES_OF_A_STREAM)[0]
        return cls(steps, samples.shape[1], spans, n_samples, is_joined)

    @property
    def heights(self) -> np.ndarray:
        return self.steps / _N_HEIGHTS


def spectrogram_for_drawing(length: int, sample_rate: float | None) -> LogMel:
    """About 64 frames of a window of `length` samples, relative to its loudest band."""
    frame = next((frame for frame in FRAMES[1:] if frame >= length / 32), FRAMES[-1])
    hop = int(np.clip((length - frame) // 64, 1, frame))
    return LogMel.of(frame, hop, 32, sample_rate, lookahead=length // hop)


def _mean_spectrogram(windows: np.ndarray, sample_rate: float | None) -> np.ndarray:
    front = spectrogram_for_drawing(windows.shape[2], sample_rate)
    return np.rint(front(windows.astype(np.int32)).mean(axis=0)).astype(np.uint8)


def outline(windows: np.ndarray, most: int = _MOST_STRETCHES) -> np.ndarray:
    """The minimum and the maximum of a few stretches of each window, in turn, in coarse steps.

    A channel has the same scale in all windows.
    """
    n_stretches = np.clip(windows.shape[2] // _SHORTEST_STRETCH, 1, most)
    starts = np.arange(n_stretches) * windows.shape[2] // n_stretches
    ends = [extreme.reduceat(windows, starts, axis=2) for extreme in (np.minimum, np.maximum)]
    points = np.stack(ends, axis=3).reshape(*windows.shape[:2], -1).astype(float)
    low, span = (f(points, axis=(0, 2), keepdims=True) for f in (np.min, np.ptp))
    return np.rint(_N_HEIGHTS * (points - low) / np.where(span > 0, span, 1)).astype(np.uint8)
