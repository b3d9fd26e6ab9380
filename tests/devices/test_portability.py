"""An export is right wherever it builds, and keeps all its names behind its prefix."""

import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretolearn.devices import DEVICES
from paretolearn.devices.emulation import emulate, missing_tools, toolchain
from paretolearn.devices.emulation.toolchain import FLAGS
from paretolearn.program.lowering import lowered
from paretolearn.program.ops import Affine, Apply, Centre, Classes, Row, Scale
from paretolearn.program.ops.dense import kernels_on
from paretolearn.program.ops.firing import Firing
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised
from paretolearn.targets.c import integers
from paretolearn.targets.c.syntax import target_identifiers
from paretolearn.targets.c.target import C, IntegerC
from paretolearn.targets.described import Described
from paretolearn.targets.target import Inputs
from tests.devices.conftest import need
from tests.devices.programs import Case, random_case
from tests.signals.samples import random_reader, trying_windows, with_filters

STRICT = "-Wall -Wextra -Wpedantic -Werror"
BUILDS = [
    "clang -std=c2x -O2 -funsigned-char",
    "clang -std=c2x -Ofast",
    "gcc -std=c99 -Ofast",
    "clang++ -x c++ -O1",
]
KINDS = ["network table", "network text", "boosting table", "rules array", "windows"]


def network(rng, reader, x, widths=(9, 3)):
    steps = [
        Centre(np.arange(reader.width), x.mean(axis=0)),
        Scale(Quantised.of(-np.log2(x.std(axis=0) + 1), 5)),
    ]
    for shape in zip((reader.width, *widths), widths, strict=False):
        steps += [Affine(Quantised.of(rng.normal(size=shape), 4), None), Apply("relu")]
    return Program((reader,), tuple(steps[:-1]), Classes())


@cache
def case_of(kind):
    rng = np.random.default_rng(KINDS.index(kind))
    if kind != "windows":
        return random_case(rng, *kind.split(), n_rows=24)
    reader = with_filters(random_reader((3, 40), 30, rng, True), 4, rng).with_hop(8)
    reader = replace(reader, offsets=(-2.5, 9, 0), scales=(1024.0, 4.0, 64.0))
    windows = (trying_windows(reader.shape, rng) / 777).astype(np.float32).astype(float)
    X = reader(windows)
    program = replace(network(rng, reader, X), firing=Firing((False, True, True)))
    return Case(program, X, Inputs(windows, np.empty((len(X), 0), object)))


def on_device(case, device="cortex-m0", kernel="quick"):
    return case.described(lowered(case.program, DEVICES[device], case.X, kernel))


def files_of(model, name="m.c"):
    target = IntegerC() if model.program.device else C()
    return {
        path.name: text.decode() for path, text in target.render(model, Path(name)).files.items()
    }


