"""Feed samples to the stream of an export in the emulator: for its events, or for what it takes."""

from pathlib import Path

import numpy as np

from paretolearn.devices import DEVICES, Device
from paretolearn.devices.emulation import Emulated, emulate
from paretolearn.program.ops.window_reader import WindowReader
from paretolearn.program.program import Program
from paretolearn.targets.c.source import Source
from paretolearn.targets.c.syntax import prefix_of

_SAMPLES_IN_A_ROW = 2**15 - 1

# A row says whether the stream starts with it, and how many of its samples are real.
_RECORDER = """
#include "{stem}.h"
#ifndef __AVR__
#define __flash
#endif
int record(const volatile __flash int16_t *row, int16_t *fired)
{{
    static {name}_stream stream;
    int16_t sample[{n_channels}];
    int n_fired = 0;
    if (*row++) {name}_reset(&stream);
    for (int time = 0, n_samples = *row++; time < n_samples; time++) {{
        for (int i = 0; i < {n_channels}; i++) sample[i] = *row++;
        int event = {name}_detect(&stream, sample);
        if (event < 0 || n_fired++ >= {most_fired}) continue;
        *fired++ = (int16_t)time;
        *fired++ = (int16_t)event;
    }}
    return n_fired;
}}
"""


def emulated_events(
    program: Program, files: dict[str, str], recording: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What `Program.detect` should give, from ``NAME_detect`` on the program's own processor.

    The source is the first of `files`. Cycles are not counted, so hours of samples take seconds.
    On AVR the recording has to fit in flash beside the program.
    """
    reader, stem = _reader_of(program), Path(next(iter(files))).stem
    samples = reader.integers(recording[None])[0].T
    size = min(len(samples), _SAMPLES_IN_A_ROW)
    starts, most_fired = range(0, len(samples), size), size // reader.hop + 1
    rows = np.zeros((len(starts), 2 + size * samples.shape[1]), np.int16)
    for row, start in zip(rows, starts, strict=True):
        part = samples[start : start + size]
        row[: 2 + part.size] = np.append([start == 0, len(part)], part)
    recorder = _RECORDER.format(
        stem=stem, name=prefix_of(stem), n_channels=samples.shape[1], most_fired=most_fired
    )
    files, device = files | {f"{stem}_recorder.c": recorder}, DEVICES[str(program.device)]
    found = emulate(device, files, "record", rows, 4 * most_fired, rows_in_flash=True, timed=False)
    fired = np.ascontiguousarray(found.outputs).view(np.int16).reshape(len(rows), -1, 2)
    fired = fired + np.array([[[start, 0]] for start in starts])
    times, events = fired[np.arange(most_fired) < found.answers[:, None]].T
    return times, events


def emulated_stream(
    program: Program, files: dict[str, str], recording: np.ndarray, n_samples: int = 0
) -> Emulated:
    """What a stream takes for each `n_samples` of (channels x samples), by default for each hop."""
    reader, device = _reader_of(program), DEVICES[str(program.device)]
    samples, n_labels = reader.integers(recording[None])[0].T, sum(program.output_shape)
    fires = program.firing is not None
    return emulated_hops(reader, device, files, samples, fires, n_samples, n_labels)


def emulated_hops(
    reader: WindowReader,
    device: Device,
    files: dict[str, str],
    samples: np.ndarray,
    fires: bool = True,
    n_samples: int = 0,
    n_labels: int = 0,
) -> Emulated:
    """The same for interleaved integers, which are repeated until a window has ended.

    They go to ``NAME_detect`` if it `fires`, and else to ``NAME_slide`` and a prediction.
    """
    stem, n_samples = Path(next(iter(files))).stem, n_samples or reader.hop
    n_rows = (
        max(samples.size // len(reader.channels), reader.length + reader.delay + 2 * reader.hop)
        // n_samples
    )
    rows = np.resize(samples.astype(np.int16), (n_rows, n_samples * len(reader.channels)))
    c = Source(prefix_of(stem), output=", void *labels" * bool(n_labels))
    feeder = f'#include "{stem}.h"\n{c.of(reader, "hop_feeder", fires, n_samples)}'
    files = files | {f"{stem}_feeder.c": feeder}
    return emulate(device, files, "feed", rows, n_labels, rows_in_flash=True)


def _reader_of(program: Program) -> WindowReader:
    (reader,) = program.readers
    assert isinstance(reader, WindowReader)
    return reader
