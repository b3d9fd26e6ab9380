"""Each export of a convolutional model computes what Python does, within its stated costs."""

import re
from dataclasses import replace
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest

from paretolearn.devices import DEVICES
from paretolearn.devices.emulation import emulate, missing_tools
from paretolearn.program.costs import footprint
from paretolearn.program.lowering import lowered
from paretolearn.program.ops import Affine, Classes
from paretolearn.program.ops.firing import Firing
from paretolearn.program.ops.network import Network
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised
from paretolearn.targets import catalogue
from paretolearn.targets.c.measuring import emulated
from paretolearn.targets.c.streams import emulated_events, emulated_stream
from paretolearn.targets.c.target import C, IntegerC
from paretolearn.targets.described import Described
from paretolearn.targets.target import Inputs
from tests.devices.test_c import STOP, printed_by_the_library
from tests.devices.test_portability import STRICT, compiler_says, files_of, names_in
from tests.program.test_network import sounds, trained
from tests.targets.test_windows import require

# One stream takes each window in turn, and gives its features.
FEATURES = """
#include "m.h"
#ifndef __AVR__
#define __flash
#endif
int features(const volatile __flash int16_t *window, int16_t *out)
{
    static m_stream stream;
    int16_t sample[M_N_CHANNELS];
    do {
        for (int i = 0; i < M_N_CHANNELS; i++) sample[i] = *window++;
    } while (!m_push(&stream, sample));
    for (unsigned i = 0; i < sizeof stream.features / 2; i++) out[i] = stream.features[i];
    return 0;
}
"""


