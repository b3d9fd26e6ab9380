"""Exports are run for real: in onnxruntime, and compiled strictly, with the sanitisers."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from paretolearn.data.frames import table_like
from paretolearn.export.checking import inputs_of
from paretolearn.export.from_sklearn.describing import describe
from paretolearn.export.from_sklearn.foreign import foreign_name
from paretolearn.export.targets.c.target import C
from paretolearn.export.targets.onnx.target import Onnx

GCC = [
    *("gcc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1"),
    *("-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
]


TARGETS = {"onnx": Onnx, "c": lambda: C(GCC)}


@pytest.fixture
def run():
    """Prints a described model for a target, and gives its answers."""

    def run(name, model, inputs):
        target = TARGETS[name]()
        rendered = target.render(model, path := Path(f"model{target.suffix}"))
        if name == "onnx":
            onnx.checker.check_model(rendered.files[path], full_check=not foreign_name(model))
        return target.run(model, rendered, inputs)

    return run


@pytest.fixture
def assert_agrees(run):
    """That a model's exports give its probabilities to 1e-4, and its predictions but for ties."""

    def check(model, rows, targets=("onnx", "c")):
        described = describe(model)
        if not described.array_shape:
            rows = table_like(rows, model.schema_, model.required_columns_)
        expected, is_clear = model.predict(rows), slice(None)
        chances = model.predict_proba(rows) if hasattr(model, "predict_proba") else None
        if isinstance(chances, list):
            chances = np.column_stack([pair[:, 1:].sum(axis=1) for pair in chances])
        if chances is not None and expected.ndim == 1:
            is_clear = np.diff(np.sort(chances)[:, -2:])[:, 0] > 1e-12
            assert is_clear.mean() > 0.7
        for target in targets:
            predicted, probabilities = run(target, described, inputs_of(described.program, rows))
            predicted = described.names[predicted] if predicted.ndim == 1 else predicted
            assert predicted[is_clear].tolist() == expected[is_clear].tolist(), target
            if chances is None:
                assert probabilities is None
            else:
                np.testing.assert_allclose(probabilities, chances, atol=1e-4, err_msg=target)

    return check
