"""Three channels that are the axes of one sensor, whose mounting may turn."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from paretolearn.data.table import listed

Vectors = tuple[tuple[int, ...], ...]

_N_AXES = 3
_SHARE_SQUARE = 1 / 3


def vectors_among(vectors: Any, channels: Sequence[str]) -> Vectors:
    """The positions of the user's `vectors`: triples of positions or names, or just one triple."""
    if vectors is None or (_is_sequence(vectors) and not len(vectors)):
        return ()
    triples = vectors if _is_sequence(vectors) and _is_sequence(vectors[0]) else [vectors]
    if not all(_is_sequence(triple) and len(triple) == _N_AXES for triple in triples):
        raise ValueError(
            f"`vectors` takes triples of channels, such as [(0, 1, 2), (3, 4, 5)]; got {vectors!r}."
        )
    found = tuple(tuple(_position(axis, channels) for axis in triple) for triple in triples)
    axes = [axis for triple in found for axis in triple]
    if repeated := [axis for axis in axes if axes.count(axis) > 1]:
        raise ValueError(
            f"`vectors` names {channels[repeated[0]]!r} twice. An axis has one vector."
        )
    return found


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence | np.ndarray) and not isinstance(value, str)


def _position(axis: Any, channels: Sequence[str]) -> int:
    if isinstance(axis, Integral) and 0 <= int(axis) < len(channels):
        return int(axis)
    if isinstance(axis, str) and axis in channels:
        return channels.index(axis)
    raise ValueError(
        f"`vectors` names {axis!r}, which is no channel. Give positions from 0 to "
        f"{len(channels) - 1}, or names among {listed(list(channels))}."
    )


def turned(windows: np.ndarray, vectors: Vectors, rng: Generator) -> np.ndarray:
    """With each window's `vectors` turned together, to a random orientation.

    Sensors are mostly mounted square, so some of the turns are by right angles.
    """
    if not (vectors and len(windows)):
        return windows
    windows = windows.astype(np.float32)
    turns = Rotation.from_quat(rng.normal(size=(len(windows), 4))).as_matrix().astype(np.float32)
    is_square = rng.random(len(windows)) < _SHARE_SQUARE
    turns[is_square] = rng.choice(Rotation.create_group("O").as_matrix(), is_square.sum())
    for vector in vectors:
        windows[:, vector] = turns @ windows[:, vector]
    return windows
