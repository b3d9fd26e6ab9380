"""Random programs, built for each device and run there."""

import os
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from paretolearn.devices.emulation import emulate
from paretolearn.program.costs import footprint
from paretolearn.program.kernels import LARGEST, MISSING, TOP
from paretolearn.program.lowering import lowered
from paretolearn.program.ops import Affine, Apply, Classes, Row
from paretolearn.program.ops.dense import Dense, kernels_on
from paretolearn.program.ops.op import Site
from paretolearn.program.ops.quantise import whole_columns
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised
from paretolearn.targets.c import integers
from paretolearn.targets.c.measuring import emulated
from paretolearn.targets.c.target import IntegerC
from paretolearn.targets.described import Described
from tests.devices.programs import FAMILIES, random_case
from tests.targets.random_programs import scorecard_case

N_SEEDS = int(os.environ.get("PARETOLEARN_DEVICE_SEEDS", 2))
SHAPES = [
    *((family, source) for family in FAMILIES for source in ("array", "table")),
    ("network", "text"),
]


def assert_kept(promise, found):
    assert found.flash <= promise.flash <= 1.1 * found.flash + 64
    assert found.ram <= promise.ram <= 1.1 * found.ram + 64
    assert found.cycles.max() <= promise.cycles <= 1.25 * found.cycles.max()


def built(device, case, rng):
    program = lowered(case.program, device, case.X, rng.choice(kernels_on(device)))
    model = case.described(program)
    return model, IntegerC().sources(IntegerC().render(model, Path("model.c")))


@pytest.mark.parametrize("seed", range(N_SEEDS))
@pytest.mark.parametrize(("family", "source"), SHAPES)
def test_a_device_answers_as_python_does_within_the_promise(device, family, source, seed):
    rng = np.random.default_rng([seed, SHAPES.index((family, source)), device.hertz])
    case = random_case(rng, family, source)
    model, files = built(device, case, rng)
    values, texts = integers.values_of(model, case.inputs)
    promise, taken = footprint(model.program, device), slice(8 if source == "text" else None)
    if device.capacity and promise.ram + 2 * values.shape[1] > device.capacity[1]:
        pytest.skip("too large for this chip")
    found, predicted = emulated(
        model.program, files, integers.converted(model, values)[taken], texts[taken]
    )
    np.testing.assert_array_equal(predicted, model.program.predict(case.X[taken]))
    assert_kept(promise, found)


@pytest.mark.parametrize("table", [False, True])
def test_a_scorecard_keeps_its_whole_points_and_its_promise(device, table):
    case = scorecard_case(device.hertz % 97, "unsure two", table=table)
    program = lowered(case.model.program, device, case.X)
    assert np.array_equal(program.steps[-1].points, case.model.program.steps[0].points)
    model = replace(case.model, program=program)
    files = IntegerC().sources(IntegerC().render(model, Path("model.c")))
    values, texts = integers.values_of(model, case.inputs)
    found, predicted = emulated(program, files, integers.converted(model, values), texts)
    np.testing.assert_array_equal(predicted, program.predict(case.X))
    assert_kept(footprint(program, device), found)


@pytest.mark.parametrize("family", FAMILIES)
def test_no_row_of_int16_overflows(device, family):
    rng = np.random.default_rng([FAMILIES.index(family), device.hertz])
    case = random_case(rng, family)
    case = case._replace(X=np.nan_to_num(case.X).round())
    assert whole_columns(case.X).all()
    model, files = built(device, case, rng)
    rows = rng.choice([MISSING, -LARGEST, LARGEST, 0], case.X.shape).astype(np.int16)
    rows[:3] = [[MISSING], [LARGEST], [-LARGEST]]
    found, predicted = emulated(model.program, files, rows)
    expected = model.program.predict(np.where(rows == MISSING, np.nan, rows))
    np.testing.assert_array_equal(predicted, expected)
    assert found.cycles.max() <= footprint(model.program, device).cycles


@pytest.mark.parametrize(("kernel", "bits"), [(-1, 4), (0, 2), (0, 5)])
def test_the_promise_holds_for_layers_larger_than_any_that_was_measured(device, kernel, bits):
    rng = np.random.default_rng(bits)
    first, last = (Quantised.of(rng.normal(size=shape), bits) for shape in [(203, 90), (90, 30)])
    steps = Affine(first, None), Apply("relu"), Affine(last, None)
    X = rng.normal(size=(2, 203))
    program = lowered(Program((Row(203),), steps, Classes()), device, X, kernels_on(device)[kernel])
    model = Described(program, np.arange(30))
    files = IntegerC().sources(IntegerC().render(model, Path("model.c")))
    found, predicted = emulated(program, files, integers.converted(model, X.astype(np.float32)))
    np.testing.assert_array_equal(predicted, program.predict(X))
    assert_kept(footprint(program, device), found)


def test_a_tree_too_long_for_jumps_of_a_byte(device):
    for seed in count():
        rng = np.random.default_rng(seed)
        case = random_case(rng, "tree", n_rows=400)
        if len(case.program.steps[0].inputs) < 200 or case.X.shape[1] > 40:
            continue
        model, files = built(device, case, rng)
        if "walk_tree_far" in files["model.c"]:
            break
    rows = integers.converted(model, integers.values_of(model, case.inputs)[0])
    found, predicted = emulated(model.program, files, rows)
    np.testing.assert_array_equal(predicted, model.program.predict(case.X))
    assert_kept(footprint(model.program, device), found)


def layer_on(device, shape, bits, rng):
    """What the quickest kernel gives and takes for a few rows, beside what Python gives."""
    weights = Quantised.of_levels(rng.integers(2**bits, size=shape), bits, 2.0)
    bias = rng.integers(-999, 999, shape[1])
    layer = Dense(weights, int(rng.integers(12)), bias, True, kernels_on(device)[-1])
    rows = rng.integers(TOP + 1, size=(3, shape[0]))
    rows[0] = TOP
    code = integers.Code(device)
    call = code.statement(*layer.calls(Site(device)), "row", "out")
    source = f"{code.definitions} int run(int16_t *row, int16_t *out) {{ {call} return 0; }}"
    # What follows the inputs must not matter.
    padded = np.pad(rows, [(0, 0), (0, 8)], constant_values=-5).astype(np.int16)
    found = emulate(device, {"layer.c": source}, "run", padded, 2 * shape[1])
    np.testing.assert_array_equal(found.outputs.view(np.int16), layer(rows))
    return found


@pytest.mark.parametrize("device", ["rv32ec"], indirect=True)
@pytest.mark.parametrize("bits", range(1, 9))
def test_shifts_and_additions_give_a_layer_of_any_shape(device, bits):
    rng = np.random.default_rng(bits)
    layer_on(device, (8 * int(rng.integers(4)) + bits, int(rng.integers(1, 20))), bits, rng)


@pytest.mark.parametrize(("device", "most"), [("rv32imc", 4), ("rv32ec", 10)], indirect=["device"])
def test_the_quickest_kernel_takes_few_instructions_a_weight(device, most):
    found = layer_on(device, (64, 16), 4, np.random.default_rng(0))
    assert found.instructions.max() <= most * 64 * 16
