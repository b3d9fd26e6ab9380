"""Each target computes a window's features exactly as Python does."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from onnx import helper

from benchmarks.device_kernels import FIRING, emulated_form, reader_sources
from paretolearn import export_model
from paretolearn.devices import DEVICES
from paretolearn.devices.emulation import missing_tools
from paretolearn.program.costs import Prices
from paretolearn.program.ops import Affine, Labels
from paretolearn.program.program import Program
from paretolearn.targets.c.measuring import emulated_reader
from paretolearn.targets.described import Described
from paretolearn.targets.javascript import JavaScript
from paretolearn.targets.onnx.graph import IR_VERSION, Graph, declared
from paretolearn.targets.onnx.readers import features_in
from tests.signals.samples import fitted, quick, random_reader, tones, trying_windows, with_filters

SHAPES = [(1, 2), (2, 17), (3, 48), (2, 150)]

MODEL = """
#include <stdio.h>
#include <string.h>
#include "m.h"
int m_predict_selected(const int16_t *x) {{ return (int)fwrite(x, 2, {width}, stdout); }}
void m_predict_proba_selected(const int16_t *x, float *p) {{ (void)x; (void)p; }}
"""
MAIN = """
int main(void)
{{
    static m_stream stream;
    float values[M_N_SAMPLES * M_N_CHANNELS];
    int16_t window[M_N_SAMPLES * M_N_CHANNELS];
    while (fread(values, sizeof values, 1, stdin)) {{
        m_convert(values, window);
        m_predict(window);
        for (int t = 0; t < M_N_SAMPLES; t++)
            if (m_push(&stream, window + t * M_N_CHANNELS)) m_predict_selected(stream.features);
    }}
    return 0;
}}
"""
# It slides, pushes, and slides again. Each starts on whatever the stream held before.
SLIDING = """
int main(void)
{{
    static int16_t samples[9999][M_N_CHANNELS];
    float values[M_N_CHANNELS];
    int n = 0;
    m_stream stream;
    memset(&stream, 0x7F, sizeof stream);
    while (fread(values, sizeof values, 1, stdin)) m_convert_sample(values, samples[n++]);
    for (int turn = 0; turn < 3; turn++) {{
        stream.time = 0;
        for (int t = 0; t < n; t++)
            if ((turn == 1 ? m_push : m_slide)(&stream, samples[t]))
                m_predict_selected(stream.features);
    }}
    return 0;
}}
"""
CHECKSUM = """
int m_predict_selected(const short *x)
{{
    unsigned sum = 0;
    for (int i = 0; i < {width}; i++) sum = 3 * sum + x[i];
    return sum & 0x7FFF;
}}
"""


def require(missing):
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {missing}")


def case(shape, in_units):
    rng = np.random.default_rng(shape[1])
    reader, windows = random_reader(shape, 40, rng, True), trying_windows(shape, rng)
    reader = with_filters(reader, 20, rng)
    if in_units:
        reader = replace(reader, offsets=(-2.5,) * shape[0], scales=(1024.0,) * shape[0])
        windows = windows / 777 + rng.integers(-3, 3, windows.shape) / 2048
    return reader, windows.astype(np.float32)


every_case = pytest.mark.parametrize(
    ("reader", "windows"), [case(shape, bool(i % 2)) for i, shape in enumerate(SHAPES)]
)


def features_from_c(reader, main, samples, tmp_path):
    """What `main` writes, given float32 with the channels interleaved."""
    require(not shutil.which("cc") and "a C compiler")
    main = (MODEL + main).format(width=reader.width)
    for name, text in (reader_sources(reader, DEVICES["avr"]) | {"main.c": main}).items():
        (tmp_path / name).write_text(text)
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -fsanitize=address,undefined"
    build = ["cc", *flags.split(), "-fno-sanitize-recover=all", "m.c", "main.c", "-o", "main"]
    subprocess.run(build, cwd=tmp_path, check=True)
    rows = samples.tobytes()
    done = subprocess.run([tmp_path / "main"], input=rows, check=True, capture_output=True)
    return np.frombuffer(done.stdout, np.int16).reshape(-1, reader.width)


@every_case
def test_c_on_a_window_and_on_a_stream(reader, windows, tmp_path):
    found = features_from_c(reader, MAIN, windows.swapaxes(1, 2), tmp_path)
    assert found.tolist() == reader(windows).repeat(2, axis=0).tolist()


@pytest.mark.parametrize(
    ("shape", "hop"), [((3, 48), 1), ((2, 150), 16), ((3, 48), 7), ((2, 17), 17), ((1, 20), 33)]
)
def test_a_stream_that_slides_gives_the_features_of_its_windows(shape, hop, tmp_path):
    reader, windows = case(shape, False)
    reader, recording = reader.with_hop(hop), np.hstack([*windows])
    ends, expected = reader.slide(recording)
    cut = np.array([recording[:, end + 1 - shape[1] : end + 1] for end in ends])
    assert (expected == reader(cut)).all()
    found = features_from_c(reader, SLIDING, recording.T, tmp_path)
    assert found.tolist() == [*expected.tolist(), *reader(windows).tolist(), *expected.tolist()]


@every_case
def test_onnx(reader, windows):
    g = Graph(np.float32, ["X"])
    outputs = declared([(features_in(g, reader, "X"), np.float32, None)])
    inputs = declared([("X", np.float32, [None, *reader.shape])])
    model = helper.make_model(
        helper.make_graph(g.nodes, "features", inputs, outputs, g.initializers),
        opset_imports=g.opsets,
        functions=[*g.functions.values()],
        ir_version=IR_VERSION,
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    assert (session.run(None, {"X": windows})[0] == reader(windows)).all()


@every_case
def test_javascript(reader, windows):
    require(not shutil.which("node") and "Node.js")
    scores = Affine(np.eye(reader.width), None)
    model = Described(Program((reader,), (scores,), Labels()), np.arange(reader.width))
    (module,) = JavaScript().render(model, Path("m.js")).files.values()
    source = f"{module.decode()}console.log(JSON.stringify({windows.tolist()}.map(scoresOf)));"
    done = subprocess.run(
        ["node", "--input-type=module"], input=source, check=True, capture_output=True, text=True
    )
    assert json.loads(done.stdout) == reader(windows).tolist()


@pytest.mark.parametrize("device", DEVICES.values(), ids=DEVICES)
@pytest.mark.parametrize(("streaming", "hop"), [(False, 0), (True, 0), (True, 8)])
@settings(max_examples=3, phases=[Phase.generate])
@given(st.sampled_from([(3, 40), (6, 100), (1, 400)]), st.integers(2, 20), st.integers(0, 99))
def test_the_chip_agrees_and_the_footprint_is_a_close_bound(
    device, streaming, hop, shape, count, seed
):
    require(missing_tools(device))
    rng = np.random.default_rng([seed, streaming])
    reader = replace(random_reader(shape, count, rng), streaming=streaming)
    if shape == (3, 40):
        reader = with_filters(reader.only(range(count % 3)), 5, rng)
    reader = (
        reader.only(range(min(reader.width, 3 if shape[1] > 99 else 12))).with_hop(hop)
        if hop
        else reader
    )
    windows, sources = trying_windows(shape, rng)[2:], reader_sources(reader, device)
    model = {"model.c": CHECKSUM.format(width=reader.width)}
    rows = windows.swapaxes(1, 2)
    weights = np.array([pow(3, n, 2**15) for n in range(reader.width)])[::-1]
    answers = emulated_reader(reader, device, sources | model, rows[-1:]).answers
    assert answers == reader(windows[-1:]).astype(int) @ weights & 0x7FFF
    model = {"model.c": CHECKSUM.format(width=0)}
    found = emulated_form(reader, device, sources | model, rows).footprint
    stated = Prices(device).total([*reader.work.values(), *[*FIRING.work.values()] * bool(hop)])
    assert found.flash <= stated.flash <= 1.1 * found.flash + 64
    assert found.ram <= stated.held + stated.stack <= 1.1 * found.ram + 64
    assert found.cycles <= stated.cycles <= 1.25 * found.cycles


@pytest.mark.parametrize("suffix", [".c", ".onnx", ".js"])
def test_a_model_without_a_device_exports_to_each_language(suffix, tmp_path):
    require(not all(map(shutil.which, ("cc", "node"))) and "a C compiler and Node.js")
    for rows in (True, tones(seed=1)[0]):
        found = export_model(fitted(), tmp_path / f"model{suffix}", check=rows).agreement
        assert found.n_differing == 0


def test_sql_is_refused(tmp_path):
    with pytest.raises(ValueError, match="SQL"):
        export_model(fitted(), tmp_path / "model.sql", dialect="sqlite")


def test_a_stream_of_physical_units_keeps_its_limits_on_the_chip(tmp_path):
    require(missing_tools(DEVICES["avr"]))
    X, y = tones(length=128)
    X = X / 1000 + 9.81
    model = quick(device="avr", max_bytes=2600, max_ram=300).fit(X, y)
    assert model.ram_bytes_ <= 300 < X[0].size * 2
    assert model.score(X, y) > 0.95
    written = export_model(model, tmp_path / "model.c", check=X[:9])
    assert written.agreement.n_same == 9
    assert "Measured" in written.notes[-1]
    header = (tmp_path / "model.h").read_text()
    assert re.search(r"\(sample\[1\] - 9\.\d+f\) \* \d+\.0f", header)
    assert f"{model.ram_bytes_} of RAM and {model.cycles_:,} cycles a window, the struct" in header
