"""What the features of a window share. Each is one scan over time in integers, and a last step.

No scan needs the window's mean, or looks ahead. So a stream can run it as the samples arrive.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from math import gcd
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from paretolearn.program.kernels import LARGEST
from paretolearn.program.ops.op import Op, Shape, State
from paretolearn.program.records import stored_class
from paretolearn.program.tracing import Traced

LONGEST_WINDOW = 32_767
"""Within this length no sum of int16 samples passes int32, and no count passes int16."""
STEPS_PER_OCTAVE = 64
MOST_HOPS = 128
"""In a feature that overlapping windows share. C holds their number in 7 bits."""
_USUAL_MOST_TIMES = 1000  # every kernel has room for this many


class Samples(Protocol):
    def __call__(
        self, lag: int = 0, channel: int | None = None, through: Any = None, dilation: int = 1
    ) -> Any:
        """``x[t - lag]`` at each of a feature's times, by default of its own channel.

        With an impulse response to go `through`, whose taps are `dilation` samples apart, it is
        that filter's output instead.
        """


@dataclass(frozen=True)
class Feature(Op):
    """An op from time x channels to one number. It reads `channel` at ``range(start, stop, step)``.

    A subclass gives its `formula`, which is traced for every target but C. There it names the
    `kernel` that adds up a total over time, and the `finish` that makes the total its value.

    Attributes
    ----------
    step : int
        A power of 2 that divides `start`.
    lag : int
        How far back the samples lie that it compares.
    taps : tuple of int
        Constants of its kernel, each within int8.
    """

    channel: int
    start: int
    stop: int
    step: int = 1
    lag: int = 0
    taps: tuple[int, ...] = ()

    kernel: ClassVar[str]
    finish: ClassVar[str] = "shift"
    """"shift" right by `shift` bits, take the "log", or read a "minimum", "maximum" or "range"."""
    wording: ClassVar[str]
    """Its name for people, with its fields in braces."""

    def formula(self, x: Samples) -> Any:
        """Its value in NumPy, where the last axis is time."""
        raise NotImplementedError

    @classmethod
    def example(cls, shape: Shape, rng: np.random.Generator) -> Self:
        """One to measure its kernel on, in a window of (channels x samples)."""
        return cls(int(rng.integers(shape[0])), 0, shape[1])

    def argument(self, distance: Callable[[int, int], int], first_tap: int) -> int:
        """The number that its kernel finds in `other`. ``distance(channel, lag)`` is in entries."""
        return 0

    @property
    def scan(self) -> "Feature":
        """Equal for features that come from the same total."""
        return self

    @property
    def times(self) -> range:
        return range(self.start, self.stop, self.step)

    @property
    def channels(self) -> tuple[int, ...]:
        return (self.channel,)

    @property
    def reach(self) -> int:
        """How many samples it looks back, which a stream has to keep."""
        return self.lag

    @property
    def shift(self) -> int:
        return 0

    @property
    def largest_logged(self) -> int:
        """A bound on the number that it takes the log of, which is slower for a large one."""
        return len(self.times) * (2**16 - 1) if self.finish == "log" else 0

    @property
    def state(self) -> tuple[State, ...]:
        return (State("total", "uint32"),)

    def output_shape(self, shape: Shape) -> Shape:
        return ()

    def every(self, step: int) -> Self:
        """The same at every `step`-th sample, from the first that has enough samples before it."""
        return replace(self, start=-(-self.reach // step) * step, step=step)

    def n_hops(self, hop: int) -> int:
        """Into how many parts of `hop` samples its `times` divide, or 1 if they do not.

        Windows that are a hop apart have all but one of those parts in common.
        """
        count, rest = divmod(len(self.times) * self.step, hop)
        return 1 if rest or hop % self.step or count > MOST_HOPS else count

    def in_whole_hops(self, hop: int) -> Self:
        """The same from a later `start` and at a `step` that divides `hop`, if that lets windows
        which are a hop apart share its work, and leaves less to do for each."""
        step, end = gcd(self.step, hop), self.times[-1] + 1
        start = self.start + (end + step - 1 - self.start) % hop
        if (start, step) == (self.start, self.step):
            return self
        shared = replace(self, start=start, step=step, stop=end if step < self.step else self.stop)
        is_within_limits = len(shared.times) <= max(len(self.times), _USUAL_MOST_TIMES)
        is_quicker = shared.n_hops(hop) > 1 and hop // step < len(self.times)
        return shared if is_within_limits and is_quicker else self

    @property
    def words(self) -> dict[str, Any]:
        """What `wording` may hold, besides the names of its channels."""
        return self.__getstate__() | {"lag": f"{self.lag} sample{'s' * (self.lag > 1)}"}

    def name(self, channels: Sequence[str], length: int, sample_rate: float | None = None) -> str:
        words = {"channel": channels[self.channel], "partner": channels[self.channels[-1]]}
        if (frequency := self.words.get("frequency")) is not None:  # in cycles a sample
            words["frequency"] = (
                f"{float(f'{frequency * sample_rate:.3g}'):g} Hz"
                if sample_rate
                else f"{frequency:.1%} of the sample rate"
            )
        name = self.wording.format_map(self.words | words)
        if self.start >= self.reach + self.step or self.stop < length:
            name += f" in samples {self.start} to {self.stop - 1}"
        return name + (f", at 1 sample in {self.step}" if self.step > 1 else "")

    def value(self, x: Samples) -> Any:
        """The least int16 is left out, since an integer program takes it for a missing value."""
        return np.maximum(self.formula(x), -LARGEST)

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        """Its value for each of the (windows x channels x samples), which are int32."""

        def x(
            lag: int = 0, channel: int | None = None, through: Any = None, dilation: int = 1
        ) -> np.ndarray:
            samples = windows[:, self.channel if channel is None else channel]
            if through is None:
                return samples[:, self.start - lag : self.stop - lag : self.step]
            reach = (len(through) - 1) * dilation
            spans, back = sliding_window_view(samples, reach + 1, 1), lag + reach
            spans = spans[:, self.start - back : self.stop - back : self.step, ::dilation]
            return np.einsum("wtk,k->wt", spans, through[::-1].copy())

        return self.value(x)

    def together(self, features: Sequence["Feature"], windows: np.ndarray) -> Iterable[np.ndarray]:
        """The values of `features`, whose `scan` this is. A subclass may share their work."""
        return (feature(windows) for feature in features)

    @classmethod
    def restored(cls, kind: str = "", **state: Any) -> Self:
        """Format 3 stored each as a `Feature` with all fields, and its own name in `kind`."""
        own: Any = stored_class(kind) if kind else cls
        return own(**{each.name: state[each.name] for each in fields(own) if each.name in state})


def integer_log(values: Any) -> Any:
    """Small values as they are, and then `STEPS_PER_OCTAVE` more each time that they double."""
    if isinstance(values, Traced):
        return values.call("integer_log", [values])
    halvings = np.maximum(np.frexp(values)[1] - STEPS_PER_OCTAVE.bit_length(), 0)
    return (values >> halvings) + STEPS_PER_OCTAVE * halvings
