"""The whole model, from windows of raw samples to the user's own classes or labels."""

import time
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from paretolearn.compact import arguments
from paretolearn.compact.distillation.given_rows import GivenRows
from paretolearn.compact.estimator import CompactEstimator
from paretolearn.data.signals.arrays import windows_for
from paretolearn.data.signals.cutting import Cut, Cutting
from paretolearn.data.signals.loading import Recordings
from paretolearn.data.signals.windows import WindowSet
from paretolearn.devices import device_named
from paretolearn.estimators.compact_points import taking
from paretolearn.estimators.detecting import DetectingMixin
from paretolearn.estimators.estimator import EncodingClassifier, EncodingEstimator
from paretolearn.estimators.event_inputs import EventWindows, event_windows, with_states
from paretolearn.estimators.splits import declared_ties
from paretolearn.estimators.summaries import ChannelSummary
from paretolearn.estimators.window_inputs import (
    GivenRecordings,
    TrainingWindows,
    cut_like,
    takes_like,
)
from paretolearn.evaluation.drift import TrainingSummary
from paretolearn.evaluation.ties import Ties
from paretolearn.events.streams import window_about_event
from paretolearn.pareto.front import Front
from paretolearn.program.ops.window_reader import WindowReader
from paretolearn.program.ops.windows import Windows
from paretolearn.runtime.arguments import check_number
from paretolearn.window_features.bank import notes_on_wild_samples
from paretolearn.window_features.inputs import WindowInputs
from paretolearn.window_features.scanning import compile_scanning
from paretolearn.window_features.selection import compile_selection
from paretolearn.window_features.vectors import turned, vectors_among

_TIME_WITH_RETRAINING = 1.5  # times that of the search


