"""Made-up recordings, and readers of random features."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from paretolearn import CompactClassifier, WindowClassifier
from paretolearn.program.ops.changes import Crossings
from paretolearn.program.ops.dilated import FilterCount, storable
from paretolearn.program.ops.levels import Mean
from paretolearn.window_features.bank import bank_for

KINDS = {"hum": 0.05, "buzz": 0.2, "whine": 0.4}


def tone(kind, length, rng):
    return 300 * np.sin(2 * np.pi * (KINDS[kind] * np.arange(length) + rng.random()))


def tones(n_windows=90, length=32, seed=0):
    """The class is the pitch of channel 1. The other two are noise."""
    rng = np.random.default_rng(seed)
    y = np.resize([*KINDS], n_windows)
    X = rng.normal(0, 40, (n_windows, 3, length))
    X[:, 1] += [tone(kind, length, rng) for kind in y]
    return X.round(), y


def motifs(n_windows, seed):
    """Each window has one motif, at any place. The classes have it forwards and backwards."""
    rng, y = np.random.default_rng(seed), np.resize([0, 1], n_windows)
    motif, X = 200 * np.array([1, 1, -1, 1, -1, -1, -1, 1, -1]), rng.normal(0, 40, (n_windows, 40))
    for window, start, is_reversed in zip(X, rng.integers(4, 27, n_windows), y, strict=True):
        window[start : start + 9] += motif[:: 1 - 2 * is_reversed]
    return X.round()[:, None], y


def recordings(n_of_each=3, length=200, seed=0):
    """A table of samples, in which only `shake` tells the kind."""
    rng = np.random.default_rng(seed)
    parts = [
        pd.DataFrame(
            {
                "take": f"{kind} {number}",
                "drift": rng.normal(0, 40, length).round(),
                "shake": (tone(kind, length, rng) + rng.normal(0, 40, length)).round(),
                "kind": kind,
            }
        )
        for number in range(n_of_each)
        for kind in KINDS
    ]
    return pd.concat(parts, ignore_index=True)


def quick(**settings):
    usual = {"max_bytes": 100, "families": ["network"], "cv": 2, "max_time": None}
    return WindowClassifier(CompactClassifier(**usual | settings, random_state=0))


@cache
def fitted():
    return quick().fit(*tones())


@cache
def _bank(shape):
    bank = bank_for(np.zeros((1, *shape)), [f"c{i}" for i in range(shape[0])], thinned=True)
    levelled = (replace(f, level=-77) if isinstance(f, Crossings) else f for f in bank.features)
    return replace(bank, features=tuple(levelled))


def random_reader(shape, count, rng, of_each_kind=False):
    bank = _bank(shape)
    order = rng.permutation(bank.width)
    of_kinds = {type(bank.features[i]): i for i in order} if of_each_kind else {}
    return bank.only(sorted({*order[:count], *of_kinds.values()}))


def with_filters(reader, count, rng):
    """`reader` with filters too, on parts of the window, and on a magnitude and a pair."""
    n_channels, length = reader.shape
    vectors, pairs = ((0, 2, 1),) * (n_channels > 2), ((n_channels - 1, 0),) * (n_channels > 1)
    shape, filters = (n_channels + len(vectors) + len(pairs), length), []
    for step in rng.choice([1, 1, 2, 4, 16], count).tolist():
        whole = FilterCount.example(shape, rng).every(step)
        times = whole.times[slice(*sorted(rng.integers(0, len(whole.times) + 1, 2)))]
        part = replace(whole, start=times.start, stop=times[-1] + 1) if len(times) > 9 else whole
        thresholds = storable([-1, 0, *rng.normal(size=9) * 10.0 ** rng.integers(1, 6, 9)])
        others = rng.permutation(thresholds)[: rng.choice([0, 0, 0, 1, 2, 10])].tolist()
        filters += [part, *(replace(part, threshold=each) for each in others)] * bool(part.times)
    means = [Mean(signal, 0, length) for signal in range(n_channels, shape[0])]
    features = tuple(dict.fromkeys([*reader.features, *means, *filters]))
    return replace(reader, features=features, vectors=vectors, pairs=pairs)


def trying_windows(shape, rng):
    """The ends of int16, the largest changes, ties, and noise of several sizes."""
    times = np.arange(shape[1])
    rows = [times * 0 - 32768, times * 0 + 32767, np.where(times % 2, 32767, -32768)]
    rows += [np.linspace(32767, -32768, shape[1])]
    noise = [rng.integers(-size, size, shape) for size in (2, 200, 32768)]
    return np.array([*(np.tile(row, (shape[0], 1)) for row in rows), *noise]).astype(np.int16)
