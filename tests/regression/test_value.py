"""The last op of a regressor, in floats and in integers, and in every target."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretolearn.evaluation.residuals import Margin, Residuals
from paretolearn.program.costs import footprint
from paretolearn.program.kernels import LARGEST, MISSING
from paretolearn.program.lowering import lowered
from paretolearn.program.ops import Affine, Row, Trees, Value
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised, narrowed
from paretolearn.targets.c import integers
from paretolearn.targets.c.measuring import emulated
from paretolearn.targets.c.target import IntegerC
from paretolearn.targets.described import Described
from paretolearn.targets.target import Inputs

X = np.random.default_rng(0).normal(size=(24, 2))
LAYER = Affine(Quantised.of(np.array([[1.5], [-0.7]]), 6), Quantised.of(np.array([0.2]), 8))
FIRST = np.zeros(1, np.uint8)
LEAVES = Quantised.of(np.array([[-0.9], [1.3]]), 8)
STUMP = Trees(FIRST, FIRST, FIRST, np.zeros(1, np.float32), narrowed([[1, 2]]), LEAVES)
LINEAR = Value(1.0, -4500.0, 2000.0, low=-7000.0, high=-1000.5)
EXPONENTIAL = Value(1.0, 0.0, 0.03, low=0.0, high=0.4, is_exponential=True)
EVERY_SCORE = np.arange(MISSING, LARGEST + 1)[:, None]


def described(program):
    return Described(program, np.zeros(0), ("a", "b"), margin=Margin(0.9, 0.25, 0.1))


def inputs_of(rows):
    return Inputs(rows, np.empty((len(rows), 0), object))


@given(st.floats(-12, 12), st.floats(-1e9, 1e9), st.floats(-3.5, 1.5))
def test_integers_follow_the_floats_and_never_wrap(size, centre, log_scale):
    spread = 10**size
    exact = Value(10**log_scale, centre * spread, spread)
    whole = exact.rescaled(exact.scale, integer=True)
    steps = whole._steps(EVERY_SCORE[:, 0])
    assert np.abs(steps).max() < 2**31
    assert (np.diff(steps) >= 0).all()
    slack = whole.step + 1e-4 * np.abs(exact(EVERY_SCORE) - exact.centre)
    assert (np.abs(whole(EVERY_SCORE) - exact(EVERY_SCORE)) <= slack).all()


@given(st.floats(-9, 9), st.floats(0.5, 5), st.floats(-3.5, -1))
def test_an_exponential_in_integers_is_close_and_rises(size, log_reach, log_scale):
    exact = Value(10**log_scale, 0.0, 10**size, 0.0, 10 ** (size + log_reach), True)
    whole = exact.rescaled(exact.scale, integer=True)
    assert (
        0 <= whole._steps(EVERY_SCORE[:, 0]).min() <= whole._steps(EVERY_SCORE[:, 0]).max() < 2**31
    )
    assert (np.diff(whole(EVERY_SCORE)) >= 0).all()
    np.testing.assert_allclose(whole(EVERY_SCORE), exact(EVERY_SCORE), 2e-3, whole.step)


@pytest.mark.parametrize("last", [LINEAR, EXPONENTIAL], ids=["linear", "exponential"])
@pytest.mark.parametrize("target", ["c", "js", "onnx", "sqlite", "duckdb", "postgres"])
def test_every_target_gives_the_value(run, target, last):
    program, rows = Program((Row(2),), (LAYER,), last), np.vstack([X, [[900, 0], [-900, 0]]])
    found = run(target, described(program), inputs_of(rows))
    np.testing.assert_allclose(found.predicted, program.predict(rows), 1e-5, 1e-12)
    assert found.predicted.max() == pytest.approx(last.high)
    assert found.probabilities is None


@pytest.mark.parametrize(
    ("step", "last"), [(LAYER, EXPONENTIAL), (STUMP, LINEAR)], ids=["exponential", "tree"]
)
def test_a_device_gives_the_same_integers_within_the_promise(device, step, last):
    program = lowered(Program((Row(2),), (step,), last), device, X)
    model, rows = described(program), np.vstack([X, [[1e9, -1e9], [-1e9, 1e9]]])
    files = IntegerC().sources(IntegerC().render(model, Path("model.c")))
    converted = integers.converted(model, integers.values_of(model, inputs_of(rows))[0])
    found, predicted = emulated(program, files, converted)
    assert predicted.tolist() == program.predict(rows).tolist()
    assert np.less_equal(found.footprint, footprint(program, device)).all()
    exact = replace(program, steps=(step,), decision=last).predict(X)
    np.testing.assert_allclose(predicted[: len(X)], exact, 0.01)
    assert "int32_t model_predict(" in files["model.h"]
    assert f"#define MODEL_SCALE {program.decision.step!r}" in files["model.h"]
    assert "#define MODEL_MARGIN " in files["model.h"]
    assert "proba" not in files["model.h"]


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_a_margin_holds_its_share_of_new_errors_at_every_size(coverage):
    rng = np.random.default_rng(0)
    predicted = rng.lognormal(size=(2, 20_000))
    y = predicted * rng.lognormal(sigma=0.3, size=predicted.shape)
    last = Value(spread=1.6, high=1e3, is_exponential=True)
    kept = Residuals.from_dict(Residuals.of(y[0], predicted[0], np.ones(20_000), last).to_dict())
    _, amount, share = kept.margin(coverage)
    is_inside = np.abs(y[1] - predicted[1]) <= amount + share * predicted[1]
    assert is_inside.mean() == pytest.approx(coverage, abs=0.015)
    assert is_inside[predicted[1] > 3].mean() == pytest.approx(coverage, abs=0.05)
