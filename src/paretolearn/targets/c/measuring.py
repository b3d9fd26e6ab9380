"""Build an export for its device, run it there, and set what it took beside the promise."""

from pathlib import Path
from subprocess import CalledProcessError

import numpy as np

from paretolearn.devices import DEVICES, Device
from paretolearn.devices.emulation import Emulated, emulate, missing_tools, version_of
from paretolearn.program.costs import footprint
from paretolearn.program.ops import Reader
from paretolearn.program.ops.terms import PROMISED_LENGTH
from paretolearn.program.ops.window_reader import WindowReader
from paretolearn.program.program import Program
from paretolearn.program.tokens import normalised
from paretolearn.targets.c.integers import converted, values_of
from paretolearn.targets.c.source import Source
from paretolearn.targets.c.streams import emulated_events, emulated_hops
from paretolearn.targets.c.syntax import prefix_of
from paretolearn.targets.described import Described
from paretolearn.targets.target import Inputs, Outputs

# A few seconds in the emulator.
_CYCLES_IN_ALL = 5_000_000
_MOST_ROWS = 200
_STREAMED_VALUES = 8000  # they have to fit in the flash of an AVR

_WITH_TEXTS = """
#include "{stem}.h"
{answer_type} with_texts(const int16_t *row{labels})
{{
    const char *texts[] = {{{texts}}};
    return {name}_predict(row, texts{passed});
}}
"""


def notes(model: Described, files: dict[str, str], inputs: Inputs, expected: Outputs) -> list[str]:
    """Sentences on what the export took in the emulator, or on why it could not be run there.

    Raises ValueError if its answers there differ from `expected`.
    """
    program = model.program
    device = DEVICES[str(program.device)]
    promise = footprint(program, device)
    if missing := missing_tools(device):
        return [f"That was not measured, since it needs {missing}."]
    values, texts = values_of(model, inputs)
    is_short = [all(len(normalised(text)) <= PROMISED_LENGTH for text in own) for own in texts]
    taken = np.flatnonzero(is_short)[: np.clip(_CYCLES_IN_ALL // promise.cycles, 2, _MOST_ROWS)]
    if not len(taken):
        return [f"That was not measured, since every text has over {PROMISED_LENGTH} characters."]
    try:
        found, predicted = emulated(program, files, converted(model, values[taken]), texts[taken])
        is_right = (predicted == expected.predicted[taken]).all()
        if program.firing:
            is_right &= _fires_alike(program, files, inputs.numbers[taken])
    except CalledProcessError as error:
        cause = error.stderr.strip().splitlines()[-2:][0]
        return [f"That was not measured, since the build failed: {cause}"]
    except ValueError as error:
        return [f"That was not measured. {error}"]
    if not is_right:
        raise ValueError(
            f"Nothing was written, since {version_of(device)} builds code that gives wrong answers."
        )
    said = [f"Measured with {version_of(device)} on {len(taken)} rows: {found.footprint}."]
    if np.greater(found.footprint, promise).any():
        said.append(f"That is more than the promise, which is for {device.measured['compiler']}.")
    return said


def _fires_alike(program: Program, files: dict[str, str], windows: np.ndarray) -> bool:
    """Whether the device's stream fires the program's events, on some `windows` in a row."""
    recording = np.hstack([*windows[: max(_STREAMED_VALUES // windows[0].size, 2)]])
    return np.array_equal(emulated_events(program, files, recording), program.detect(recording))


def emulated(
    program: Program, files: dict[str, str], rows: np.ndarray, texts: np.ndarray | None = None
) -> tuple[Emulated, np.ndarray]:
    """What a prediction takes on rows of int16, and its answers. The source is the first file."""
    stem, device = Path(next(iter(files))).stem, DEVICES[str(program.device)]
    n_labels, answer_type = sum(program.output_shape), program.decision.answer_type()
    if texts is None or not texts.size:
        found = emulated_reader(program.readers[0], device, files, rows, n_labels, answer_type)
    else:
        octets, spelled = rows.view(np.uint8), np.char.encode(texts.astype(str))
        spelled = spelled.astype(f"S{spelled.itemsize + 1}")
        starts = octets.shape[1] + spelled.itemsize * np.arange(texts.shape[1])
        caller = _WITH_TEXTS.format(
            stem=stem,
            answer_type=answer_type,
            name=prefix_of(stem),
            labels=", void *labels" * bool(n_labels),
            passed=", labels" * bool(n_labels),
            texts=", ".join(f"(const char *)row + {start}" for start in starts),
        )
        octets = np.hstack([octets, np.ascontiguousarray(spelled).view(np.uint8)])
        found = emulate(
            device,
            files | {f"{stem}_caller.c": caller},
            "with_texts",
            octets,
            n_labels,
            answer_type,
        )
    answers = (
        found.outputs.view(np.int8) if n_labels else program.decision.from_answers(found.answers)
    )
    reader = program.readers[0]
    if (
        isinstance(reader, WindowReader) and reader.streaming and reader.hop
    ):  # it is costed by the hop
        fires = program.firing is not None
        found = emulated_hops(reader, device, files, rows, fires, n_labels=n_labels)
    return found, answers


def emulated_reader(
    reader: Reader,
    device: Device,
    files: dict[str, str],
    rows: np.ndarray,
    n_labels: int = 0,
    answer_type: str = "int",
) -> Emulated:
    """Run ``NAME_predict``, or the reader's `feeder` if it is costed as a stream."""
    stem = Path(next(iter(files))).stem
    c = Source(prefix_of(stem), output=", void *labels" * bool(n_labels), answer_type=answer_type)
    if not (feeder := c.macro(reader, "feeder") and c.of(reader, "feeder")):
        return emulate(device, files, f"{prefix_of(stem)}_predict", rows, n_labels, answer_type)
    files = files | {f"{stem}_feeder.c": f'#include "{stem}.h"\n{feeder}'}
    return emulate(device, files, "feed", rows, n_labels, answer_type, rows_in_flash=True)
