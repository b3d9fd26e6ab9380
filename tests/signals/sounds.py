"""Made-up sounds, whose class shows only in how their pitch moves."""

import numpy as np

RATE, LENGTH = 8000, 2400
GLIDES = {"rise": (500, 1500), "fall": (1500, 500), "hush": None}


def clip(name, rng, rate=RATE, seconds=LENGTH / RATE):
    """A glide at any time and any gain, or only the hiss that is under them all."""
    samples = rng.normal(0, 0.01, round(rate * seconds))
    if GLIDES[name]:
        hertz = rng.uniform(0.8, 1.25) * np.geomspace(*GLIDES[name], round(0.15 * rate))
        start = rng.integers(len(samples) - len(hertz))
        glide = np.hanning(len(hertz)) * np.sin(2 * np.pi * hertz.cumsum() / rate)
        samples[start : start + len(hertz)] += glide
    return np.rint(samples * 2 ** rng.uniform(11, 14))


def clips(n_each, seed=0):
    rng, y = np.random.default_rng(seed), np.tile([*GLIDES], n_each)
    return np.array([clip(name, rng) for name in y])[:, None], y
