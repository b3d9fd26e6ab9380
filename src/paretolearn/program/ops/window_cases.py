"""The readers on which the prices of a window's features are measured."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import LARGEST, MISSING, Case
from paretolearn.program.ops.dilated import FilterCount
from paretolearn.program.ops.feature import Feature
from paretolearn.program.ops.levels import Mean
from paretolearn.program.records import stored_classes


class _Recipe(NamedTuple):
    """A reader with a random feature of one of `kinds` at each of `steps`, and the hops to try."""

    kinds: list[Any]
    shape: tuple[int, int]
    steps: list[int]
    hops: tuple[int, ...] = ()
    n_vectors: int = 0
    n_pairs: int = 0


def window_cases(reader_type: Any, device: Device, rng: np.random.Generator) -> Iterator[Case]:
    """Each recipe's reader in each form, if the device has the RAM for it."""
    for recipe in _recipes():
        reader = _drawn(reader_type, recipe, rng)
        for form in (reader, reader.streamed, *map(reader.streamed.with_hop, recipe.hops)):
            ram = sum(work.ram for work in form.work.values())
            ram += 2 * prod(recipe.shape) * (not form.streaming)
            if not device.capacity or ram <= device.capacity[1]:
                windows = _slowest_windows(recipe.shape, rng)
                # No branch of a filter depends on the samples.
                yield Case(form, windows[-2:] if recipe.kinds == [FilterCount] else windows)


def _recipes() -> Iterator[_Recipe]:
    """Each kind of feature alone, in long and in short loops; and then all kinds together."""
    kinds = [kind for kind in stored_classes(Feature) if hasattr(kind, "kernel")]
    for number, kind in enumerate(kinds):  # 3 and 7 features leave the most padding
        yield _Recipe([kind], (1, 256), [1, 4, 64])
        yield _Recipe([kind], (9, 32), [4, 8, 16])
        yield _Recipe([kind], (5, 50), [1, 4, 16] * 2 + [16], ((4, 8, 12)[number % 3],))
    for shape, hop in [((1, 400), 32), ((2, 32), 37), ((4, 50), 25), ((9, 20), 4), ((9, 64), 16)]:
        yield from (_Recipe(kinds, shape, [1, 4, 16, 64] * n, (hop,)) for n in (1, 8))
    yield _Recipe(kinds, (1, 400), [64] * 15)  # most blocks of a stream pass these by
    filters, both = [FilterCount], [FilterCount, Mean]
    for shape, steps in [((1, 200), [1]), ((3, 100), [1, 2, 4] * 2), ((2, 90), [8] * 9)]:
        yield _Recipe(filters, shape, steps, (8, 45))
        yield _Recipe(both, shape, steps * 3, (16,))
    # In large frames and structs, an address takes more instructions.
    yield _Recipe(filters, (2, 1100), [2, 4, 16] * 6, (16, 550), n_pairs=1)
    yield _Recipe(filters, (3, 150), [1, 1, 2] * 20, (15, 4), n_pairs=3)
    yield _Recipe(filters, (24, 30), [1] * 60, (3,), n_pairs=20)
    yield _Recipe([*kinds, *filters * 4], (2, 1100), [2, 4, 64] * 12, (48,), n_pairs=1)
    yield _Recipe([*kinds, *filters], (6, 256), [1, 4, 16] * 14, (24,), 2, 6)
    yield _Recipe(kinds, (24, 30), [1, 4] * 12, (15,))
    yield _Recipe(kinds, (40, 30), [4] * 70, (4,))
    yield _Recipe(kinds, (3, 1500), [16, 64] * 3, (1500, 320))
    for shape, n_vectors, n_pairs in [((9, 24), 3, 0), ((9, 20), 0, 7), ((6, 30), 2, 3)]:
        yield _Recipe(both, shape, [4] * 12, (4,), n_vectors, n_pairs)
    yield _Recipe(filters, (6, 40), [1] * 6, (5,), n_pairs=6)
    yield _Recipe(both, (3, 99), [4] * 12, (12,), n_vectors=1)
    yield _Recipe(both, (2, 40), [4] * 6, (8,), n_pairs=1)


def _drawn(reader_type: Any, recipe: _Recipe, rng: np.random.Generator) -> Any:
    """Some of its filters get several thresholds."""
    kinds, (n_channels, length), steps, _, n_vectors, n_pairs = recipe
    vectors, pairs = (
        tuple(tuple(rng.permutation(n_channels)[:size].tolist()) for _ in range(count))
        for size, count in ((3, n_vectors), (2, n_pairs))
    )
    features, signals = [], (n_channels + n_vectors + n_pairs, length)
    for step in steps:
        features.append(last := kinds[rng.integers(len(kinds))].example(signals, rng).every(step))
        if isinstance(last, FilterCount) and len(steps) > 1:
            features += [replace(last, threshold=i) for i in range(rng.choice([0, 0, 0, 1, 3]))]
    usable = dict.fromkeys(feature for feature in features if feature.times)
    ordered = tuple(sorted(usable, key=lambda feature: isinstance(feature, FilterCount)))
    names, zeros, ones = ((value,) * n_channels for value in ("", 0.0, 1.0))
    return reader_type(names, length, ordered, zeros, ones, vectors=vectors, pairs=pairs)


def _slowest_windows(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Each takes the slower branch of some kernel at every sample, or makes a large total."""
    n_channels, length = shape
    ramp, times = np.linspace(-LARGEST, LARGEST, length), np.arange(length)
    squares = [np.where(times // half % 2, LARGEST, MISSING) for half in (1, 4)]
    rows = [ramp, ramp[::-1], *squares, np.full(length, MISSING)]
    windows = [np.tile(row, (n_channels, 1)) for row in rows]
    opposed = windows[0] * (-1) ** np.arange(n_channels)[:, None]
    windows += [opposed, rng.integers(MISSING, LARGEST, shape)]
    return np.array(windows).astype(np.int16).swapaxes(1, 2)
