"""The features of a detector: those in which a fault in any channel or band would show.

There are no anomalies to choose features by. So normal windows are given synthetic faults, and a
feature is worth what it adds to the faults that the others would miss, for its cost.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from sklearn.neighbors import NearestNeighbors

from paretolearn.program.ops.windows import Windows
from paretolearn.window_features.selection import SharedCosts

_MOST_WINDOWS, _N_FAULTS, _LEAST_FAULTS_OF_A_CHANNEL = 500, 1200, 60
_MOST_SAMPLES = 2**21
_MOST_FEATURES, _FEATURES_OF_A_CHANNEL = 64, 8
# How far the chosen features must move, in their usual spreads, for a fault to be half found.
_HALF_FOUND = 5
_BYTES_OF_PROTOTYPES = 12  # about what a model spends on one more input
_LEAST_GAIN = 0.002
_CYCLE_EMPHASES = (0.3, 3.0)
_SHARES_OF_FEATURES = (0.25, 0.5, 0.75, 1)
_KINDS = ("tone", "band", "gain", "offset", "knock", "noise", "stuck")
_SHARES_OF_KINDS = (0.3, 0.2, 0.1, 0.15, 0.1, 0.1, 0.05)


def faulty(windows: np.ndarray, among: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Copies of windows at the positions `among`, each with a fault in one channel; and those."""
    n_channels = windows.shape[1]
    count = min(_N_FAULTS, _MOST_SAMPLES // windows[0].size)
    sources = rng.choice(among, max(count, _LEAST_FAULTS_OF_A_CHANNEL * n_channels))
    copies = windows[sources].astype(np.float32)
    usual = np.median(copies.std(axis=2), axis=0)
    # A channel that is flat in most windows changes by a little of its range or of its level.
    flat = np.maximum(np.ptp(copies, axis=(0, 2)), np.abs(copies).max(axis=(0, 2))) / 8
    usual = np.where(usual > 0, usual, np.where(flat > 0, flat, 1))
    kinds = rng.choice(_KINDS, len(copies), p=_SHARES_OF_KINDS)
    for number, (window, kind) in enumerate(zip(copies, kinds, strict=True)):
        samples = window[channel := number % n_channels]
        size = max(samples.std(), usual[channel] / 2) * 2 ** rng.uniform(-1, 1.5)
        samples += _fault(kind, samples - samples.mean(), size, rng)
    return copies, sources


def _fault(kind: str, centred: np.ndarray, size: float, rng: Generator) -> np.ndarray:
    """What it adds to a channel's samples."""
    length = len(centred)
    times, frequencies = np.arange(length), np.fft.rfftfreq(length)
    # As likely in each octave as in each stretch of equal width.
    frequency = rng.choice([rng.uniform(0, 0.5), 0.5 * length ** -rng.random()])
    match kind:
        case "tone":
            return size * np.sin(2 * np.pi * (frequency * times + rng.random()))
        case "band":  # which grows, or dies away
            is_inside = np.abs(frequencies - frequency) <= 1 / 16
            change = rng.choice([rng.uniform(1, 4), -0.9])
            return change * np.fft.irfft(np.fft.rfft(centred) * is_inside, length)
        case "gain":
            return centred * (2 ** (rng.choice([-1, 1]) * rng.uniform(0.5, 1.5)) - 1)
        case "offset":
            return np.full(length, rng.choice([-2, 2]) * size)
        case "knock":
            return rng.choice([-8, 8]) * size * (times == rng.integers(length))
        case "noise":
            return size * rng.normal(size=length) / 2
        case _:
            return -centred


def feature_sets(
    bank: Windows, windows: np.ndarray, costs: SharedCosts, limits: np.ndarray, rng: Generator
) -> list[np.ndarray]:
    """Some sets of positions in `bank`, small and large, for the normal `windows`.

    Each has a feature of every channel. Beyond that, it keeps to the `limits` on flash, RAM and
    cycles.
    """
    count = min(_MOST_WINDOWS, max(_MOST_SAMPLES // windows[0].size, 50))
    windows = windows[np.sort(rng.permutation(len(windows))[:count])]
    copies, sources = faulty(windows, np.arange(len(windows)), rng)
    normal = bank(windows)
    shown = np.square((bank(copies) - normal[sources]) / _spreads(normal))
    channels = np.array([feature.channel for feature in bank.features])
    found: dict[bytes, np.ndarray] = {}
    for emphasis in _CYCLE_EMPHASES:
        weights = np.array([1, 1, emphasis]) / limits
        chosen = [*_chosen(shown, channels, costs, limits, weights)]
        for share in _SHARES_OF_FEATURES:
            own = np.sort(chosen[: max(round(share * len(chosen)), len(bank.channels))])
            found[own.tobytes()] = own
    return sorted(found.values(), key=len)


def _spreads(X: np.ndarray) -> np.ndarray:
    """How much each feature differs between normal windows of the same state of the machine."""
    if len(X) < 4:
        return np.maximum(X.std(axis=0), 1)
    Z = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1)
    # The very nearest window is often one that overlaps.
    neighbours = NearestNeighbors(n_neighbors=max(len(X) // 20, 3)).fit(Z).kneighbors()[1][:, -1]
    return np.maximum(np.quantile(np.abs(X - X[neighbours]), 0.85, axis=0) / 2, 1)


def _chosen(
    shown: np.ndarray,
    channels: np.ndarray,
    costs: SharedCosts,
    limits: np.ndarray,
    weights: np.ndarray,
) -> Iterator[int]:
    """Forward selection. `shown` has the square of how far each fault moves each feature."""
    chosen: list[int] = []
    evidence, n_channels = np.zeros((len(shown), 1), np.float32), channels.max() + 1

    def share_found(evidence: np.ndarray) -> np.ndarray:
        return (evidence / (evidence + _HALF_FOUND**2)).mean(axis=0)

    while len(chosen) < max(
        min(_MOST_FEATURES, _FEATURES_OF_A_CHANNEL * n_channels + 8), n_channels
    ):
        gains = share_found(evidence + shown) - share_found(evidence)
        more = costs.to_add(chosen) + np.array([_BYTES_OF_PROTOTYPES, 2, 0])
        spent = costs.total(chosen) + len(chosen) * np.array([_BYTES_OF_PROTOTYPES, 2, 0])
        if (is_open := ~np.isin(channels, channels[chosen])).any():
            # Each channel that is not read yet must be left its share of the room.
            room = (limits - spent) / (n_channels - len(chosen) if chosen else 1)
            excess = (more / np.maximum(room, 1)).max(axis=1)
            is_open &= excess <= max(excess[is_open].min(), 1)
        else:
            is_open = (spent + more <= limits).all(axis=1) & (gains > _LEAST_GAIN / n_channels)
            is_open[chosen] = False
        if not is_open.any():
            return
        chosen.append(best := int(np.where(is_open, gains / (more @ weights), -1).argmax()))
        evidence += shown[:, [best]]
        yield best
