"""The exported files: on this machine, in the emulators, and as an Arduino library."""

import json
import re
import shutil
import subprocess
import time
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.tree import DecisionTreeClassifier

from paretolearn import CodeClassifier, CompactClassifier, TableClassifier, export_model
from paretolearn.devices import DEVICES
from paretolearn.devices.emulation import emulate, missing_tools
from paretolearn.program.costs import footprint
from paretolearn.program.lowering import lowered
from paretolearn.program.ops.dense import kernels_on
from paretolearn.targets.c import integers
from paretolearn.targets.c.target import IntegerC
from tests.devices.conftest import need
from tests.devices.programs import FAMILIES, random_case
from tests.encoders import tickets
from tests.signals.samples import quick, tones

STRICT = ["cc", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
CHECKED = [*STRICT, "-fsanitize=undefined,address", "-fno-sanitize-recover=all"]
ARDUINO = Path("/usr/share/arduino")
RISCV_LOOP = r"lw t0, 0(sp)\n lh t0, 0(sp)\n addi %0, %0, -1\n"
STOP = "Serial.flush(); cli(); SMCR = 1; __builtin_avr_sleep();"


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True)
    limits = {"device": "avr", "max_bytes": 1536, "max_cycles": 20_000}
    return CompactClassifier(**limits, n_generations=0, random_state=0).fit(X, y), X


@pytest.mark.parametrize("source", ["array", "table", "text"])
@pytest.mark.parametrize("family", FAMILIES)
def test_portable_c_gives_the_same_answers_and_probabilities(family, source):
    need(shutil.which("cc"), "a C compiler")
    rng = np.random.default_rng([FAMILIES.index(family), len(source), ord(source[0])])
    case = random_case(rng, family, source)
    device = DEVICES[rng.choice([*DEVICES])]
    program = lowered(case.program, device, case.X, kernels_on(device)[-1])
    model, target = case.described(program), IntegerC(CHECKED)
    found = target.run(model, target.render(model, Path("a model.c")), case.inputs)
    np.testing.assert_array_equal(found.predicted, program.predict(case.X))
    np.testing.assert_allclose(found.probabilities, program.predict_proba(case.X), atol=1e-5)


@pytest.mark.parametrize("family", ["network", "tree", "rules"])
def test_a_model_also_takes_just_the_features_that_it_reads(device, family):
    cases = (random_case(np.random.default_rng(seed), family) for seed in range(99))
    case = next(c for c in cases if c.X.shape[1] == 300 and not c.program.output_shape)
    model = case.described(program := lowered(case.program, device, case.X))
    files = IntegerC().sources(IntegerC().render(model, Path("m.c")))
    rows = integers.converted(model, integers.values_of(model, case.inputs)[0])[:, program.inputs]
    found = emulate(device, files, "m_predict_selected", rows[:12])
    np.testing.assert_array_equal(found.answers, program.predict(case.X[:12]))
    assert np.less_equal(found.footprint, footprint(program, device)).all()
    assert f"#define M_N_SELECTED {len(program.inputs)}\n" in files["m.h"]


def test_cycles_are_counted_by_the_manuals(device):
    """Each loop turns 1,000 times more for the second row."""
    loop, constraint, per_turn = {
        "cortex-m0": (
            ".syntax unified\\n1: push {r4}\\n pop {r4}\\n subs %0, #1\\n bne 1b",
            "l",
            8,
        ),
        "cortex-m4": ("1: ldr r12, [sp]\\n udiv r12, r12, %0\\n subs %0, #1\\n bne 1b", "l", 18),
        "avr": ("1: .rept 96\\n nop\\n .endr\\n sbiw %0, 1\\n breq 2f\\n rjmp 1b\\n2:", "w", 101),
        "rv32imc": (f"1: {RISCV_LOOP} mul t0, t0, %0\\n divu t0, t0, %0\\n bnez %0, 1b", "r", 42),
        "rv32ec": (f"1: {RISCV_LOOP} bnez %0, 1b", "r", 8),
    }[device.name]
    spoiled = "t0" if device.name.startswith("rv") else "r12"
    body = f'__asm__ volatile("{loop}" : "+{constraint}"(n) :: "{spoiled}");'
    files = {"loop.c": f"int loop(const short *row) {{ int n = *row; {body} return -*row; }}"}
    found = emulate(device, files, "loop", np.int16([[1], [1001]]))
    assert found.answers.tolist() == [-1, -1001]
    assert np.diff(found.cycles).tolist() == [1000 * per_turn]


