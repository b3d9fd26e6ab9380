"""A log-mel spectrogram that does not depend on the recording's gain."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d

from paretolearn.program.kernels import Work
from paretolearn.program.ops.front_end import FrontEnd
from paretolearn.program.ops.op import State
from paretolearn.program.ops.spectrum import Spectrum

_FRAMES_AT_ONCE = 2**12


@dataclass(frozen=True, eq=False)
class LogMel(FrontEnd):
    """The `spectrum` of each frame of one `channel`, relative to the level around that frame.

    The level is that of the strongest band within `lookahead` frames before or after. A band at
    that level gives `depth`, and one that is `depth` steps or more below it gives 0. A gain moves
    the bands and the level alike. And since a frame's column never changes once it is known, a
    stream computes each layer only once for it.
    """

    spectrum: Spectrum
    hop: int
    lookahead: int = 24
    depth: int = 64
    channel: int = 0

    derived = ("span",)

    def __post_init__(self) -> None:
        if not 1 <= self.hop <= self.spectrum.frame or self.lookahead < 1:
            raise ValueError("Frames must be at most a frame apart, with a lookahead of 1 or more.")

    @classmethod
    def of(
        cls, frame: int, hop: int, n_bands: int, sample_rate: float | None, **settings: int
    ) -> Self:
        return cls(Spectrum.of(frame, n_bands, sample_rate), hop, **settings)

    @classmethod
    def example(cls, frame: int, n_channels: int, rng: np.random.Generator) -> Self:
        """Of random sizes."""
        spectrum = Spectrum.of(frame, int(rng.integers(4, min(frame // 4, 40) + 1)), 8000)
        hop, lookahead = rng.integers([frame // 8, 1], [frame + 1, 30]).tolist()
        return cls(spectrum, hop, lookahead, channel=int(rng.integers(n_channels)))

    @property
    def channels(self) -> tuple[int]:
        return (self.channel,)

    @property
    def span(self) -> int:
        return self.spectrum.frame + 1

    @property
    def width(self) -> int:
        return self.spectrum.n_bands

    def __call__(self, integers: np.ndarray) -> np.ndarray:
        return self.levelled(self.logs(integers))

    def logs(self, integers: np.ndarray) -> np.ndarray:
        """The absolute spectrogram, as bytes of (windows x frames x bands)."""
        samples = integers[:, self.channel, self.n_skipped(integers.shape[2]) :]
        frames = sliding_window_view(samples, self.span, axis=1)[:, :: self.hop]
        logs = np.empty((*frames.shape[:2], self.width), np.uint8)
        size = max(_FRAMES_AT_ONCE // frames.shape[1], 1)
        for start in range(0, len(frames), size):
            found = self.spectrum(frames[start : start + size].reshape(-1, self.span))
            logs[start : start + size] = found.reshape(-1, *logs.shape[1:])
        return logs

    def levelled(self, logs: np.ndarray) -> np.ndarray:
        """From 0 to `depth`. Training may pass floats. Digital silence stays 0."""
        logs = logs.astype(np.result_type(logs, np.int16), copy=False)
        levels = maximum_filter1d(logs.max(axis=2), 2 * self.lookahead + 1, mode="nearest")
        return np.maximum(logs - np.maximum(levels - self.depth, 0)[:, :, None], 0)

    @property
    def state(self) -> tuple[State, ...]:
        n_bytes = (self.lookahead + 1) * (self.width + 2)
        return (
            State("next_row", "uint32"),
            State("ring", "uint8", (n_bytes + -n_bytes % 4,)),
            State("fft", "uint32", (self.spectrum.frame,)),
        )

    def work(self, n_frames: int, n_columns: int) -> dict[Any, Work]:
        loops = {"column": n_columns, "band": n_frames * self.width}
        loops["peak"] = n_columns * (self.lookahead + 1)
        return {"front": Work("log_mel", {"code": 1}, loops)} | self.spectrum.work(n_frames)
