"""Cutting takes into windows of one length."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from paretolearn.data.signals.arrays import check_size
from paretolearn.data.signals.takes import Take
from paretolearn.data.table import counted, listed
from paretolearn.runtime.memory import require_memory

Duration = int | str
"""A number of samples, or a time such as ``"1.5s"`` or ``"200ms"``."""

SHORT_TAKE, SHORT_AUDIO_SECONDS = 2048, 3

_DURATION = re.compile(r"(\d+\.?\d*|\.\d+) ?(s|ms)", re.ASCII)
_SHARE_UNCROPPED = 0.9
_SCRAP = 0.1  # of the usual length in its class: such a piece shows nothing of the class
_USUAL_WINDOW = 128
_DENSE_WINDOWS, _DENSE_VALUES, _MOST_OVERLAPPING = 8000, 2**23, 32
# The windows, a copy for each side of a split, and the integers that features are computed on.
_MEMORY_PER_VALUE = 16


def check_rate(sample_rate: Any) -> None:
    is_number = isinstance(sample_rate, Real) and not isinstance(sample_rate, bool)
    if sample_rate is not None and not (is_number and 1e-6 <= sample_rate <= 1e9):
        raise ValueError(f"`sample_rate` is a number of samples a second; got {sample_rate!r}.")


def in_samples(duration: Duration, rate: float | None, setting: str) -> int:
    """A `duration` as a number of samples.

    >>> in_samples("1.5s", 100, "window"), in_samples("128", None, "window")
    (150, 128)
    """
    text = str(duration).strip() if isinstance(duration, str | Integral) else ""
    if text.isdecimal() and int(text) > 0:
        return int(text)
    if not (found := _DURATION.fullmatch(text)) or not float(found[1]):
        raise ValueError(
            f"`{setting}` is a number of samples, or a time such as '1.5s' or '200ms'; "
            f"got {duration!r}."
        )
    if rate is None:
        raise ValueError(
            f"`{setting}={text}` is a time, and the sample rate is not known. Give `sample_rate`, "
            "or a number of samples."
        )
    return max(round(float(found[1]) * (1e-3 if found[2] == "ms" else 1) * rate), 1)


def longest_gap(window: Duration | None, rate: float | None) -> float:
    """The most samples' worth of time that may pass between two rows of a window."""
    return max(3, in_samples(window or _USUAL_WINDOW, rate, "window") / 8)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How the training files were read, besides what their `Schema` says.

    Attributes
    ----------
    recording, groups : str or None
        Columns in which a change starts a new recording.
    clock : str or None
        A column of times, in which a gap or a restart does so too.
    clock_unit : float or None
        The seconds in one of its ticks, or None if it gave no rate.
    sample_rate : float or None
        In Hz. Takes at another rate are resampled.
    format : str
        That of the training files.
    names : str or None
        The pattern of the files' names.
    has_class_column : bool
        False if the files' names or their format gave the classes.
    """

    recording: str | None = None
    groups: str | None = None
    clock: str | None = None
    clock_unit: float | None = None
    sample_rate: float | None = None
    format: str = "table"
    names: str | None = None
    has_class_column: bool = True


@dataclass(frozen=True, eq=False)
class Spans:
    """The runs of one target in some takes: each one's take, its first sample and its length.

    Attributes
    ----------
    targets : ndarray or None
        The class or the labels of each. None if the takes have no targets, or numeric ones.
    numbers : ndarray of int
        Rising, and the same for spans that only lost samples divide.
    """

    takes: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    targets: np.ndarray | None
    numbers: np.ndarray
    n_without_target: int = 0

    @classmethod
    def of(cls, takes: Sequence[Take]) -> Self:
        has_targets = any(take.target is not None and not take.is_numeric for take in takes)
        last: Any = None
        found, targets, number, n_without = [], [], -1, 0
        for position, take in enumerate(takes):
            for start, stop, target in runs_of(take):
                number += not (take.follows_gap and start == 0 and np.array_equal(target, last))
                last = target
                if has_targets and target is None:
                    n_without += stop - start
                else:
                    found.append((position, start, stop - start, number))
                    targets.append(target)
        positions, starts, sizes, numbers = np.array(found, int).reshape(-1, 4).T
        y = np.array(targets) if has_targets else None
        return cls(positions, starts, sizes, y, numbers, n_without)

    @property
    def classes(self) -> np.ndarray:
        """A number for each span's class, or for its set of labels."""
        if self.targets is None:
            return np.zeros(len(self.sizes), int)
        return np.unique(self.targets, axis=0, return_inverse=True)[1].ravel()


