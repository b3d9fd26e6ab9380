"""Which windows must stay together, so that none is validated by a model that saw its samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from paretolearn.data.table import listed

N_PARTS = 3
GAP = -1

# A class is split by time if it has this many windows, or this many that do not overlap.
_FEWEST_TO_SPLIT, _FEWEST_LENGTHS = 15, 6
_LEAST_OVERLAP = 8
_SAMPLES_AT_ONCE = 2**20
_ADVICE = (
    "If several come from one recording or subject, say so with `groups`. Otherwise the validated "
    "losses will look better than they are."
)


@dataclass(frozen=True, eq=False)
class Units:
    """The group of windows that no split separates, for each window; or `GAP` to leave it out.

    Attributes
    ----------
    parts : ndarray of int
        For a window of a class that is split by time, its part from 0; for the others, -1.
    """

    numbers: np.ndarray
    parts: np.ndarray
    notes: list[str]

    @classmethod
    def of(
        cls, y: np.ndarray, levels: Sequence[np.ndarray], starts: np.ndarray, length: int
    ) -> Self:
        """For each class, the first of the `levels` of grouping that it has two groups of.

        A class with none is split by time. `starts` puts all windows on one line of samples.
        """
        keys, parts = np.zeros((len(y), 3), int), np.full(len(y), -1)
        names, classes = np.unique(y, return_inverse=True)
        levels = [np.unique(level, return_inverse=True)[1] for level in levels]
        in_gap, lesser, timed = np.zeros(len(y), bool), [], []
        for position, name in enumerate(names):
            own = np.flatnonzero(classes == position)
            depth = next((i for i, level in enumerate(levels) if np.ptp(level[own])), None)
            are_spread = len(np.unique(starts[own] // length)) >= _FEWEST_LENGTHS
            if depth is None and (len(own) >= _FEWEST_TO_SPLIT or are_spread):
                parts[own], in_gap[own] = _by_time(starts[own], length)
                keys[own, 0], keys[own, 1], keys[own, 2] = len(levels), position, parts[own]
                timed.append(name)
            else:
                keys[own, 0], keys[own, 1] = depth or 0, levels[depth or 0][own]
                lesser += [name] if depth else []
        numbers = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        notes = _notes(lesser, timed, len(names), int(in_gap.sum()))
        return cls(np.where(in_gap, GAP, numbers), parts, notes)


def validation_groups(
    windows: np.ndarray, y: np.ndarray, groups: Any
) -> tuple[np.ndarray | None, list[str]]:
    """The `Units.numbers` of windows in an array, whose overlaps must be found; and notes."""
    recordings, starts = overlaps_in(windows)
    overlap = bool(recordings.max() + 1 < len(windows))
    levels = [] if groups is None else [pd.factorize(np.asarray(groups))[0]]
    if not (levels or overlap):
        return None, [f"The windows were shuffled into folds. {_ADVICE}"]
    units = Units.of(y, levels + [recordings] * overlap, starts, windows.shape[2])
    found = [] if levels else [f"Validation kept windows that overlap in one fold. {_ADVICE}"]
    return units.numbers, [*found, *units.notes]


def _by_time(starts: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window's part, and whether it is too near the part before."""
    parts = np.searchsorted(np.sort(starts), starts) * N_PARTS // len(starts)  # copies share one
    in_gap = np.zeros(len(starts), bool)
    for part in range(1, N_PARTS):
        own, since = parts == part, starts - starts[parts < part].max()
        # A window's length of samples lies between, or failing that, none is shared.
        gap = 2 * length if (since[own] >= 2 * length).any() else length
        in_gap |= own & (since < gap)
    return parts, in_gap


