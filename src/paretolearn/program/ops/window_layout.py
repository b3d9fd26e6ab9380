"""Where the C of one form finds the samples of a window's features, and the tables that say so."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, takewhile

from paretolearn.program.kernels import LARGEST
from paretolearn.program.ops.dilated import MOST_THRESHOLDS, FilterCount
from paretolearn.program.ops.feature import MOST_HOPS, STEPS_PER_OCTAVE, Feature
from paretolearn.program.ops.op import State
from paretolearn.program.ops.window_forms import Form


@dataclass(frozen=True)
class Layout:
    """`features` in a `form`. Those that count a filter's outputs come after all others.

    A whole window is interleaved. A stream has a line for each signal that is read: the samples
    that it keeps, and then the newest block.
    """

    features: Sequence[Feature]
    form: Form

    steps_per_octave = STEPS_PER_OCTAVE

    @cached_property
    def plain_features(self) -> list[Feature]:
        return [each for each in self.features if not isinstance(each, FilterCount)]

    @cached_property
    def counts(self) -> list[FilterCount]:
        return [each for each in self.features if isinstance(each, FilterCount)]

    @cached_property
    def scans(self) -> list[Feature]:
        """Those of the `plain_features`."""
        return list(dict.fromkeys(feature.scan for feature in self.plain_features))

    @cached_property
    def filters(self) -> list[list[FilterCount]]:
        """The `counts`, in groups of neighbours for which a filter runs once."""
        groups = ([*group] for _, group in groupby(self.counts, lambda each: each.scan))
        size = MOST_THRESHOLDS
        return [group[i : i + size] for group in groups for i in range(0, len(group), size)]

    @cached_property
    def tap_sets(self) -> list[tuple[int, ...]]:
        return list(dict.fromkeys(scan.taps for scan in self.scans if scan.taps))

    @property
    def n_outputs(self) -> int:
        return max((self.form.n_outputs(first) for first, *_ in self.filters), default=0)

    @property
    def joins(self) -> list[int]:
        """For each of `scans`, its parts from earlier hops, plus a flag if it finds extremes."""
        return [self.form.n_earlier(s) + MOST_HOPS * (s.finish == "range") for s in self.scans]

    @property
    def n_earlier_counts(self) -> list[int]:
        return [*map(self.form.n_earlier, self.counts)]

    @cached_property
    def delays(self) -> dict[int, int]:
        """The signals that are read, in order, and how many samples a stream keeps of each."""
        scans = {feature.scan for feature in self.features}
        return dict(
            sorted((c, self.form.delays(scan)[-1]) for scan in scans for c in scan.channels)
        )

    @property
    def derived(self) -> list[int]:
        return [signal for signal in self.delays if signal >= self.form.n_channels]

    @property
    def spacing(self) -> int:
        """The entries from one sample of a signal to its next."""
        return self.form.n_channels + len(self.derived) if self.form.name == "window" else 1

    @cached_property
    def places(self) -> dict[int, int]:
        """The entry of each signal's first sample in a block, or in a whole window."""
        if self.form.name == "window":
            return {s: i for i, s in enumerate([*range(self.form.n_channels), *self.derived])}
        ends = accumulate(delay + self.form.block for delay in self.delays.values())
        return {s: end - self.form.block for s, end in zip(self.delays, ends, strict=True)}

    @property
    def line_length(self) -> int:
        return sum(self.delays.values()) + self.form.block * len(self.delays)

    @property
    def state(self) -> tuple[State, ...]:
        """What a stream keeps. When its `time` is 0, the rest of that does not matter."""
        n_totals, n_counts, counters = len(self.scans), len(self.counts), [State("time", "uint16")]
        if self.form.name == "slide":
            n_totals, n_counts = (
                sum(map(self.form.n_earlier, x)) for x in (self.scans, self.counts)
            )
            counters.append(
                State("left", "uint16" if self.form.hop < 2**16 else "uint32", (), False)
            )
        arrays = [
            ("lines", "int16", self.line_length),
            ("features", "int16", len(self.features)),
            ("counts", "int16", max(n_counts, 1 if self.counts else 0)),
            ("totals", "uint32", max(n_totals, 1 if self.scans else 0)),
        ]
        return *counters, *(State(name, dtype, (n,), False) for name, dtype, n in arrays if n)

    def scan_fields(self, scan: Feature) -> tuple[int, ...]:
        """Those of its ``struct scan`` in C."""
        places, spacing, part = self.places, self.spacing, self.form.newest_part(scan)
        first_tap = sum(map(len, takewhile(lambda taps: taps != scan.taps, self.tap_sets)))
        other = scan.argument(
            lambda c, lag: places[c] - places[scan.channel] - lag * spacing, first_tap
        )
        _require_small(-other - 1, other)
        first, last = (self._entry(scan, time) for time in (part.times[0], part.times[-1]))
        return first, last, scan.step * spacing, scan.lag * spacing, spacing, other

    def filter_words(self, counts: Sequence[FilterCount]) -> list[int]:
        """The entry of one of `filters` in its table. In a "stream" it starts with its line."""
        if self.features[len(self.plain_features) :] != tuple(self.counts):
            raise ValueError("The filters must come after all other features of a window.")
        part = self.form.newest_part(counts[0])
        line = [self.places[part.channel]] * (self.form.name == "stream")
        return [*line, self._entry(part, part.start), *part.packed([c.threshold for c in counts])]  # type: ignore[attr-defined]

    def _entry(self, scan: Feature, time: int) -> int:
        """Where its sample at `time` lies. A "stream" has the time, and finds that by block."""
        if self.form.name == "stream":
            return time
        entry = (
            self.places[scan.channel] + (time - self.form.length + self.form.block) * self.spacing
        )
        _require_small(entry // 2)
        return entry


def _require_small(*numbers: int) -> None:
    if max(numbers) > LARGEST:
        raise ValueError("C holds a sample's position in 16 bits. Fit on shorter windows.")
