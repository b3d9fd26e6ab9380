"""The three forms in which C computes a window's features, and what a feature costs in each.

- "window" has the whole window in memory.
- "stream" takes a sample at a time. After each block of samples it adds to the totals of the
  current window, and it keeps only as many older samples as the features look back.
- "slide" does that for windows that overlap. After each hop it computes the newest part of each
  feature, and joins that with the parts from earlier hops.
"""

from collections import Counter
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from paretolearn.program.kernels import Work
from paretolearn.program.ops.dilated import FILTER_BYTES, THRESHOLD_BYTES, FilterCount
from paretolearn.program.ops.feature import STEPS_PER_OCTAVE, Feature

BLOCK = 16
"""A stream without overlap gathers this many samples, and then runs each scan over them."""

_SCAN_BYTES, _FEATURE_BYTES = 12, 2
# RISC-V's offsets end at 2,047 bytes, and it builds a larger frame in two steps.
_FAR_BYTES, _FAR_PADDING = 1900, 16
# Memory that features share comes in a few sizes, so that each lists only a few pieces of it.
_SHORT_DELAYS, _DELAY_UNIT, _OUTPUTS_UNIT = (0, 1, 2, 3, 4, 6, 8, 12), 8, 16


class Form(NamedTuple):
    """One of the forms, for windows of `length` samples.

    The first `n_channels` signals are the caller's, the next `n_vectors` are magnitudes, and any
    others are the means of pairs.
    """

    name: str
    length: int
    n_channels: int
    n_vectors: int
    hop: int

    @property
    def n_samples(self) -> int:
        """How many its costs are for."""
        return self.hop if self.name == "slide" else self.length

    @property
    def block(self) -> int:
        """How many samples it gathers before it runs the scans."""
        return BLOCK if self.name == "stream" else min(self.n_samples, self.length)

    @property
    def n_blocks(self) -> int:
        return -(-self.length // BLOCK) if self.name == "stream" else 1

    def n_earlier(self, scan: Feature) -> int:
        """How many parts of `scan` it has from earlier hops."""
        return scan.n_hops(self.hop) - 1 if self.name == "slide" else 0

    def newest_part(self, scan: Feature) -> Feature:
        """What is left to compute, after those."""
        n_earlier = self.n_earlier(scan)
        return replace(scan, start=scan.start + n_earlier * self.hop) if n_earlier else scan

    def delays(self, scan: Feature) -> list[int]:
        """The usual numbers of samples to keep before a block, up to one that serves `scan`."""
        needed = scan.reach
        if self.name != "stream":
            needed += self.length - self.block - self.newest_part(scan).start
        longer = range(2 * _DELAY_UNIT, needed + _DELAY_UNIT, _DELAY_UNIT)
        usual = [*_SHORT_DELAYS, *longer, 2 * _DELAY_UNIT]
        return usual[: 1 + next(i for i, delay in enumerate(usual) if delay >= needed)]

    def n_outputs(self, scan: FilterCount) -> int:
        """The room for a filter's outputs that serves `scan`."""
        return -(-max(self._runs(scan)) // _OUTPUTS_UNIT) * _OUTPUTS_UNIT

    @property
    def own_work(self) -> Work:
        """A stream's includes the caller's sample, and a plain loop that fills and passes it."""
        name, n_channels, n_samples = self.name, self.n_channels, self.n_samples
        if name == "window":
            return Work("windows", {name: 1}, {name: 1})
        code = {name: 1, "loop over channels": int(n_channels > 1)}
        loops = {name: 1, "block": self.n_blocks * (name == "stream"), f"{name} sample": n_samples}
        loops |= {"value": n_channels * n_samples} if n_channels > 1 else {"only value": n_samples}
        return Work("windows", code, loops, ram=2 * n_channels)

    def work_for(self, feature: Feature) -> dict[Any, Work]:
        """What `feature` needs. Features share the pieces that have the same key."""
        shared, own = _work_for_scan(self, feature.scan)
        if own is None:
            bits = feature.largest_logged.bit_length() - STEPS_PER_OCTAVE.bit_length()
            finishing = {feature.finish: 1, "bit": feature.shift, "halving": max(bits, 0)}
            own = Work("windows", {}, finishing, _FEATURE_BYTES, ram=2)
        return {("feature", feature): own} | shared

    def filter_work(self, scan: FilterCount, stores: bool = True) -> Work:
        """That of a filter, which `stores` its outputs if it has several thresholds.

        Each threshold pays to compare them all, and the filter takes that off for the first.
        """
        runs = self._runs(scan)
        n_outputs, n_chains = sum(runs), sum(map(scan.n_chains, runs))
        loops = {"call": len(runs), "sample": n_outputs, "chain": n_chains}
        loops |= {"stored": stores * (n_outputs - n_chains), "compared": -n_outputs}
        loops |= {"threshold": -len(runs), "visit": self.n_blocks * (self.name == "stream")}
        return Work("filter", {}, loops, FILTER_BYTES + 2 * (self.name == "stream"))

    def far_work(self, ram: int, n_signals: int) -> dict[Any, Work]:
        """The longer instructions that reach into that much `ram`, with `n_signals` in it."""
        if ram < _FAR_BYTES:
            return {}
        n_lines = n_signals * (self.name != "window")
        code = {f"far {self.name}": 1, "far line": n_lines}
        loops = {"far block": self.n_blocks, "far store": n_lines * self.n_stored}
        return {"far": Work("windows", code, loops, ram=_FAR_PADDING)}

    def _runs(self, scan: Feature) -> list[int]:
        """How many times its kernel covers in each call."""
        if self.name == "stream":
            return [*Counter(time // BLOCK for time in scan.times).values()]
        return [len(self.newest_part(scan).times)]

    def _of_filter(self, scan: FilterCount) -> tuple[dict[Any, Work], Work]:
        """What its thresholds share, and what each of them takes."""
        name, runs, n_earlier = self.name, self._runs(scan), self.n_earlier(scan)
        shared: dict[Any, Work] = {
            ("scan", scan): self.filter_work(scan),
            "filters": Work("filter", {name: 1}, {name: self.n_blocks}, frame=name),
        }
        room = Work("filter", ram=4 * _OUTPUTS_UNIT)
        shared |= {("outputs", n): room for n in range(0, self.n_outputs(scan), _OUTPUTS_UNIT)}
        loops = {"threshold": len(runs), "compared": sum(runs), f"{name} count": 1}
        ram = 2 * (1 + (name != "window") + n_earlier)
        table_bytes = THRESHOLD_BYTES + (name == "slide")
        return shared, Work("filter", {}, loops | {"joined": n_earlier}, table_bytes, ram)

    def _of_plain_scan(self, scan: Feature) -> dict[Any, Work]:
        name, runs, n_earlier = self.name, self._runs(scan), self.n_earlier(scan)
        loops = {"call": len(runs), "sample": sum(runs), "tap": sum(runs) * len(scan.taps)}
        listed, scans = {f"{name} scan": 1}, f"{name} scans"
        visits = {"visit": self.n_blocks * (name == "stream")}
        visits["joined extremes" if scan.finish == "range" else "joined"] = n_earlier
        return {
            "scans": Work("windows", {scans: 1}, {scans: self.n_blocks}),
            ("listed", scan): Work(
                "windows", listed, listed | visits, _SCAN_BYTES, 4 + 4 * n_earlier
            ),
            ("scan", scan): Work(scan.kernel, {}, loops),
            ("code", scan.kernel): Work(scan.kernel, {"code": 1}, frame=name),
            ("taps", scan.taps): Work("windows", table_bytes=len(scan.taps)),
        }

    def _of_signal(self, signal: int, scan: Feature) -> dict[Any, Work]:
        """What it takes to have the samples of `signal` where `scan` can read them."""
        work: dict[Any, Work] = {}
        is_derived, n_values = signal >= self.n_channels, self.n_channels * self.length
        if is_derived:
            kind = "vector" if signal < self.n_channels + self.n_vectors else "pair"
            work[kind] = Work("signals", {f"{kind} code": 1})
            work[kind, signal] = Work("signals", {kind: 1}, {kind: self.n_stored})
        if self.name == "window" and not is_derived:
            return work
        if self.name == "window":  # the window is copied, to make room for it in each sample
            loops = {"copied sample": self.length, "copied value": n_values}
            work["copy"] = Work("signals", {"copy": 1}, loops, ram=2 * n_values)
            return work | {("line", signal): Work("signals", ram=2 * self.length)}
        loops = {"store": self.n_stored, "move": self.block * self.n_blocks}
        work["line", signal] = Work("windows", {"line": 1}, loops, ram=2 * self.block)
        for shorter, delay in pairwise(self.delays(scan)):
            moves = {"move": (delay - shorter) * self.n_blocks}
            work["delay", signal, delay] = Work("windows", {}, moves, ram=2 * (delay - shorter))
        return work

    @property
    def n_stored(self) -> int:
        """Of `n_samples`, since a hop may be longer than a window."""
        return min(self.n_samples, self.length)


@lru_cache(maxsize=2**13)
def _work_for_scan(form: Form, scan: Feature) -> tuple[dict[Any, Work], Work | None]:
    """What the features of `scan` share and, for a filter, what each takes besides."""
    is_filter = isinstance(scan, FilterCount)
    shared, own = form._of_filter(scan) if is_filter else (form._of_plain_scan(scan), None)  # type: ignore[arg-type]
    for signal in scan.channels:
        shared |= form._of_signal(signal, scan)
    return shared, own