def compiler_says(command, files, folder):
    need(shutil.which(command.split()[0]), command.split()[0])
    for name, text in files.items():
        (folder / name).write_text(text)
    return subprocess.run(command.split(), cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("kind", KINDS)
def test_integer_c_is_right_under_other_compilers_and_flags(kind, build):
    need(shutil.which(build.split()[0]), build.split()[0])
    case, target = case_of(kind), IntegerC(f"{build} {STRICT}".split())
    model = on_device(case)
    found = target.run(model, target.render(model, Path("m.c")), case.inputs)
    np.testing.assert_array_equal(found.predicted, model.program.predict(case.X))
    np.testing.assert_allclose(found.probabilities, model.program.predict_proba(case.X), atol=1e-5)


@pytest.mark.parametrize("flags", ["-std=c2x -O2", "-Ofast"])
@pytest.mark.parametrize("kind", KINDS)
def test_float_c_is_right_under_clang_or_refuses(kind, flags, tmp_path):
    case, command = case_of(kind), f"clang {flags} {STRICT}"
    model = case.described(case.program)
    if "-fno-fast-math" in compiler_says(f"{command} -E m.c", files_of(model), tmp_path).stderr:
        assert flags == "-Ofast"
        return
    found = C(command.split()).run(model, C().render(model, Path("m.c")), case.inputs)
    np.testing.assert_allclose(found.probabilities, case.program.predict_proba(case.X), atol=1e-3)


@pytest.mark.parametrize("fitted_for", DEVICES)
def test_each_kernel_for_one_device_is_right_on_the_others(fitted_for, device):
    rng = np.random.default_rng(0)
    X = rng.integers(-900, 900, (12, 21)).astype(float)
    case = Case(network(rng, Row(21), X, (13, 5)), X, None)
    for kernel in kernels_on(DEVICES[fitted_for])[1:]:
        model = on_device(case, fitted_for, kernel)
        found = emulate(
            device, files_of(model), "m_predict", integers.converted(model, np.float32(X))
        )
        expected = model.program.predict(X)
        assert len(set(expected)) > 1
        np.testing.assert_array_equal(found.answers, expected)


@pytest.mark.parametrize(
    "command",
    [
        "arm-none-eabi-gcc -mcpu=arm926ej-s",
        "arm-none-eabi-gcc -mcpu=arm1176jzf-s -mthumb",
        "arm-none-eabi-gcc -mcpu=cortex-m3 -mthumb",
        "arm-none-eabi-gcc -mcpu=cortex-m33 -mthumb -std=c2x -DKERNEL -DROM=1 -DLOW=0 -DWORD=int",
        "avr-gcc -mmcu=attiny85",
        "avr-gcc -mmcu=atmega2560",
    ],
)
def test_it_builds_for_other_chips_and_beside_their_macros(command, tmp_path):
    files = files_of(on_device(case_of("network table")))
    assert not compiler_says(f"{command} -O2 {STRICT} -c m.c", files, tmp_path).stderr


@pytest.mark.parametrize("flags", ["-O0", "-O2 -fno-omit-frame-pointer -flto"])
@pytest.mark.parametrize("name", ["cortex-m0", "cortex-m4"])
def test_the_filters_assembly_is_right_in_a_debug_build_and_in_a_quick_one(
    name, flags, monkeypatch
):
    need(not missing_tools(DEVICES[name]), DEVICES[name].compiler)
    model = on_device(case := case_of("windows"), name)
    monkeypatch.setattr(toolchain, "FLAGS", (*FLAGS, *flags.split(), "-Wl,-u,m_predict"))
    rows = integers.converted(model, integers.values_of(model, case.inputs)[0])
    found = emulate(DEVICES[name], files_of(model), "m_predict", rows)
    np.testing.assert_array_equal(found.answers, model.program.predict(case.X))


@pytest.mark.parametrize("is_integer", [False, True])
@pytest.mark.parametrize(
    ("widths", "chip", "cause"),
    [((1100, 2), "atmega328p", "RAM"), ((300, 300, 300, 2), "atmega2560", "first 64 KB")],
)
def test_what_an_avr_cannot_hold_does_not_build(is_integer, widths, chip, cause, tmp_path):
    rng = np.random.default_rng(0)
    case = Case(network(rng, Row(3), X := rng.normal(size=(9, 3)), widths), X, None)
    model = on_device(case) if is_integer else case.described(case.program)
    said = compiler_says(f"avr-gcc -mmcu={chip} -E m.c", files_of(model), tmp_path)
    assert re.search(f"error: #error .*{cause}", said.stderr)


@pytest.mark.parametrize("kernel", ["small", "planes"])
@pytest.mark.parametrize("kind", KINDS)
def test_without_a_multiplier_a_prediction_calls_no_library_routine(kind, kernel, tmp_path):
    """The time that one takes would depend on the row, and so the promise could not hold."""
    device = DEVICES["rv32ec"]
    flags = " ".join([*device.flags, *FLAGS, "-nostdlib -e m_predict -u m_push"])
    files = files_of(on_device(case_of(kind), device.name, kernel))
    said = compiler_says(f"{device.compiler} {flags} m.c", files, tmp_path)
    assert said.returncode == 0, said.stderr


def names_in(source, files, folder):
    """All macros, types, constants, and functions and variables of the file's scope."""
    files = files | {"all.c": source}
    macros = compiler_says("clang -O1 -dM -E all.c", files, folder).stdout
    tree = compiler_says("clang -O1 -fsyntax-only -Xclang -ast-dump all.c", files, folder).stdout
    declared = r"(?:^.-(?:Function|Var)|Typedef|EnumConstant)Decl (?!.* implicit ).*? (\w+) '"
    patterns = r"^#define (\w+)", declared, r"RecordDecl .* struct (\w+) definition"
    return {name for pattern in patterns for name in re.findall(pattern, macros + tree, re.M)}


@pytest.mark.parametrize("is_integer", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_name_has_the_prefix(kind, is_integer, tmp_path):
    case = case_of(kind)
    files = files_of(on_device(case) if is_integer else case.described(case.program), "fan.c")
    headers = "".join(f"#include <{name}.h>\n" for name in ("math", "stddef", "stdint", "string"))
    own = names_in('#include "fan.c"', files, tmp_path) - names_in(headers, {}, tmp_path)
    assert {"fan_predict", "fan_name0", "FAN_DIGEST"} < own
    assert [name for name in own if not name.startswith(("fan_", "FAN_"))] == []


@pytest.mark.parametrize("is_integer", [False, True])
def test_names_are_read_from_flash_as_they_were_written(device, is_integer):
    rng = np.random.default_rng(0)
    case = Case(network(rng, Row(3), X := rng.normal(size=(9, 3))), X, None)
    names = [f"{name} {i}" for i in range(40) for name in ("<=50K", "*/ int KERNEL", "é" * 20)]
    model = Described(on_device(case).program if is_integer else case.program, np.array(names))
    caller = """#include "m.h"
        int copy(const int16_t *position, char *name) { return !m_name_of(*position, name); }"""
    positions, files = [0, 1, 119, -1, 120], files_of(model) | {"caller.c": caller}
    found = emulate(device, files, "copy", np.int16(positions)[:, None], 45)
    read = [bytes(name).partition(b"\0")[0].decode() for name in found.outputs]
    assert read == [names[0], names[1], names[119], "", ""]
    assert found.ram < 64


def test_the_digest_tells_models_apart_and_guards_the_header(tmp_path):
    model = on_device(case_of("network table"))
    renamed = replace(model, names=model.names[::-1])
    exports = files_of(model), files_of(model, "n.c"), files_of(renamed)
    digests = [re.search(r"_DIGEST (\w+)", [*files.values()][1])[1] for files in exports]
    assert digests[0] == digests[1] != digests[2]
    mixed = exports[0] | {"m.h": exports[2]["m.h"]}
    assert "another model" in compiler_says("cc -E m.c", mixed, tmp_path).stderr


@pytest.mark.parametrize(
    ("names", "endings"),
    [
        ([-1, 0, 1], ["minus_1", "0", "1"]),
        (["<=50K", ">50K"], ["le_50K", "gt_50K"]),
        (["A+", "A-", "A", "Iris-setosa"], ["A_plus", "A_minus", "A", "Iris_setosa"]),
        (["a b", "a_b", "été", "猫", "3"], ["a_b_at_0", "a_b", "ete", "at_3", "3"]),
    ],
)
def test_no_class_gets_a_constant_that_reads_as_another(names, endings):
    assert target_identifiers(names) == endings


@given(st.lists(st.text("a_ 1-猫t"), unique=True))
def test_the_constants_of_classes_are_distinct_identifiers(names):
    endings = target_identifiers(names)
    assert len(set(endings)) == len(names)
    assert all(re.fullmatch(r"\w+", ending, re.ASCII) for ending in endings)
