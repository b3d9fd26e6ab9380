"""What is passed to an estimator for windows, as windows: arrays, recordings, or a `WindowSet`."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from paretolearn.data.dataset import Schema
from paretolearn.data.signals import arrays
from paretolearn.data.signals.cutting import Cut, Cutting, Layout, check_rate, in_samples
from paretolearn.data.signals.loading import Recordings
from paretolearn.data.signals.takes import Take
from paretolearn.data.signals.windows import WindowSet
from paretolearn.data.table import counted
from paretolearn.evaluation.splitting import checked_weights
from paretolearn.evaluation.ties import Ties
from paretolearn.events.validation import Detection
from paretolearn.program.ops.window_reader import WindowReader
from paretolearn.tasks import Regression, Task
from paretolearn.window_features.folds import GAP, Units, validation_groups


@dataclass(frozen=True, eq=False)
class GivenRecordings:
    """The recordings of a fit, at the model's rate, as takes that have their targets and groups."""

    takes: list[Take]
    weights: np.ndarray | None
    channels: list[str]
    schema: Schema
    layout: Layout

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, weights: Any, groups: Any) -> Self:
        """By the `window` and the `sample_rate` of `model`."""
        check_rate(model.sample_rate)
        rate = model.sample_rate and float(model.sample_rate)
        if isinstance(X, Recordings):
            rate = rate or X.sample_rate
            takes, channels, schema, layout = X.takes, X.channel_names, X.schema, X.layout
        else:
            takes = [Take(samples) for samples in arrays.as_recordings(X)]
            channels, schema, layout = (
                _numbered(len(takes[0].samples)),
                Schema(columns=[]),
                Layout(),
            )
        window = None if model.window is None else in_samples(model.window, rate, "window")
        arrays.check_order(len(channels), max(map(len, takes)), window)
        is_by_sample = _is_by_sample(y, takes)
        targets: Any
        if y is None:
            targets = [None] * len(takes)
        elif is_by_sample:
            targets = [np.asarray(each) for each in y]
        else:
            targets, labels = model._target_of(y, None)
            schema = replace(schema, labels=labels or schema.labels * (np.ndim(targets) == 2))
        check_consistent_length(takes, targets, groups)
        weights = checked_weights(weights, len(takes))
        names = (
            [take.group for take in takes]
            if groups is None
            else pd.factorize(np.asarray(groups))[0]
        )
        is_numeric = model._default_search._task_name == Regression.name
        takes = [
            replace(
                take, target=target, is_by_sample=is_by_sample, is_numeric=is_numeric, group=name
            ).resampled(rate)
            for take, target, name in zip(takes, targets, names, strict=True)
        ]
        if not isinstance(X, Recordings):
            takes = [replace(take, recording=str(number)) for number, take in enumerate(takes)]
        return cls(takes, weights, channels, schema, replace(layout, sample_rate=rate))


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingWindows:
    """The windows of a fit, each with its target, its weight and its group.

    Attributes
    ----------
    items : ndarray or None
        If X held recordings, the one that each window was cut from.
    starts, levels : ndarray or None
        Each window's start and its levels of grouping, as `Cut.places` gives them.
    detection : Detection or None
        For a model that will run on a stream.
    is_stream : bool
        Whether the front is in that stream's costs.
    """

    windows: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    groups: Any
    channels: list[str]
    schema: Schema
    hop: int
    sample_rate: float | None
    cutting: Cutting | None = None
    is_by_sample: bool = False
    items: np.ndarray | None = None
    starts: np.ndarray | None = None
    levels: np.ndarray | None = None
    ties: Ties = field(default_factory=Ties)
    notes: list[str] = field(default_factory=list)
    detection: Detection | None = None
    is_stream: bool = False

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, weights: Any, groups: Any) -> Self:
        """By the `window`, the `hop` and the `sample_rate` of `model`."""
        check_rate(model.sample_rate)
        if model.window is not None or isinstance(X, Recordings) or arrays.are_ragged(X):
            return cls._of_recordings(model, GivenRecordings.of(model, X, y, weights, groups))
        if isinstance(X, WindowSet):
            windows, channels, cutting = X.windows, X.channels, X.cutting
            hop, rate = cutting.hop, cutting.sample_rate
        else:
            windows, cutting, rate = arrays.as_windows(X), None, model.sample_rate
            arrays.check_order(*windows.shape[1:])
            channels = _numbered(windows.shape[1])
            hop = windows.shape[2] if model.hop is None else in_samples(model.hop, rate, "hop")
        arrays.check_size(*windows.shape[1:])
        arrays.check_samples(windows, channels, range(len(channels)))
        target, labels = model._target_of(y, windows)
        check_consistent_length(windows, target, groups)
        return cls(
            windows=windows,
            y=target,
            weights=checked_weights(weights, len(windows)),
            groups=groups,
            channels=channels,
            schema=X.file_schema if cutting else Schema(columns=[], labels=labels),
            hop=hop,
            sample_rate=rate and float(rate),
            cutting=cutting,
            starts=X.starts if cutting else None,
        )

    @classmethod
    def _of_recordings(cls, model: Any, given: GivenRecordings) -> Self:
        takes, weights = given.takes, given.weights
        cutting = Cutting.for_takes(takes, given.layout, model.window, model.hop)
        cut = cutting.for_training(takes).cut(takes)
        starts, levels, of_copies = cut.places(takes)
        return cls(
            windows=cut.windows,
            y=model._target_of(cut.y, cut.windows)[0],
            weights=None if weights is None else weights[cut.take],
            groups=levels[:, 0],
            channels=given.channels,
            schema=given.schema,
            hop=cutting.hop,
            sample_rate=cutting.sample_rate,
            cutting=cutting,
            is_by_sample=takes[0].is_by_sample,
            items=cut.take,
            starts=starts,
            levels=levels,
            notes=[*cut.notices, *of_copies],
        )

    def in_honest_groups(self, task: Task) -> Self:
        """With the groups that no fold may split, and without the windows that lie between them."""
        groups: np.ndarray | None
        classes = task.classes_of(self.y)
        if self.starts is None or self.levels is None:
            groups, notes = validation_groups(self.windows, classes, self.groups)
        else:
            units = Units.of(classes, [*self.levels.T], self.starts, self.windows.shape[2])
            groups, notes = units.numbers, units.notes
        found = replace(self, groups=groups, notes=[*self.notes, *notes], items=None, levels=None)
        if groups is None or (kept := groups != GAP).all():
            return found
        tied = self.ties.groups
        return replace(
            found,
            windows=self.windows[kept],
            y=self.y[kept],
            weights=None if self.weights is None else self.weights[kept],
            groups=groups[kept],
            starts=None if self.starts is None else self.starts[kept],
            ties=Ties(tied and (tied[0][kept], tied[1])),
        )