def test_every_point_keeps_to_the_limits_and_is_what_the_front_says(wine):
    model, _ = wine
    frame = model.front_.to_frame()
    for index, program in enumerate(model.models_):
        point = model.pick(index=index)
        stated = point.flash_bytes_, point.ram_bytes_, point.cycles_
        assert stated == footprint(program, DEVICES["avr"])
        assert stated[0] == frame["flash_bytes"][index] <= 1536
        assert stated[2] == frame["cycles"][index] <= 20_000


def test_an_export_says_what_it_measured_beside_the_promise(wine, tmp_path):
    need(not missing_tools(DEVICES["avr"]), "avr-gcc and simavr")
    model, X = wine
    export = export_model(model, tmp_path / "wine.c", check=X)
    promised, measured = (
        [int(n.replace(",", "")) for n in re.findall(r"\d[\d,]*", note.split(": ")[1])]
        for note in export.notes
        if note.startswith(("Promised", "Measured"))
    )
    assert export.agreement.n_same == len(X)
    assert promised == [model.flash_bytes_, model.ram_bytes_, model.cycles_]
    assert np.less_equal(measured, promised).all()


def test_without_a_cross_compiler_it_says_what_is_missing(wine, tmp_path, monkeypatch):
    monkeypatch.setattr(
        shutil, "which", lambda name, real=shutil.which: name == "cc" and real(name)
    )
    notes = export_model(wine[0], tmp_path / "wine.c").notes
    assert "That was not measured, since it needs avr-gcc and simavr." in notes


def test_other_formats_point_to_c(wine, tmp_path):
    with pytest.raises(ValueError, match=r"fitted for a device.*\.c, \.zip or \.cmake"):
        export_model(wine[0], tmp_path / "wine.onnx")


def test_a_library_is_newer_than_any_earlier_build_and_the_same_each_time(wine, tmp_path):
    first, second = (
        export_model(wine[0], tmp_path / "wine.zip", check=False).paths[0].read_bytes()
        for _ in range(2)
    )
    with ZipFile(tmp_path / "wine.zip") as archive:
        assert min(entry.date_time[0] for entry in archive.infolist()) > time.gmtime().tm_year
    assert first == second


def test_a_library_tells_platformio_that_it_needs_no_framework(wine, tmp_path):
    export_model(wine[0], tmp_path / "my wine.zip", check=False)
    with ZipFile(tmp_path / "my wine.zip") as archive:
        manifest = json.loads(archive.read("my_wine/library.json"))
        assert f"my_wine/src/{manifest['headers']}" in archive.namelist()
    assert [manifest[key] for key in ("name", "frameworks", "platforms")] == ["my_wine", "*", "*"]


CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.13)
project(firmware CXX)
include("models/the wine.cmake")
include(models/m.cmake)
add_executable(firmware main.cpp)
target_link_libraries(firmware PRIVATE paretolearn::the_wine paretolearn::m)
"""
CMAKE_MAIN = """
#include <cstdio>
#include "m.h"
#include "the_wine.h"
int main()
{
    const float values[] = {%s};
    int16_t row[THE_WINE_N_FEATURES];
    the_wine_convert(values, row);
    std::printf("%%d %%d", the_wine_predict(row) == THE_WINE_CLASS_2, m_predict(values));
}
"""


def test_a_cmake_project_links_a_model_in_integers_and_one_in_floats(wine, tmp_path):
    need(shutil.which("cmake") and shutil.which("make"), "CMake and make")
    model, X = wine
    code = CodeClassifier(DecisionTreeClassifier(), random_state=0).fit(X, model.predict(X))
    (tmp_path / "models").mkdir()
    for each, name in [(model, "the wine"), (code, "m")]:
        written = export_model(each, tmp_path / f"models/{name}.cmake", check=X[:9])
        assert written.agreement.n_same == 9
    row = X[(model.predict(X) == 2) & (code.predict(X) == 2)][0]
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    (tmp_path / "main.cpp").write_text(CMAKE_MAIN % ", ".join(map(str, row)))
    for command in ("cmake -B build", "cmake --build build", "build/firmware"):
        done = subprocess.run(command.split(), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert done.stdout == "1 2"


def test_a_chip_is_measured_whichever_stream_simavr_prints_to(wine, tmp_path, monkeypatch):
    need(not missing_tools(DEVICES["avr"]), "avr-gcc and simavr")
    plain = f'#!/bin/sh\n{shutil.which("simavr")} "$@" 2>&1 | sed "s/\\x1b[^m]*m//g"'
    (tmp_path / "simavr").write_text(plain)
    (tmp_path / "simavr").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert export_model(wine[0], tmp_path / "wine.c").notes[-1].startswith("Measured")


def printed_by_the_example(model, folder, changes):
    """What an Uno prints, once some of the example sketch's text is replaced."""
    export_model(model, folder / "my model.zip", check=False)
    return printed_by_the_library(folder / "my model.zip", folder, changes)


