"""Every target is held against the evaluator, on random programs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paretolearn.targets.target import Inputs
from tests.targets.conftest import DATABASES
from tests.targets.random_programs import DECISIONS, FAMILIES, random_case, scorecard_case

SEEDS = st.integers(0, 2**32 - 1)
# Fewer where each takes a compiler or a process.
N_EXAMPLES = {"onnx": 60, "onnx of doubles": 20, "js": 20, "c": 8, "c++": 6, "c of doubles": 6}
N_EXAMPLES |= dict.fromkeys(DATABASES, 30) | {"postgres in duckdb": 15}


@pytest.mark.parametrize("target", N_EXAMPLES)
def test_any_program(run, target):
    @settings(max_examples=N_EXAMPLES[target])
    @given(SEEDS)
    def check(seed):
        case = random_case(seed)
        case.assert_answered(run(target, case.model, case.inputs))

    check()


@pytest.mark.parametrize("target", ["onnx", "c", "js", *DATABASES])
@pytest.mark.parametrize("seed", range(len(DECISIONS)), ids=DECISIONS)
def test_each_decision_and_family(run, target, seed):
    case = random_case(seed, FAMILIES[seed % len(FAMILIES)], DECISIONS[seed])
    outputs = run(target, case.model, case.inputs)
    case.assert_answered(outputs)
    assert (outputs.predicted == -1).any() == case.model.program.decision.abstains


@pytest.mark.parametrize("target", ["onnx", "c", "js", *DATABASES])
def test_any_scorecard(run, target):
    for seed in range(3 if target in ("c", "js") else 8):
        case = scorecard_case(seed, ("two", "unsure two")[seed % 2], table=seed > 0)
        case.assert_answered(run(target, case.model, case.inputs))


def test_onnx_takes_no_rows(run):
    case = random_case(7, "rules", "classes", table=True)
    assert case.model.program.string_columns
    none = Inputs(case.inputs.numbers[:0], case.inputs.strings[:0])
    assert run("onnx", case.model, none).probabilities.shape == (0, len(case.model.names))