@cache
def model_of(frame, seed, device=None, streaming=False, fires=False):
    """A random model on frames of that length, or on raw channels for 0; and windows for it."""
    rng = np.random.default_rng([frame, seed])
    reader = Network.example(frame, rng)
    windows = sounds(12, reader.shape, rng)
    names = tuple(f"channel {i}" for i in range(len(reader.channels)))
    reader = replace(trained(reader, windows, rng)[0], channels=names, streaming=streaming)
    if fires:
        reader = reader.with_hop(reader.length // 5)
    X = reader(windows)
    weights = Quantised.of(rng.normal(size=(reader.width, 3)) / (X.std() + 1), 8)
    program = Program((reader,), (Affine(weights, -X.mean(axis=0) @ weights.values),), Classes())
    if device:
        program = lowered(program, DEVICES[device], X)
    if fires:
        program = replace(program, firing=Firing((True,) * 3, gain=1 if device else 64))
    return Described(program, np.array([*"abc"])), windows


def interleaved(windows):
    return windows.swapaxes(1, 2).reshape(len(windows), -1).astype(np.int16)


def inputs_of(windows):
    return Inputs(windows.astype(float), np.empty((len(windows), 0), object))


def features_on(device, model, windows, caller=FEATURES):
    files, width = files_of(model) | {"caller.c": caller}, model.program.width
    rows = interleaved(windows)
    found = emulate(device, files, "features", rows, 2 * width, rows_in_flash=True, timed=False)
    return np.ascontiguousarray(found.outputs).view(np.int16)


@pytest.mark.parametrize(
    ("device", "frame"),
    [
        *((device, frame) for device in DEVICES for frame in (0, 128, 256)),
        *((device, frame) for device in ("cortex-m0", "cortex-m4") for frame in (64, 512, 1024)),
    ],
)
def test_every_device_gives_the_same_features(device, frame):
    require(missing_tools(DEVICES[device]))
    model, windows = model_of(frame, len(device), device)
    expected = model.program.readers[0](windows)
    assert len(np.unique(expected, axis=0)) > 3
    found = features_on(DEVICES[device].roomier or DEVICES[device], model, windows)
    assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("frame", [0, 64])
@pytest.mark.parametrize("device", DEVICES)
def test_a_prediction_keeps_its_promise(device, frame, streaming):
    require(missing_tools(DEVICES[device]))
    model, windows = model_of(frame, 2 + streaming, device, streaming)
    program, windows = model.program, windows[:4]
    found, answers = emulated(program, files_of(model), interleaved(windows))
    assert answers.tolist() == program.predict(program.readers[0](windows)).tolist()
    promise = footprint(program, DEVICES[device])
    assert (np.array(found.footprint) <= promise).all()
    assert (np.array(promise) < 1.35 * np.array(found.footprint)).all()


@pytest.mark.parametrize(
    ("device", "frame"),
    [("cortex-m0", 64), ("cortex-m4", 64), ("avr", 0), ("rv32imc", 64), ("rv32ec", 0)],
)
def test_a_stream_fires_alike_on_the_chip_and_the_header_bounds_every_call(device, frame):
    require(missing_tools(DEVICES[device]))
    model, windows = model_of(frame, 1, device, True, True)
    program, files, recording = model.program, files_of(model), np.hstack([*windows[:8]])
    assert len(program.detect(recording)[0]) > 1
    assert np.array_equal(emulated_events(program, files, recording), program.detect(recording))
    recording = recording[:, : 2 * windows.shape[2]]
    by_hop = emulated_stream(program, files, recording).footprint
    assert (np.array(by_hop) <= footprint(program, DEVICES[device])).all()
    stated = int(re.search(r"CYCLES_PER_CALL (\d+)", files["m.h"])[1])
    assert emulated_stream(program, files, recording, n_samples=1).cycles.max() <= stated


@pytest.mark.parametrize("frame", [0, 128, 256])
@pytest.mark.parametrize(("suffix", "device"), [(".c", "cortex-m0"), (".c", None), (".js", None)])
def test_each_language_predicts_and_detects_as_python_does(suffix, device, frame):
    model, windows = model_of(frame, 1, device, fires=True)
    program, (target, rendered) = model.program, catalogue.render(model, Path(f"m{suffix}"), {})
    require(target.missing_runner())
    if suffix == ".c":
        checks = "-fsanitize=address,undefined -fno-sanitize-recover=all"
        target = (IntegerC if device else C)(f"cc -std=c99 {STRICT} {checks}".split())
    expected = program.predict_proba(program.readers[0](windows))
    found = target.run(model, rendered, inputs_of(windows))
    np.testing.assert_allclose(found.probabilities, expected, atol=1e-5)
    recordings = np.array([np.hstack([*windows[:6]]), np.hstack([*windows[6:]])])[:, :, 3:]
    for answers, own in zip(target.detect(model, rendered, recordings), recordings, strict=True):
        samples, events = program.detect(own)
        assert np.flatnonzero(answers >= 0).tolist() == samples.tolist()
        assert answers[samples].tolist() == events.tolist()


@pytest.mark.parametrize("device", ["cortex-m0", "cortex-m4"])
@pytest.mark.parametrize("flags", ["-O0", "-O3 -fno-omit-frame-pointer"])
def test_the_assembly_is_right_under_other_flags(device, flags, monkeypatch):
    require(missing_tools(DEVICES[device]))
    monkeypatch.setattr("paretolearn.devices.emulation.toolchain.FLAGS", flags.split())
    model, windows = model_of(256, len(device), device)
    found = features_on(DEVICES[device], model, windows[:3])
    assert found.tolist() == model.program.readers[0](windows[:3]).tolist()


@pytest.mark.parametrize(
    "command",
    [
        "arm-none-eabi-gcc -mcpu=cortex-m0plus -mthumb",
        "arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb",
        "arm-none-eabi-gcc -mcpu=cortex-m33 -mthumb",
        "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mno-unaligned-access",
        "clang --target=thumbv6m-none-eabi -ffreestanding",
        "clang --target=thumbv7em-none-eabi -ffreestanding",
        "clang++ -x c++",
    ],
)
def test_it_builds_with_other_compilers_and_for_other_chips(command, tmp_path):
    files = files_of(model_of(256, 1, "cortex-m0", fires=True)[0])
    files |= {
        "math.h": "float expf(float);\n",
        "string.h": "char *strcpy(char *, const char *);\n",
    }  # clang has no C library for Arm
    own = " -I." * ("freestanding" in command)
    assert not compiler_says(f"{command}{own} -O2 {STRICT} -c m.c", files, tmp_path).stderr


def test_every_name_has_the_prefix(tmp_path):
    files = files_of(model_of(256, 1, "cortex-m0", fires=True)[0], "fan.c")
    headers = "".join(f"#include <{name}.h>\n" for name in ("math", "stddef", "stdint", "string"))
    own = names_in('#include "fan.c"', files, tmp_path) - names_in(headers, {}, tmp_path)
    assert [name for name in own if not name.startswith(("fan_", "FAN_"))] == []


@pytest.mark.parametrize("frame", [0, 256])
def test_without_a_multiplier_it_calls_no_library_routine(frame, tmp_path):
    device = DEVICES["rv32ec"]
    flags = " ".join([*device.flags, "-Os -ffunction-sections -Wl,--gc-sections -nostdlib"])
    files = files_of(model_of(frame, 1, device.name, fires=True)[0])
    command = f"{device.compiler} {flags} -e m_predict -u m_push -u m_detect m.c"
    assert not compiler_says(command, files, tmp_path).stderr


@pytest.mark.parametrize("device", ["avr", "cortex-m0", "cortex-m4"])
def test_the_float_c_is_right_on_a_microcontroller(device):
    require(missing_tools(DEVICES[device]))
    model, windows = model_of(64, 0)
    rows, chip = interleaved(windows).astype(np.float32), DEVICES[device]
    found = emulate(chip.roomier or chip, files_of(model), "m_predict", rows, timed=False)
    expected = model.program.predict(model.program.readers[0](windows))
    assert len(set(expected)) > 1
    assert found.answers.tolist() == expected.tolist()


def test_setting_its_time_to_0_starts_a_stream_anew():
    require(missing_tools(device := DEVICES["cortex-m0"]))
    model, windows = model_of(128, len(device.name), device.name)
    spoiling = """
        for (unsigned i = 0; i < sizeof stream; i++) ((volatile char *)&stream)[i] = 0x7F;
        stream.time = 0;
        do {"""
    found = features_on(device, model, windows[:3], FEATURES.replace("do {", spoiling))
    assert found.tolist() == model.program.readers[0](windows[:3]).tolist()


def test_the_arduino_example_answers_for_the_samples_in_its_buffer(tmp_path):
    model, windows = model_of(64, 0, "avr")
    (library,) = catalogue.render(model, Path("my model.zip"), {})[1].files.values()
    program, windows = model.program, windows[::3]
    samples = ", ".join(map(str, interleaved(windows).flat))
    feeding = f"""
        static const int16_t samples[] PROGMEM = {{{samples}}};
        for (unsigned i = 0; i < sizeof samples / 2; i += MY_MODEL_N_CHANNELS) {{
            int16_t sample[MY_MODEL_N_CHANNELS];
            memcpy_P(sample, samples + i, sizeof sample);
            onSamples(sample, 1);
            if (nWritten % 20 == 0) while (nRead != nWritten) loop();
        }}
        while (nRead != nWritten) loop();
        {STOP}"""
    changes = {"// Start the microphone or the sensor here.": feeding}
    printed = printed_by_the_library(BytesIO(library), tmp_path, changes)
    assert re.findall(r"\w+", printed) == [
        *model.names[program.predict(program.readers[0](windows))]
    ]


def test_an_export_counts_the_layers_among_its_arrays():
    model = model_of(256, 1, "cortex-m0", fires=True)[0]
    n_weights = sum(layer.weights.levels.size for layer in model.program.readers[0].layers)
    n_bytes = catalogue.render(model, Path("m.c"), {})[1].array_bytes
    assert n_weights / 2 + 700 < n_bytes < footprint(model.program, DEVICES["cortex-m0"]).flash


def test_onnx_is_refused_by_name():
    with pytest.raises(ValueError, match="convolutional network"):
        catalogue.render(model_of(64, 1)[0], Path("m.onnx"), {})
