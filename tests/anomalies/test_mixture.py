"""The op of a detector, against plain loops, on every device and in every target."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretolearn import CompactDetector, TableDetector, WindowDetector, export_model
from paretolearn.devices import DEVICES
from paretolearn.program.costs import footprint
from paretolearn.program.kernels import LARGEST, MISSING, TOP
from paretolearn.program.lowering import lowered, uncompiled
from paretolearn.program.ops import Alarm, Centre, Mixture, Row, Scale
from paretolearn.program.ops.mixture import FAR, IntegerMixture
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised
from paretolearn.targets.c.integers import print_integer_c
from paretolearn.targets.c.measuring import emulated
from paretolearn.targets.checking import reference_of
from paretolearn.targets.described import Described
from paretolearn.targets.from_sklearn.describing import describe
from tests.devices.conftest import device  # noqa: F401
from tests.targets.conftest import DATABASES, postgres, require, run, target_called  # noqa: F401

seeds, sizes = st.integers(0, 2**31), st.integers(1, 6)


def random_mixture(n_prototypes, n_inputs, rng):
    shape = n_prototypes, n_inputs
    return Mixture(
        Quantised.of_levels(rng.integers(64, size=shape), 6),
        Quantised.of_levels(rng.integers(4, size=shape), 2),
        Quantised.of(rng.normal(0, 9, n_prototypes), 8),
    )


def random_program(n_prototypes, n_inputs, rng):
    centre = Centre(None, rng.integers(-900, 900, n_inputs).astype(np.float32))
    scale = Scale(Quantised.of(rng.uniform(-3, 1, n_inputs), 8))
    steps = centre, scale, random_mixture(n_prototypes, n_inputs, rng)
    X = centre.centres + rng.normal(0, 15, (60, n_inputs)) / scale.factors
    return Program((Row(n_inputs),), steps, Alarm()), X


@given(sizes, sizes, seeds)
def test_the_score_is_that_of_the_nearest_prototype_and_its_terms_add_up(k, n, seed):
    op, rng = random_mixture(k, n, np.random.default_rng(seed)), np.random.default_rng(seed)
    X = rng.normal(0, 20, (5, n))
    X[0, 0], X[1, 0] = np.nan, -1e30
    plain = [
        min(
            offset + sum(((x - c) / w) ** 2 for x, c, w in zip(row, *own, strict=True))
            for offset, *own in zip(op.offsets.values, op.centres.values, op.widths, strict=True)
        )
        for row in np.nan_to_num(X, nan=FAR).clip(-FAR, FAR)
    ]
    assert op(X)[:, 0] == pytest.approx(plain)
    assert op.terms(X).sum(axis=1) == pytest.approx(plain)


@given(sizes, sizes, seeds, st.booleans())
def test_integers_follow_the_floats_and_a_wild_value_has_the_highest_score(k, n, seed, is_whole):
    rng = np.random.default_rng(seed)
    program, X = random_program(k, n, rng)
    X = X.round() if is_whole else X
    integer = lowered(program, DEVICES["cortex-m0"], X)
    exact, found = program.scores(X), integer.decision.scale * integer.scores(X)
    assert (np.abs(found - exact) <= 3 + 0.6 * np.sqrt(n * (exact + 40))).all()
    for wild in (np.nan, 3e4, -3e4, 1e9, -1e38):
        X[:, rng.integers(n)] = wild
        assert (integer.scores(X) == LARGEST).all()


def test_the_widest_sum_does_not_wrap():
    op = IntegerMixture(np.full((1, 1300), 63 << 2, np.uint8), np.int16([LARGEST]), 0)
    assert op(np.ones((1, 1300), int)).item() == op(np.full((1, 1300), TOP)).item() == LARGEST


@pytest.mark.parametrize(("k", "n", "is_whole"), [(1, 1, True), (7, 11, True), (30, 3, False)])
def test_a_device_answers_as_python_does_within_its_promise(device, k, n, is_whole):  # noqa: F811
    program, X = random_program(k, n, np.random.default_rng(k))
    program = lowered(program, device, X := X.round() if is_whole else X)
    scores = program.scores(X)
    program = replace(program, decision=Alarm(program.decision.scale, int(np.median(scores))))
    X[:4, 0] = np.nan, 1e9, -1e9, 0
    rows = np.nan_to_num(program.steps[0](X), nan=MISSING).astype(np.int16)
    sources = print_integer_c(Described(program, np.zeros(0)), "m")
    found, answers = emulated(program, {"m.c": sources.source, "m.h": sources.header}, rows)
    assert answers.tolist() == program.predict(X).tolist()
    assert np.less_equal(found.footprint, footprint(program, device)).all()


def plant(rng, n=300):
    table = pd.DataFrame({"mode": rng.choice(["idle", "run"], n), "volts": 24.0, "site": "north"})
    table["shift"] = rng.choice(["a", "b", "c", None], n)
    table["count"] = np.where(rng.random(n) < 0.1, np.nan, rng.integers(0, 90, n))
    table["rpm"] = np.where(table["mode"] == "run", 3000, 800) + rng.normal(0, 50, n)
    return table


STRANGE = [
    *[("mode", "boost"), ("mode", None), ("site", "south"), ("shift", "z")],
    *[("volts", 24.2), ("rpm", 1e30), ("rpm", -1e5), ("rpm", np.nan), ("count", 1e6)],
]


@pytest.fixture(scope="module", params=[None, "avr"])
def on_table(request):
    """A detector, and rows of which just the first few are strange, each in one column."""
    table = plant(np.random.default_rng(0))
    model = TableDetector(CompactDetector(device=request.param, cv=2, random_state=0)).fit(table)
    rows = table[model.predict(table) > 0].head(60).reset_index(drop=True)
    for row, (column, value) in enumerate(STRANGE):
        rows.loc[row, column] = value
    return model, rows


@pytest.mark.filterwarnings("ignore:Column .* has values that the training data did not")
def test_a_new_category_a_changed_constant_and_a_wild_value_raise_an_alarm(on_table):
    model, rows = on_table
    assert np.flatnonzero(model.predict(rows) < 0).tolist() == [*range(len(STRANGE))]
    assert rows[len(STRANGE) :][["shift", "count"]].isna().any().all()  # as in training
    named = model.explain(rows[: len(STRANGE)]).idxmax(axis=1)
    assert named.tolist() == [column for column, _ in STRANGE]


@pytest.mark.filterwarnings("ignore:Column .* has values that the training data did not")
def test_every_export_of_a_table_has_the_same_alarms_and_scores(on_table, run, tmp_path):  # noqa: F811
    model, rows = on_table
    if model.search_.device:
        found = export_model(model, tmp_path / "m.c", check=rows).agreement
        assert (require(found, "a C compiler").n_same, found.largest_difference) == (len(rows), 0)
        return
    reference = reference_of(model, described := describe(model), rows)
    for target in ("c", "c++", "js", "onnx", *DATABASES):
        found = reference.agreement(run(target, described, reference.inputs))
        assert (found.n_same, found.largest_difference < 1e-3) == (len(rows), True), target


def test_a_category_that_does_not_go_with_the_numbers_raises_an_alarm(on_table):
    model, rows = on_table
    swapped = rows[len(STRANGE) :].replace({"mode": {"idle": "run", "run": "idle"}})
    assert (model.predict(swapped) < 0).mean() > 0.95


def test_a_detector_of_windows_is_exported_with_its_features(tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 2, 16))
    X[70:] *= np.linspace(1, 9, 10)[:, None, None]
    search = CompactDetector(1100, device="cortex-m0", cv=2, random_state=0)
    model = WindowDetector(search).fit(X[:60])
    found = require(export_model(model, tmp_path / "m.c", check=X).agreement, "a C compiler")
    assert (found.n_same, found.largest_difference) == (len(X), 0)
    assert "int16_t m_anomaly_score(const int16_t *window);" in (tmp_path / "m.h").read_text()
    program = model._selected[0].model_
    floats = uncompiled(program).scores(program.readers[0](X[:60]).astype(float))[:, 0]
    assert -model.score_samples(X[:60]) == pytest.approx(floats, abs=4, rel=0.05)
