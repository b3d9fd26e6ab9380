"""Programs along a recording, as their streams would run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paretolearn.events.counting import Firings
from paretolearn.program.ops.windows import Windows
from paretolearn.program.program import Program
from paretolearn.window_features.scanning import Scanner


class Stretch(NamedTuple):
    """The last sample of each window of an unbroken stretch, and the scores that `fire` takes."""

    ends: np.ndarray
    scores: np.ndarray
    steps_per_logit: float


def unbroken(samples: np.ndarray, length: int) -> list[slice]:
    """The stretches with no missing sample that hold a window. A stream starts anew in each."""
    is_known = np.isfinite(samples).all(axis=0)
    edges = np.flatnonzero(np.diff(is_known, prepend=False, append=False)).reshape(-1, 2)
    return [slice(start, stop) for start, stop in edges.tolist() if stop - start >= length]


def firings_of(program: Program, samples: np.ndarray) -> Firings:
    found = [np.zeros((2, 0), int)]
    for stretch in unbroken(samples, program.readers[0].shape[1]):
        times, labels = program.detect(samples[:, stretch])
        found.append(np.array([stretch.start + times, labels], int))
    return Firings(*np.hstack(found))


def scores_along(programs: Sequence[Any], samples: np.ndarray) -> list[list[Stretch]]:
    """For each of the programs, which can fire. Features that several read are computed once."""
    readers = [program.readers[0] for program in programs]
    banks = [reader for reader in readers if isinstance(reader, Windows)]
    features = dict.fromkeys(feature for bank in banks for feature in bank.features)
    columns = {feature: column for column, feature in enumerate(features)}
    scanner = Scanner.of(replace(banks[0], features=tuple(features))) if banks else None
    found: list[list[Stretch]] = [[] for _ in programs]
    for stretch in unbroken(samples, readers[0].length):
        shared = _slid(scanner, samples[:, stretch]) if scanner else None
        for own, program, reader in zip(found, programs, readers, strict=True):
            if shared and isinstance(reader, Windows):
                ends, rows = shared[0], shared[1][:, [columns[each] for each in reader.features]]
            else:
                ends, rows = reader.slide(samples[:, stretch])
            if len(ends):
                scores = program.firing.integers(program.scores(rows))
                steps = program.firing.gain / program.decision.scale
                own.append(Stretch(stretch.start + ends, scores, steps))
    return found


def _slid(scanner: Scanner, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What its reader's `slide` gives, only sooner."""
    reader = scanner.reader
    windows = sliding_window_view(reader.integers(samples[None])[0], reader.length, axis=1)
    ends = np.arange(reader.length - 1, samples.shape[1], reader.hop)
    return ends, scanner(windows[:, :: reader.hop].swapaxes(0, 1))
