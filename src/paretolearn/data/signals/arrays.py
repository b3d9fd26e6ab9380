"""Checking the windows that a user passes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from paretolearn.data.table import counted
from paretolearn.program.ops.feature import LONGEST_WINDOW
from paretolearn.program.ops.window_reader import WindowReader
from paretolearn.program.ops.windows import MOST_VALUES

SHORTEST_WINDOW = 2

# An array with at least this many channels and at most this many samples is probably transposed.
_MANY_CHANNELS, _FEW_SAMPLES = 12, 32


def as_windows(X: Any) -> np.ndarray:
    """(windows x channels x samples). A matrix holds windows of one channel."""
    if isinstance(X, list | tuple) and len(shapes := {np.shape(window) for window in X}) > 1:
        first, second, *_ = sorted(shapes)
        raise ValueError(
            f"The windows must all have one shape, but X has {first} and {second}. "
            "Cut the recordings into windows of one length."
        )
    windows = check_array(X, allow_nd=True, ensure_all_finite=False, input_name="X")
    if windows.ndim > 3 or not windows.size:
        raise ValueError(f"X must be windows x channels x samples; got the shape {windows.shape}.")
    windows = windows.astype(np.int8) if windows.dtype == bool else windows
    return windows[:, None] if windows.ndim == 2 else windows


def are_ragged(X: Any) -> bool:
    return isinstance(X, list | tuple) and len({np.shape(each)[-1:] for each in X}) > 1


def as_recordings(X: Any) -> list[np.ndarray]:
    """Each as (channels x samples). A vector is a recording of one channel."""
    if isinstance(X, pd.DataFrame):
        X = X.to_numpy()
    recordings = [np.atleast_2d(np.asarray(each, np.float32)) for each in X]
    shapes = [each.shape for each in recordings]
    if (
        not shapes
        or any(len(shape) > 2 or 0 in shape for shape in shapes)
        or np.ndim(next(iter(X))) == 0
    ):
        raise ValueError(
            "X must be a list of recordings, each an array of channels x samples that is not "
            "empty. For one recording, pass [X]."
        )
    if len(counts := {shape[0] for shape in shapes}) > 1:
        cure = " Transpose each." if len({shape[1] for shape in shapes}) == 1 else ""
        raise ValueError(
            f"Each recording must be channels x samples, with the same channels, but X has some "
            f"with {min(counts):,} and some with {max(counts):,}.{cure}"
        )
    return recordings


def check_order(n_channels: int, length: int, window: int | None = None) -> None:
    """Refuse what looks like Keras' order, unless `window` says that so few samples are meant."""
    is_odd = n_channels >= max(_MANY_CHANNELS, 2 * length) and length <= _FEW_SAMPLES
    if is_odd and (window is None or window > length):
        raise ValueError(
            f"X has {_shape(n_channels, length)}, so its last two axes are probably swapped: they "
            "must be channels x samples. Transpose it, as X.swapaxes(1, 2) does. If it is right as "
            f"it is, pass `window={length}`."
        )


def check_size(n_channels: int, length: int) -> None:
    if not SHORTEST_WINDOW <= length <= LONGEST_WINDOW or n_channels * length > MOST_VALUES:
        raise ValueError(
            f"A window takes {SHORTEST_WINDOW} to {LONGEST_WINDOW:,} samples, and "
            f"{MOST_VALUES:,} values in all; got {_shape(n_channels, length)}."
        )


def check_samples(windows: np.ndarray, names: Sequence[str], channels: Iterable[int]) -> None:
    """Each sample of these `channels` must be there, and fit a float32."""
    for channel in channels if windows.dtype.kind == "f" else ():
        is_bad = ~(np.abs(windows[:, channel]) <= np.finfo(np.float32).max).all(axis=1)
        if is_bad.any():
            raise ValueError(
                f"Samples of {names[channel]!r} are missing or infinite in "
                f"{counted(int(is_bad.sum()), 'window')}, starting at window {is_bad.argmax()}. "
                "Fill them in, or leave those windows out."
            )


def windows_for(reader: WindowReader, X: Any) -> np.ndarray:
    """X, if `reader` can take it. A channel that it does not read may hold anything."""
    windows = as_windows(X)
    if (shape := windows.shape[1:]) != reader.shape:
        cure = " Swap the last two axes." if shape[::-1] == reader.shape else ""
        if np.shape(X) == reader.shape:
            shape, cure = reader.shape, " But X is one window: pass [X]."
        raise ValueError(
            f"The model takes windows of {_shape(*reader.shape)}, and X has {_shape(*shape)}.{cure}"
        )
    check_samples(windows, reader.channels, reader.read_channels)
    return windows


def _shape(n_channels: int, length: int) -> str:
    return f"{counted(n_channels, 'channel')} x {counted(length, 'sample')}"