def printed_by_the_library(library, folder, changes):
    need(shutil.which("arduino-builder") and ARDUINO.is_dir(), "Arduino's builder and AVR core")
    with ZipFile(library) as archive:
        archive.extractall(folder / "libraries")
    sketch = folder / "libraries/my_model/examples/Predict/Predict.ino"
    for old, new in changes.items():
        sketch.write_text(sketch.read_text().replace(old, new))
    (folder / "build").mkdir()
    options = {
        "hardware": ARDUINO / "hardware",
        "tools": "/usr/bin",
        "libraries": folder / "libraries",
        "fqbn": "arduino:avr:uno",
        "build-path": folder / "build",
        # Debian's compiler lacks a macro that its Arduino core needs.
        "prefs": "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__",
    }
    flags = [f"-{name}={value}" for name, value in options.items()]
    command = ["arduino-builder", "-hardware=/usr/share/arduino-builder", *flags, sketch]
    built = subprocess.run(command, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr
    return DEVICES["avr"].emulator.serial_output(folder / "build/Predict.ino.elf")


def test_the_arduino_example_builds_and_prints_a_class(wine, tmp_path):
    model, X = wine
    values = ", ".join(map(str, X[-1]))
    reading = f"static const float values[] = {{{values}}}; my_model_convert(values, row);"
    changes = {"// row[0] = analogRead(A0);": reading, "delay(1000);": STOP}
    printed = printed_by_the_example(model, tmp_path, changes)
    answer, microseconds = re.match(r"(\d) in (\d+) microseconds", printed).groups()
    assert int(answer) == model.predict(X[-1:])[0] != 0
    assert int(microseconds) <= model.cycles_ / 16 + 20


def test_the_arduino_example_of_a_stream_prints_a_class_for_each_window(tmp_path):
    X, y = tones(length=128)
    model = quick(device="avr", max_bytes=2600, max_ram=300).fit(X, y)
    samples = ", ".join(str(int(value)) for value in X[1:3, 1].ravel())
    reading = (
        f"static const int16_t all[] = {{{samples}}}; static int n;"
        f"if (n == 256) {{ {STOP} }} sample[1] = all[n++];"
    )
    printed = printed_by_the_example(model, tmp_path, {"// sample[0] = analogRead(A0);": reading})
    assert re.findall("hum|buzz|whine", printed) == [*y[1:3]]


def test_a_model_fitted_on_texts_keeps_its_promise_on_the_chip(tmp_path):
    need(not missing_tools(DEVICES["cortex-m0"]), "the Cortex-M0's compiler and emulator")
    search = CompactClassifier(3000, device="cortex-m0", families=["network"], cv=2, random_state=0)
    model, (texts, topics) = TableClassifier(search).fit(*tickets(200, 0)), tickets(20, 1)
    assert model.score(texts, topics) == 1
    written = export_model(model, tmp_path / "model.c", check=texts)
    assert written.agreement.n_same == 20
    flash = re.search(r"Measured .*: ([\d,]+) bytes of flash", written.notes[-1])[1]
    assert int(flash.replace(",", "")) <= model.flash_bytes_ <= 3000