def takes_like(X: Any, reader: WindowReader) -> list[Take]:
    """The recordings of X, as `reader` takes them. A channel that it skips may hold anything."""
    order = list(range(len(reader.channels)))
    if isinstance(X, Recordings):
        resampled = X.at_rate(reader.sample_rate)
        for notice in resampled.notices[len(X.notices) :]:
            warnings.warn(notice, stacklevel=2)
        recordings, n_channels = resampled.X, len(X.channel_names)
        if set(X.channel_names).issuperset(reader.channels):
            order, n_channels = [*map(X.channel_names.index, reader.channels)], len(order)
    else:
        recordings = arrays.as_recordings(X)
        n_channels = len(recordings[0])
    if n_channels != len(order):
        raise ValueError(
            f"The model takes a list of recordings, each of {counted(len(order), 'channel')} x "
            f"samples, and the first of X has the shape {recordings[0].shape}."
            + " Swap the last two axes."
            * (recordings[0].shape[1] == len(order))
        )
    is_read = np.isin(np.arange(len(order)), reader.read_channels)[:, None]
    return [Take(np.where(is_read, samples[order], 0)) for samples in recordings]


def cut_like(X: Any, cutting: Cutting, reader: WindowReader) -> Cut:
    """Windows for `reader` from every recording of X."""
    takes = takes_like(X, reader)
    cut = cutting.cut(takes, every_take=True)
    if len(lost := np.setdiff1d(np.arange(len(takes)), cut.take)):
        raise ValueError(f"Every window of recording {lost[0]} has missing samples. Fill them in.")
    return cut


def _numbered(n_channels: int) -> list[str]:
    return [f"channel {position}" for position in range(n_channels)]


def _is_by_sample(y: Any, takes: list[Take]) -> bool:
    if y is None or isinstance(y, pd.DataFrame) or hasattr(y, "toarray") or len(y) != len(takes):
        return False
    sizes = [len(each) if np.ndim(each) else None for each in y]
    matches = [size == len(take) for size, take in zip(sizes, takes, strict=True)]
    if np.mean(matches) >= 0.5 and not all(matches):
        wrong = matches.index(False)
        raise ValueError(
            f"y has a target for each sample, but not for the {len(takes[wrong]):,} samples of "
            f"recording {wrong}."
        )
    return all(matches)
