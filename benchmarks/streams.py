"""What the dilated filter takes on each device, and what it costs to let windows overlap."""

from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.device_kernels import MODEL, emulated_form, reader_sources
from benchmarks.harness import arguments, measure, publish
from paretolearn.devices import DEVICES
from paretolearn.program.ops.dilated import FilterCount
from paretolearn.program.ops.windows import Windows
from paretolearn.window_features.bank import bank_for
from paretolearn.window_features.filters import with_filters

# Those of the wand, the activities and the transitions.
SHAPES = [(3, 149), (9, 128), (6, 256)]
# How many plain features and how many filters a reader has.
READERS = {"plain": (24, 0), "filters": (0, 80), "both": (12, 60)}
# From a tenth of a window: the nearest whole number, and the hop that a fit would choose.
HOPS = {"cortex-m0": (round, Windows.hop_near), "cortex-m4": (Windows.hop_near,)}


def emulated(reader, device):
    """What a reader takes in the form that it is costed in, with a model that does nothing."""
    device, (n_channels, length) = DEVICES[device], reader.shape
    windows = np.random.default_rng(0).integers(-4000, 4000, (1, length, n_channels), np.int16)
    sources = reader_sources(reader, device) | {"model.c": MODEL.format("")}
    return emulated_form(reader, device, sources, windows).footprint


def filter_kernel(device) -> dict:
    """From the differences between filters that differ in one thing."""

    def cycles(n_outputs, dilation=1, n_thresholds=1):
        length = n_outputs + 8 * dilation
        count = FilterCount(0, 0, length, dilation=dilation, doubled=(1, 4, 6)).every(1)
        counts = tuple(replace(count, threshold=1000 * i) for i in range(n_thresholds))
        return emulated(Windows(("x",), length, counts, (0.0,), (1.0,)), device).cycles

    short, long = ([cycles(n, n_thresholds=k) for k in (1, 2, 3)] for n in (128, 256))
    each = np.diff([0, *np.subtract(long, short)]) / 128
    return {
        "an output, with its first threshold": each[0],
        "with a second": each[1],
        "each further one": each[2],
        "each further chain": (cycles(128, dilation=9) - short[0]) / 8,
        "a call with 128 outputs, for each": short[0] / 128,
    }


def drawn(shape, n_plain, n_filters, rng) -> Windows:
    """Random features of the bank that a fit for a device has. A third of the filters keep two
    thresholds, and the others one."""
    plain = bank_for(np.zeros((1, *shape)), [*map(str, range(shape[0]))], thinned=True)
    bank = with_filters(plain, 4 * n_filters, 3, True, rng)
    chosen = [*rng.choice(plain.width, n_plain, replace=False)]
    firsts = [i for i in range(plain.width, bank.width) if bank.features[i].threshold == 0]
    for number, first in enumerate(rng.permutation(firsts)[:n_filters]):
        chosen += [first, first + 1] if number % 3 == 0 else [first]
    return bank.only(sorted(chosen))


def overlap(device, channels, length, hop, features) -> dict:
    rng = np.random.default_rng(length)
    reader = drawn((channels, length), *READERS[features], rng).with_hop(hop)
    whole, apart, sliding = (
        emulated(form, device)
        for form in (reader, replace(reader, hop=0).streamed, reader.streamed)
    )
    return {
        "no overlap": round(apart.cycles / length),
        "overlap": round(sliding.cycles / hop),
        "ratio": (sliding.cycles / hop) / (apart.cycles / length),
        "whole windows, no overlap": round(whole.cycles / length),
        "RAM, no overlap": apart.ram,
        "RAM, overlap": sliding.ram,
    }


def main() -> None:
    parts = arguments(__doc__, "filter", "overlap", data=False).only
    if "filter" in parts:
        table = measure(filter_kernel, [{"device": device} for device in DEVICES])
        publish("streams_filter", table.set_index("device"), digits=1)
    if "overlap" in parts:
        cases = [
            {"device": device, "channels": channels, "length": length, "hop": hop, "features": name}
            for device, (channels, length), name in product(HOPS, SHAPES, READERS)
            for hop in (nearest(length / 10) for nearest in HOPS[device])
        ]
        table = measure(overlap, cases)
        publish("streams_overlap", table.set_index("device"), digits=2)


if __name__ == "__main__":
    main()