def runs_of(take: Take) -> list[tuple[int, int, Any]]:
    if take.is_numeric or not take.is_by_sample:
        return [(0, len(take), take.target)]
    y: np.ndarray = take.target.reshape(len(take), -1)
    is_missing = pd.isna(y).any(axis=1)
    y = np.where(is_missing[:, None], np.array(None), y) if is_missing.any() else y
    edges = [0, *(np.flatnonzero((y[1:] != y[:-1]).any(axis=1)) + 1).tolist(), len(take)]
    own = (None if is_missing[start] else take.target[start] for start in edges[:-1])
    targets = (each.tolist() if isinstance(each, np.ndarray) else each for each in own)
    return [*zip(edges[:-1], edges[1:], targets, strict=True)]


@dataclass(frozen=True, eq=False)
class Cut:
    """Windows and, for each, its span and its first sample in its take, which may be below 0.

    `numbers` are their targets, if those are numeric.
    """

    windows: np.ndarray
    spans: Spans
    span: np.ndarray
    starts: np.ndarray
    notices: list[str]
    numbers: np.ndarray | None = None

    @property
    def take(self) -> np.ndarray:
        return self.spans.takes[self.span]

    @property
    def y(self) -> np.ndarray | None:
        return self.numbers if self.spans.targets is None else self.spans.targets[self.span]

    def places(self, takes: Sequence[Take]) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """For splitting: each window's start on one line of samples, and its groups; and notices.

        The groups go from coarse to fine: the user's, the file, the recording, and the span.
        Copies of a span have the same start and the same groups.
        """
        spans = self.spans
        levels: list[np.ndarray] = []
        for key in ("group", "file", "recording"):
            values = np.array([getattr(take, key) for take in takes], object)
            codes, distinct = pd.factorize(values)
            if len(distinct) > (key == "file"):
                # Each group may number its recordings anew.
                levels.append(codes + (levels[-1] * (codes.max() + 2) if levels else 0))
        levels = [*(level[spans.takes] for level in levels), spans.numbers]
        room = np.maximum([len(take) for take in takes], self.windows.shape[2])
        firsts = (room.cumsum() - room)[spans.takes] + spans.starts
        originals, notices = _originals(takes, spans), []
        if n_copies := np.count_nonzero(originals != np.arange(len(originals))):
            levels = [_linked(level, level[originals]) for level in levels]
            notices.append(
                f"{n_copies:,} of the {len(originals):,} recordings repeat an earlier one. All "
                "copies are kept on one side of each split, so that none is scored as new."
            )
        starts = firsts[originals][self.span] + self.starts - spans.starts[self.span]
        return starts, np.column_stack(levels)[self.span], notices


def copies_linked(takes: Sequence[Take], groups: np.ndarray) -> np.ndarray:
    """`groups`, one for each take, where those that hold copies of one take have become one."""
    wholes = Spans.of([replace(take, target=None, is_by_sample=False) for take in takes])
    return _linked(groups, groups[_originals(takes, wholes)])


def _originals(takes: Sequence[Take], spans: Spans) -> np.ndarray:
    """For each span, the first that has the same samples. Flat ones are alike by nature."""
    first_with: dict[int, int] = {}
    originals = np.arange(len(spans.sizes))
    for span, (take, start, size) in enumerate(
        zip(spans.takes, spans.starts, spans.sizes, strict=True)
    ):
        samples = takes[take].samples[:, start : start + size]
        if size >= 8 and (samples != samples[:, :1]).any():
            originals[span] = first_with.setdefault(hash(samples.tobytes()), span)
    return originals