def _notes(lesser: list[object], timed: list[object], n_classes: int, n_in_gaps: int) -> list[str]:
    def subject(names: list[object]) -> str:
        if len(names) == n_classes:
            return "Each class comes" if n_classes > 1 else "The windows come"
        return (
            f"Each of the classes {listed(names)} comes" if names[1:] else f"{listed(names)} comes"
        )

    notes = []
    if lesser:
        notes.append(
            f"{subject(lesser)} from one group or recording, so it is split by its recordings or "
            "stretches. The scores cannot show how a model does on a new group."
        )
    if timed:
        notes.append(
            f"{subject(timed)} from one recording or group, so it is split by time, with "
            f"{n_in_gaps:,} windows left out as gaps. The scores cannot show how a model does on a "
            "new recording: it may have learned only how the sensor was mounted. Add recordings."
        )
    return notes


def overlaps_in(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The recording that each window was cut from, as far as overlaps tell, and its start.

    Two windows overlap if one begins with the other's end, in whatever order they come, or is a
    copy of it. Flat windows are alike by nature.
    """
    is_flat = (windows == windows[:, :, :1]).all(axis=(1, 2))
    digests = [i if is_flat[i] else hash(window.tobytes()) for i, window in enumerate(windows)]
    copies = pd.factorize(np.array(digests))[0]
    recordings, starts = _chained(windows[np.unique(copies, return_index=True)[1]])
    return recordings[copies], starts[copies]


def _chained(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_windows, _, length = windows.shape
    earlier, later, hops = _overlapping(windows)
    links = sparse.coo_array((np.ones(len(hops)), (earlier, later)), (n_windows, n_windows))
    recordings = connected_components(links, directed=False)[1]
    # Each window points to the one before it, and then twice as far back with each round.
    before, starts = np.arange(n_windows), np.zeros(n_windows, int)
    before[later], starts[later] = earlier, hops
    for _ in range(n_windows.bit_length()):
        before, starts = before[before], starts + starts[before]
    spans = np.zeros(recordings.max() + 1, int)
    np.maximum.at(spans, recordings, starts + length)
    return recordings, (spans.cumsum() - spans)[recordings] + starts


def _overlapping(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each window that has one, the nearest other that it begins in, and how far in."""
    n_windows, n_channels, length = windows.shape
    span = min(_LEAST_OVERLAP, length)
    factors = np.random.default_rng(0).integers(2**63, size=n_channels + span, dtype=np.uint64) | 1

    def hashes(some: np.ndarray) -> np.ndarray:
        bits = (some.astype(np.float32) + 0).view(np.uint32).astype(np.uint64)
        samples = np.einsum("wct,c->wt", bits, factors[span:])
        return sliding_window_view(samples, span, axis=1) @ factors[:span]

    # A beginning that is flat, or that many windows have, is no sign of a shared recording.
    heads, owners, counts = np.unique(
        hashes(windows[:, :, :span])[:, 0], return_index=True, return_counts=True
    )
    telling = np.ptp(windows[owners, :, :span].astype(float), axis=2).any(axis=1) & (counts == 1)
    heads, owners = heads[telling], owners[telling]
    found = [np.zeros((3, 0), int)]
    size = max(_SAMPLES_AT_ONCE // (length * n_channels), 1)
    for first in range(0, n_windows if len(heads) else 0, size):
        inner = hashes(windows[first : first + size])[:, 1:]
        places = np.searchsorted(heads, inner).clip(max=len(heads) - 1)
        rows, hops = np.nonzero(heads[places] == inner)
        found.append(np.array([rows + first, owners[places[rows, hops]], hops + 1]))
    pairs = np.hstack(found)
    nearest: dict[int, tuple[int, int, int]] = {}
    for earlier, later, hop in pairs[:, pairs[2].argsort(kind="stable")].T.tolist():
        is_new = later not in nearest and earlier != later
        if is_new and np.array_equal(windows[earlier, :, hop:], windows[later, :, :-hop]):
            nearest[later] = earlier, later, hop
    return tuple(np.array([*nearest.values()], int).reshape(-1, 3).T)  # type: ignore[return-value]