class WindowEstimator(EncodingEstimator):
    """For windows or recordings of raw samples, whatever is predicted."""

    # How recordings are cut, or None for a model that takes only windows.
    _cutting: Cutting | None = None
    _is_by_sample = False

    def __init__(
        self,
        search: CompactEstimator | None = None,
        *,
        window: int | str | None = None,
        hop: int | str | None = None,
        sample_rate: float | None = None,
        vectors: Any = None,
    ) -> None:
        self.search = search
        self.window = window
        self.hop = hop
        self.sample_rate = sample_rate
        self.vectors = vectors

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        unlabelled: Any = None,
    ) -> Self:
        """Search the front.

        Parameters
        ----------
        X : array-like of shape (n_windows, n_channels, n_samples), or a list of recordings
            A matrix has windows of one channel. With `window`, each item is a recording of
            channels x samples, of any length. What `load_recordings` gives is taken too, with its
            names, groups and rate. Whole numbers within int16 are used as they are. Any other
            channel is scaled to that range, as an export's header states.
        y : array-like of shape (len(X),) or (len(X), n_labels)
            Classes; labels as 0 and 1; or a list of tags for each item of X. For recordings, also
            a list with a class for each sample of each, in which None is no class. Without it, the
            points imitate the search's frozen `teacher`. A teacher is given windows, not features.
        sample_weight : array-like of shape (len(X),), optional
        groups : array-like of shape (len(X),), optional
            The subject or session of each item, which stays in one fold. Without it, a recording
            stays together, and so do windows that overlap. A class that has one group is split by
            time.
        unlabelled : like X, optional
            More windows, for the teachers to label. They should be of other recordings than X.
        """
        compile_scanning()
        compile_selection()
        search, began = self._unfitted_search(), time.time()
        if not isinstance(search, kind := self._default_search):
            raise ValueError(f"search must be a {kind.__name__}; got {self.search!r}.")
        arguments.limits_of(search)
        check_number("max_time", search.max_time, optional=True)
        if search.monotonic_cst is not None:
            raise ValueError("`monotonic_cst` names columns, and windows have none. Leave it out.")
        data = self._training_windows(search, X, y, sample_weight, groups, unlabelled)
        self._cutting, self._is_by_sample = data.cutting, data.is_by_sample
        of_pace = _keep_up(search, data.hop, data.sample_rate)
        try:
            self._bank = self._search_windows(search, data, y is not None, unlabelled, began)
        except ValueError as error:
            if of_pace and "cycles" in str(error):
                cure = "Give a longer `hop`, a lower `sample_rate`, or a faster clock with `mhz`."
                raise ValueError(f"{of_pace[0]} {error} {cure}") from error
            raise
        of_samples = notes_on_wild_samples(self._bank, data.windows)
        self.search_, self._notes = search, [*data.notes, *of_samples, *of_pace]
        self.schema_ = replace(data.schema, task=search._task_name)
        self.n_features_in_ = len(data.channels)
        self._training_summary = _summary_of(data.windows, self._bank)
        self._select(search.point_index_)
        return self

    def _in_groups(self, data: TrainingWindows, X: Any) -> TrainingWindows:
        """With the groups that no fold may split."""
        return data.in_honest_groups(self._task_for(data.y))

    def _search_windows(
        self, search: Any, data: TrainingWindows, has_y: bool, unlabelled: Any, began: float
    ) -> Windows:
        """Fit `search` to features of the windows, and give the reader of all those."""
        inputs = WindowInputs.of(
            search,
            data.windows,
            data.channels,
            sample_rate=data.sample_rate,
            vectors=vectors_among(self.vectors, data.channels),
            hop=data.hop if data.detection and data.detection.room else 0,
            streaming=data.is_stream,
            may_shift=not data.detection or all(data.detection.trigger.is_event),
        )
        more = self._keywords(inputs, data.windows, unlabelled, data.ties)
        given = data.y if has_y else None
        search._fit(
            inputs.cells(data.windows),
            given,
            data.weights,
            data.groups,
            began=began,
            detection=data.detection,
            **more,
        )
        self._inputs = replace(inputs, chosen=search._trained.inputs)
        return inputs.bank

    def _training_windows(
        self, search: Any, X: Any, y: Any, sample_weight: Any, groups: Any, unlabelled: Any
    ) -> TrainingWindows:
        """Splits of recordings, if `search` has any, become splits of these windows."""
        data = TrainingWindows.of(self, X, y, sample_weight, groups)
        if isinstance(X, WindowSet) and isinstance(unlabelled, WindowSet):
            data = replace(data, ties=declared_ties(X, unlabelled))
        if search.cv is None or isinstance(search.cv, Integral):
            data = self._in_groups(data, X)
        elif data.items is not None and not hasattr(search.cv, "split"):
            search.cv = [
                [np.flatnonzero(np.isin(data.items, side)) for side in f] for f in search.cv
            ]
        return data

    @property
    def window_(self) -> int:
        return self._selected[1].length

    @property
    def sample_rate_(self) -> float | None:
        return self._selected[1].sample_rate

    @property
    def front_(self) -> Front:  # type: ignore[override]
        channels = np.arange(self.n_features_in_)
        readers = (program.readers[0] for program in self.search_.models_)
        masks = [np.isin(channels, reader.read_channels) for reader in readers]
        return replace(self.search_.front_, solutions=np.array(masks))

    @property
    def required_channels_(self) -> list[Any]:
        reader = self._selected[1]
        return [reader.channels[c] if self.schema_.columns else c for c in reader.read_channels]

    def _model_of(self, point: int) -> tuple[CompactEstimator, WindowReader]:
        search = self.search_.pick(index=point)
        if search.model_.inputs is None:  # its reader computes features that are not in the bank
            search.n_features_in_ = search.model_.width
        else:
            search = taking(search, self.search_.front_.solutions[point])
        return search, search.model_.readers[0]  # type: ignore[return-value]

    def _encoded(self, X: Any) -> np.ndarray:
        """A row for each window or recording."""
        reader = self._selected[1]
        if (cut := self._cut(X, reader)) is None:
            return self._features_of(windows_for(reader, _array_of(X)))
        rows = self._features_of(cut.windows)
        return rows if len(rows) == len(X) else rows[self._representatives(rows, cut.take)]

    def _representatives(self, rows: np.ndarray, takes: np.ndarray) -> Any:
        """The position of the row that answers for each recording: its most typical."""
        outputs = pd.DataFrame(self._outputs_of(rows))
        distances = np.square(outputs - outputs.groupby(takes).transform("mean")).sum(axis=1)
        return distances.groupby(takes).idxmin()

    def _answers(self, X: Any, answer: Callable[[Any], np.ndarray]) -> Any:
        """After a fit with a target for each sample, each gets the answer of one window."""
        if (
            not self._is_by_sample
            or (cut := self._cut(X, self._selected[1], by_sample=True)) is None
        ):
            return super()._answers(X, answer)
        answers, found = answer(self._features_of(cut.windows)), []
        firsts = np.searchsorted(cut.take, np.arange(len(X) + 1))
        for take, samples in enumerate(X.X if isinstance(X, Recordings) else X):
            n_samples = np.shape(samples)[-1]
            stretch = n_samples / cut.spans.sizes[take]  # it may have been resampled
            reach = self._reach_of(cut.starts[firsts[take] : firsts[take + 1]], stretch)
            found.append(answers[firsts[take] + np.searchsorted(reach, np.arange(n_samples))])
        return found

    def _reach_of(self, starts: np.ndarray, stretch: float) -> np.ndarray:
        """The last sample that each window but the last answers for: it is nearest to those."""
        middles = (starts + (self.window_ - 1) / 2) * stretch
        return (middles[1:] + middles[:-1]) / 2

    def _cutting_for_samples(self, cutting: Cutting) -> Cutting:
        return cutting

    def _features_of(self, windows: np.ndarray) -> np.ndarray:
        self._warn_of_drift(windows)
        return self._selected[1](windows).astype(float)

    def _as_summarised(self, X: Any) -> np.ndarray:
        cut = self._cut(X, reader := self._selected[1])
        return windows_for(reader, _array_of(X)) if cut is None else cut.windows

    def _reads(self, summary: TrainingSummary) -> np.ndarray:
        return np.isin(summary.positions, self._selected[1].read_channels)

    def _cut(self, X: Any, reader: WindowReader, *, by_sample: bool = False) -> Cut | None:
        """The windows of X, or None if it holds windows already."""
        cutting = self._cutting
        if cutting is None and isinstance(X, Recordings):
            cutting = Cutting(
                length=reader.length, hop=reader.length, sample_rate=reader.sample_rate
            )
        if cutting is None or _holds_windows(X, reader):
            return None
        return cut_like(X, self._cutting_for_samples(cutting) if by_sample else cutting, reader)

    def _keywords(
        self, inputs: WindowInputs, windows: np.ndarray, unlabelled: Any, ties: Ties | None = None
    ) -> dict[str, Any]:
        """For the search's `_fit` and `_refit`."""
        more = None
        if unlabelled is not None and len(_array_of(unlabelled)):
            cut = self._cut(unlabelled, inputs.bank)
            more = windows_for(inputs.bank, _array_of(unlabelled) if cut is None else cut.windows)
        return {
            "inputs": inputs.of_samples(windows),
            "prepare": inputs.prepared,
            "unlabelled": None if more is None else inputs.cells(more),
            "given": GivenRows(windows, more, places=np.zeros(0, int), ties=ties),
        }

    def _limits(self) -> dict[str, Any]:
        """A rule's own cycles must not keep the model from keeping up either."""
        limits = super()._limits()
        if self.sample_rate_ and not limits.get("max_cycles"):
            return limits | {"max_cycles": self.search_.max_cycles}
        return limits

    def _keep_only(self, point: int) -> None:
        self.search_ = self._model_of(point)[0]
        self.__dict__.pop("_bank", None)
        self.__dict__.pop("_inputs", None)

    def _refit(
        self,
        sets: list[WindowSet],
        y: np.ndarray,
        groups: Any = None,
        unlabelled: Any = None,
        detection: Any = None,
    ) -> None:
        """Train the same points on the windows of `sets`. A `detection` checks them in events."""
        windows = np.concatenate([each.windows for each in sets])
        inputs, bank = self._inputs, self._inputs.bank
        more = self._keywords(inputs, windows, unlabelled) | {"detection": detection}
        self.search_ = copy(self.search_)._refit(inputs.cells(windows), y, groups=groups, **more)
        self._training_summary = _summary_of(windows, bank)
        self._select(self.point_index_)

    def __sklearn_tags__(self) -> Tags:
        tags: Any = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class WindowClassifier(DetectingMixin, EncodingClassifier, WindowEstimator):
    """Classify windows of raw sensor samples, choosing the features and the model together.

    The candidate features measure each channel's level, spread, change over several lags, crossings
    and energy in frequency bands, the agreement between channels, and shapes in time by dilated
    filters. They are computed in integers and count towards a point's cost, so an export takes raw
    samples. Those are chosen that best imitate a teacher which sees them all.

    Parameters
    ----------
    search : CompactClassifier, optional
        Its `device`, limits and other settings apply, and its costs then include the features.
        With `max_ram` they are those of a stream, which takes a sample at a time; otherwise those
        of a call on a whole window.
    window : int or str, optional
        The length of a window, in samples or as a time such as ``"1.5s"``. X is then a list of
        recordings, and `predict` answers as `y` was given: for each recording, by the window
        that is nearest to the mean of its windows' probabilities, or for each sample. Without it,
        each item of X is one window, and short ones of unequal length are padded or cropped.
    hop : int or str, optional
        From the start of one window to that of the next. By default it is half of `window`, or a
        whole window without that. A stream's is by default about a tenth of `window`.
    sample_rate : float, optional
        In Hz. It names features, and goes in an export's header. On a device, every point then
        finishes a window within a hop.
    background : class or list of classes, optional
        Those that are no event. The model then learns to `detect` each of the others once, on a
        stream, and its front is in missed and false events and in the stream's costs. X holds takes
        of one event each, or long recordings with a class for each sample, or both. Without it, the
        classes are states, and `detect` gives their changes. An empty list says so too, and puts
        the front in the stream's costs.
    vectors : list of triples of channels, optional
        By position or by name, each the three axes of a sensor whose mounting may turn, such as
        ``[(0, 1, 2), (3, 4, 5)]``. All turn together. The model is trained and validated on windows
        in random orientations, and features may read each vector's magnitude.

    Attributes
    ----------
    front_ : Front
        The trade-off. Its `solutions` say which channels each point reads.
    window_ : int
        The samples in a window.
    hop_ : int
        The samples from one window of `detect` to the next.
    sample_rate_ : float or None
    point_index_ : int
        The point that predicts.
    required_channels_ : list of int or str
        The positions of the channels that this point reads, or their names if they came from a
        file. The other sensors can stay off.
    classes_ : ndarray
        The classes, or the positions of the labels.
    label_names_ : list of str
        The labels' names, if `y` had any. Otherwise it is empty.
    n_bytes_ : int
        The size of the point's arrays, with those of its features.
    flash_bytes_, ram_bytes_, cycles_ : int
        With a `device`, upper bounds on what the point needs there to classify a window.
    search_ : CompactClassifier
        The fitted clone of `search`. Its `history_`, `n_generations_`, `n_evaluations_`, `seed_`
        and `stop_reason_` are also attributes here.
    notes_ : list of str
        How the recordings were cut and split for validation, and what that cannot show.

    Examples
    --------
    >>> from paretolearn import CompactClassifier
    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.normal(size=(60, 2, 16)), np.repeat(["calm", "rough"], 30)
    >>> X[30:, 1] *= 8
    >>> model = WindowClassifier(CompactClassifier(100, random_state=0)).fit(X, y)
    >>> model.pick(index=0).required_channels_, model.score(X, y) > 0.9
    ([1], True)
    """

    background: Any = None  # of a model that was pickled without one

    def __init__(
        self,
        search: CompactEstimator | None = None,
        *,
        window: int | str | None = None,
        hop: int | str | None = None,
        sample_rate: float | None = None,
        background: Any = None,
        vectors: Any = None,
    ) -> None:
        super().__init__(search, window=window, hop=hop, sample_rate=sample_rate, vectors=vectors)
        self.background = background

    @property
    def front_(self) -> Front:  # type: ignore[override]
        return self._with_event_figures(super().front_)

    def _training_windows(
        self, search: Any, X: Any, y: Any, sample_weight: Any, groups: Any, unlabelled: Any
    ) -> TrainingWindows:
        named = self.background
        if named is None or (pd.api.types.is_list_like(named) and not len(named)):
            data = super()._training_windows(search, X, y, sample_weight, groups, unlabelled)
            return with_states(data, search, is_asked=named is not None)
        return event_windows(GivenRecordings.of(self, X, y, sample_weight, groups), self, search)

    def _search_windows(
        self, search: Any, data: TrainingWindows, has_y: bool, unlabelled: Any, began: float
    ) -> Windows:
        """A model of events then trains again, on its own false alarms too, if there is time."""
        bank = super()._search_windows(search, data, has_y, unlabelled, began)
        if not isinstance(data, EventWindows):
            return bank
        search.cv = self._unfitted_search().cv  # a stored model has no use for splits of windows
        has_time = _TIME_WITH_RETRAINING * (time.time() - began) < (search.max_time or np.inf)
        if has_time and search.stop_reason_ == "n_generations" and (more := data.with_mistakes()):
            rows = self._inputs.cells(more.windows), more.y, more.weights, more.groups
            keywords = self._keywords(self._inputs, more.windows, unlabelled)
            keywords["detection"] = data.detection
            with suppress(KeyboardInterrupt):  # the models are whole without it
                vars(search).update(vars(copy(search)._refit(*rows, **keywords)))
        return bank

    def _encoded(self, X: Any) -> np.ndarray:
        """With a background, a take answers by the window about its event, as in training."""
        reader = self._selected[1]
        if not self._has_background or _holds_windows(X, reader):
            return super()._encoded(X)
        windows = [
            window_about_event(take.samples, reader.length) for take in takes_like(X, reader)
        ]
        return self._features_of(windows_for(reader, np.array(windows)))

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy over windows or recordings; or over samples, if `y` has a class for each."""
        check_is_fitted(self)
        if not self._is_by_sample or not isinstance(answers := self.predict(X), list):
            return super().score(X, y, sample_weight)
        truth, said, weights = by_sample(y, answers, sample_weight)
        has_class = ~pd.isna(truth).any(axis=1)
        return float(np.average((truth == said).all(axis=1), weights=weights * has_class))

    def __sklearn_tags__(self) -> Tags:
        tags: Any = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def by_sample(y: Any, answers: list[np.ndarray], sample_weight: Any) -> tuple[np.ndarray, ...]:
    """The true targets, the answers and the weights, with a row for each sample."""
    truths = [np.broadcast_to(t, own.shape) for t, own in zip(y, answers, strict=True)]
    truth, said = (
        np.concatenate(each).reshape(sum(map(len, each)), -1) for each in (truths, answers)
    )
    weights = np.repeat(
        np.ones(len(y)) if sample_weight is None else sample_weight, [*map(len, answers)]
    )
    return truth, said, weights


def _holds_windows(X: Any, reader: WindowReader) -> bool:
    return isinstance(X, WindowSet) or (isinstance(X, np.ndarray) and X.shape[1:] == reader.shape)


def _summary_of(windows: np.ndarray, bank: Windows) -> ChannelSummary:
    """A vector that has turned has not drifted."""
    windows = turned(windows, bank.vectors, np.random.default_rng(0))
    return ChannelSummary.of_windows(windows, bank.channels)


def _array_of(X: Any) -> Any:
    return X.windows if isinstance(X, WindowSet) else X


def _keep_up(search: CompactEstimator, hop: int, sample_rate: float | None) -> list[str]:
    """Limit the cycles of `search` to those between two windows, if that is less, and say so."""
    if not (search.device and sample_rate):
        return []
    device = device_named(search.device, search.mhz)
    cycles = max(int(device.hertz * hop / sample_rate), 1)
    if search.max_cycles and search.max_cycles <= cycles:
        return []
    search.max_cycles = cycles
    return [
        f"To keep up with a window every {hop / sample_rate:.3g} s at {device.mhz:g} MHz, a model "
        f"may take {cycles:,} cycles."
    ]