def _linked(groups: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`groups`, where each has become one with the group beside it in `others`."""
    distinct, own = np.unique(groups, return_inverse=True)
    pairs = np.ones(len(own)), (own, np.searchsorted(distinct, others))
    return connected_components(sparse.coo_array(pairs, (len(distinct),) * 2), directed=False)[1][
        own
    ]


@dataclass(frozen=True, kw_only=True)
class Cutting(Layout):
    """How files are read, and how their takes are cut.

    Attributes
    ----------
    length, hop : int
        The samples in a window, and from the start of one to that of the next.
    shortest : int or None
        A take that has fewer samples than a window, but this many, is padded to one.
    longest : int
        A take that has more samples than a window, but at most this many, is cropped to one.
    is_hop_given : bool
        Whether the user chose `hop`.
    """

    length: int
    hop: int
    shortest: int | None = None
    longest: int = 0
    is_hop_given: bool = False

    @classmethod
    def for_takes(
        cls, takes: Sequence[Take], layout: Layout, window: Duration | None, hop: Duration | None
    ) -> Self:
        """Without a `window`, each short take is one. With it, windows overlap by half."""
        spans, rate = Spans.of(takes), layout.sample_rate
        if not len(spans.sizes):
            raise ValueError("no recording has a class.")
        if window is None:
            longest = short_take(layout)
            length = _usual_length(spans.sizes, longest)
            usual_hop, shortest = length, 1
        else:
            length, longest = in_samples(window, rate, "window"), 0
            usual_hop = max(length // 2, 1)
            shortest = 1 if _are_brief(spans, length).any() else -(-length // 2)
        if spans.sizes.max() < 0.75 * length:
            raise ValueError(
                f"no recording is as long as a window of {length:,} samples: the longest run of "
                f"rows with no change of recording or class has {spans.sizes.max():,}. Give a "
                "shorter `window`, or put each recording's rows together, in order of time."
            )
        check_size(len(takes[0].samples), length)
        own = {each.name: getattr(layout, each.name) for each in fields(Layout)}
        own["is_hop_given"] = hop is not None
        hop = usual_hop if hop is None else in_samples(hop, rate, "hop")
        return cls(**own, length=length, hop=hop, shortest=shortest, longest=longest)

    def for_training(self, takes: Sequence[Take]) -> Self:
        """With a number for each sample, nearby windows differ in target, so more are of use."""
        if self.is_hop_given or self.longest or not (takes[0].is_numeric and takes[0].is_by_sample):
            return self
        n_windows = min(_DENSE_WINDOWS, _DENSE_VALUES / (len(takes[0].samples) * self.length))
        return self.with_hop_of(round(sum(map(len, takes)) / n_windows))

    def with_hop_of(self, wanted: int) -> Self:
        """With a shorter hop, as near to `wanted` as leaves few windows within one's length."""
        least = -(-self.length // _MOST_OVERLAPPING)
        return replace(self, hop=min(self.hop, max(wanted, least)))

    def cut(self, takes: Sequence[Take], *, every_take: bool = False) -> Cut:
        """No window crosses a take's end, or a change of class unless the class is brief.

        With `every_take`, each take gets a window however short it is.
        """
        spans, length = Spans.of(takes), self.length
        sizes, lengths = spans.sizes, np.array([len(take) for take in takes])[spans.takes]
        is_whole_take = (sizes == lengths) & (
            sizes >= (1 if every_take else self.shortest or length)
        )
        is_brief = _are_brief(spans, length) & (spans.targets is not None)
        is_scrap = sizes < _SCRAP * pd.Series(sizes).groupby(spans.classes).transform("median")
        is_padded = (sizes < length) & (is_whole_take | is_brief)
        is_padded &= ~is_scrap.to_numpy() | (spans.targets is None)
        is_cropped = (sizes > length) & (sizes <= self.longest)
        counts = np.where(
            is_padded | is_cropped, 1, np.maximum((sizes - length) // self.hop + 1, 0)
        )
        if not counts.any():
            raise ValueError(
                f"no recording is as long as a window of {length:,} samples: the longest has "
                f"{sizes.max(initial=0):,}."
            )
        shape = int(counts.sum()), len(takes[0].samples), length
        purpose = f"Cutting {counted(shape[0], 'window')}"
        require_memory(
            _MEMORY_PER_VALUE * np.prod(shape, dtype=float), purpose, "Give a longer `hop`."
        )
        span, firsts = np.arange(len(sizes)).repeat(counts), counts.cumsum() - counts
        starts = spans.starts[span] + self.hop * (np.arange(len(span)) - firsts[span])
        windows, numbers = np.empty(shape, np.float32), np.zeros(len(span))
        is_numeric = takes[0].is_numeric and any(take.target is not None for take in takes)
        for each in np.flatnonzero(counts):
            samples, own = (
                takes[spans.takes[each]].samples,
                slice(firsts[each], firsts[each] + counts[each]),
            )
            if is_padded[each] or is_cropped[each]:
                starts[own] = start_about(samples, spans.starts[each], sizes[each], length)
            # Past its ends, a take holds its first and its last sample.
            times = starts[own, None] + np.arange(length)
            windows[own] = samples.take(times, axis=1, mode="clip").swapaxes(0, 1)
            if is_numeric:
                numbers[own] = takes[spans.takes[each]].numbers_at(times[:, -1])
        is_kept = np.isfinite(windows).all(axis=(1, 2))
        if not is_kept.any():
            raise ValueError(
                "every window has missing samples. Fill them in, or `ignore` the column."
            )
        if not (is_kept := is_kept & ~np.isnan(numbers)).any():
            raise ValueError("no window ends in a row that has a target.")
        cut = Cut(
            windows if is_kept.all() else windows[is_kept],
            spans,
            span[is_kept],
            starts[is_kept],
            [],
            numbers[is_kept] if is_numeric else None,
        )
        return replace(cut, notices=self._notices(cut, counts, is_padded, is_cropped, lengths))

    def _notices(
        self,
        cut: Cut,
        counts: np.ndarray,
        is_padded: np.ndarray,
        is_cropped: np.ndarray,
        lengths: np.ndarray,
    ) -> list[str]:
        spans, length, n_windows = cut.spans, self.length, len(cut.span)
        time = f" ({length / self.sample_rate:.3g} s)" if self.sample_rate else ""
        spacing = f"one every {self.hop:,}, from" if counts.max() > 1 else "from"
        notices = [
            f"Cut {counted(n_windows, 'window')} of {length:,} samples{time}, {spacing} "
            f"{counted(int((counts > 0).sum()), 'recording')}."
        ]
        is_event = is_padded & (lengths > spans.sizes)
        n_padded, n_cropped = int((is_padded & ~is_event).sum()), int(is_cropped.sum())
        if n_padded or n_cropped:
            notices.append(
                f"The takes differ in length, so they are padded ({n_padded:,}) or cropped "
                f"({n_cropped:,}) to a window, about their activity."
            )
        if is_event.any() and spans.targets is not None:
            notices.append(
                f"Most events of {listed(np.unique(spans.targets[is_event], axis=0).tolist())} "
                "are shorter than a window, so each gets one that holds what is around it too."
            )
        is_slid = (counts > 0) & ~is_padded & ~is_cropped
        spare = int((spans.sizes - (counts - 1) * self.hop - length)[is_slid].sum())
        n_short, n_broken = int((counts == 0).sum()), int(counts.sum()) - n_windows
        gaps = "missing samples" + " or no target" * (cut.numbers is not None)
        left_out = {
            f"{counted(n_short, 'recording')} shorter than a window": n_short,
            f"{counted(n_broken, 'window')} with {gaps}": n_broken,
            f"{counted(spare, 'sample')} after the last window of a recording": spare,
            f"{counted(spans.n_without_target, 'row')} with no target": spans.n_without_target,
        }
        if reasons := [text for text, applies in left_out.items() if applies]:
            notices.append(f"Left out {'; '.join(reasons)}.")
        y = spans.targets
        if y is not None and y.ndim == 1 and (lost := np.setdiff1d(y, y[cut.span]).tolist()):
            notices.append(f"Every window of {listed(lost)} has missing samples.")
        return notices


def short_take(layout: Layout) -> int:
    """The most samples of a take that is one window by default."""
    is_audio = layout.format == "audio" and layout.sample_rate
    return round(SHORT_AUDIO_SECONDS * layout.sample_rate) if is_audio else SHORT_TAKE  # type: ignore[operator]


def _usual_length(sizes: np.ndarray, longest: int) -> int:
    """The length of a window that holds nine in ten of the short takes whole."""
    if (sizes <= longest).mean() < 0.5:
        raise ValueError(
            f"its recordings are too long to be one window each: most have over {longest:,} "
            "samples. Give the length of a window, such as `window=128` or `window=1.5s`."
        )
    return int(np.quantile(sizes[sizes <= longest], _SHARE_UNCROPPED, method="higher"))


def _are_brief(spans: Spans, length: int) -> np.ndarray:
    """For each span, whether most spans of its class are shorter than a window."""
    classes = spans.classes
    return (np.bincount(classes, spans.sizes < length) > np.bincount(classes) / 2)[classes]


def start_about(samples: np.ndarray, first: int, size: int, length: int) -> int:
    """The start of the one window for `size` samples from `first`: where most happens in them."""
    own = np.nan_to_num(samples[:, first : first + size].astype(float))
    squares = np.square(own - np.median(own, axis=1, keepdims=True))
    activity = (squares / squares.sum(axis=1, keepdims=True).clip(1e-300)).sum(axis=0) + 1e-12
    centred = round(np.average(np.arange(size), weights=activity) - (length - 1) / 2)
    if size > length:
        totals = np.append(0, activity.cumsum())
        held = totals[length:] - totals[:-length]
        best = np.flatnonzero(held >= 0.99 * held.max())
        return first + int(best[np.abs(best - centred).argmin()])
    start = first + int(np.clip(centred, size - length, 0))
    room = samples.shape[1] - length  # real samples are better than padding
    return int(np.clip(start, min(room, 0), max(room, 0)))
