"""Made-up gestures on a stream, and detectors of them."""

from functools import cache

import numpy as np
import pandas as pd

from paretolearn import CompactClassifier, WindowClassifier

WINDOW, RATE = 16, 50
_BUMP = 300 * np.hanning(12)
GESTURES = {"push": _BUMP, "pull": -_BUMP}


def stream(n_events, seed=0, spacing=70):
    """Two channels, of which the first has the gestures; and the class of each sample."""
    rng = np.random.default_rng(seed)
    samples = rng.normal(0, 10, (2, spacing * (n_events + 1)))
    classes = np.full(samples.shape[1], "idle", object)
    for number, name in enumerate(np.resize([*GESTURES], n_events)):
        start = spacing * number + rng.integers(30, 50)
        samples[0, start : start + 12] += GESTURES[name]
        classes[start : start + 12] = name
    return samples.round(), classes


def log(n_events, seed=0):
    samples, classes = stream(n_events, seed)
    times = 1000 // RATE * np.arange(len(classes))
    return pd.DataFrame({"ms": times, "x": samples[0], "y": samples[1], "kind": classes})


def takes(n_of_each=6, seed=0):
    """Each is one window long, and has a level of its own in the second channel."""
    rng = np.random.default_rng(seed)
    y = np.resize([*GESTURES, "idle"], 3 * n_of_each)
    X = rng.normal(0, 10, (len(y), 2, WINDOW))
    X[:, 1] += rng.normal(0, 200, (len(y), 1))
    for samples, name in zip(X, y, strict=True):
        samples[0, 2:14] += GESTURES.get(name, 0)
    return list(X.round()), y


def quick(window=WINDOW, background="idle", **settings):
    usual = {"max_bytes": 120, "families": ["tree"], "cv": 2, "random_state": 0}
    search = CompactClassifier(**usual | settings)
    return WindowClassifier(search, window=window, sample_rate=RATE, background=background)


@cache
def from_takes():
    return quick(device="cortex-m0", max_bytes=2048, families=["network"]).fit(*takes())
