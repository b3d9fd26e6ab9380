"""Compact models built by hand, so that every form that one can take is covered."""

import re
import subprocess

import numpy as np
import pytest
from paretolearn.compact.packing import Packed, position_bytes
from paretolearn.compact.stored import CompactModel, Layer, Network, Tree
from sklearn.base import BaseEstimator, ClassifierMixin

from paretolearn import export_model
from paretolearn.export.from_sklearn.describing import describe
from paretolearn.export.targets.c.printer import print_c
from paretolearn.export.targets.onnx.printer import array_bytes, print_onnx


class Built(ClassifierMixin, BaseEstimator):
    def fit(self, body, inputs, n_features, n_classes, multilabel=False, thresholds=None):
        n_bytes = position_bytes(len(inputs), n_features)
        self.model_ = CompactModel(np.array(inputs), n_bytes, body, multilabel, thresholds)
        self.n_features_in_, self.classes_ = n_features, np.arange(n_classes)
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def network(widths, bits, *, n_terms=0, plain=False):
    rng = np.random.default_rng(0)
    layers = tuple(
        Layer(
            Packed.of(rng.normal(0, 2 / np.sqrt(n), (n, m)), each),
            None if plain else Packed.of(rng.normal(size=m), 17 - each),
            relu=position % 2 == 1 and position < len(bits) - 1,
        )
        for position, (n, m, each) in enumerate(zip(widths, widths[1:], bits, strict=False))
    )
    far = np.array([] if plain else [1], dtype=np.uint8)
    exponents = None if plain else Packed.of(rng.normal(size=widths[0]), 3)
    return Network(far, np.full(len(far), 0.3, np.float32), exponents, n_terms, layers)


def tree():
    return Tree(
        np.array([1, 0, 1], np.uint8),
        np.array([0.1, -0.7, 0.7], np.float32),
        np.array([[1, 2], [3, 4], [5, 6]], np.uint8),
        Packed.of(np.random.default_rng(0).normal(size=(4, 3)), 5),
    )


def labels():
    thresholds = Packed.of(np.linspace(-1, 1, 5), 4)
    return Built().fit(network([9, 5], [6], n_terms=4), range(9), 9, 5, True, thresholds)


MODELS = {
    "every precision": lambda: Built().fit(
        network([37, 33, 35, 34, 41, 39, 38, 36, 43, 7], [1, 2, 3, 4, 5, 6, 7, 8, 13]),
        range(3, 40),
        45,
        7,
    ),
    "two classes": lambda: Built().fit(network([2, 1], [3], plain=True), [7, 290], 300, 2),
    "labels": labels,
    "tree": lambda: Built().fit(tree(), [0, 2], 3, 3),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_exports_answer_as_the_model(assert_agrees, name):
    model = MODELS[name]()
    X = np.random.default_rng(1).normal(size=(200, model.n_features_in_)).astype(np.float32)
    X[0], X[1], X[2, -4:] = 0, 0.7, 0
    assert_agrees(model, X / 20 if name == "every precision" else X)


def test_arrays_take_what_the_front_said():
    rng = np.random.default_rng(0)
    shapes = [rng.choice([2, 3, 6, 11, 37, 160, 401], rng.integers(2, 5)) for _ in range(25)]
    built = [
        Built().fit(network(w, rng.integers(1, 9, len(w) - 1)), range(w[0]), 2 * w[0], w[-1] + 1)
        for w in shapes
    ]
    for model in [*built, *(make() for make in MODELS.values())]:
        program, n_bytes = describe(model), model.model_.n_bytes
        for taken in print_c(program, "m").array_bytes, array_bytes(print_onnx(program), program):
            assert 0.95 * n_bytes - 32 <= taken <= 1.05 * n_bytes + 256


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_the_compiler_confirms_the_bytes_and_the_stack(tmp_path, optimisation):
    written = export_model(MODELS["every precision"](), tmp_path / "m.c", check=False)
    subprocess.run(
        ["gcc", optimisation, "-Wall", "-Wextra", "-Werror", "-fstack-usage", "-c", "m.c"],
        cwd=tmp_path,
        check=True,
    )
    frames = re.findall(r"\t(\d+)\t(?:static|dynamic,bounded)", (tmp_path / "m.su").read_text())
    # Calls nest at most five deep.
    assert written.stack_bytes / 3 < sum(sorted(map(int, frames))[-5:]) <= written.stack_bytes
    listing = subprocess.check_output(["nm", "-S", "m.o"], cwd=tmp_path, text=True)
    arrays = re.findall(r" (\w+) r [a-z]+\d+$", listing, re.M)
    assert sum(int(size, 16) for size in arrays) <= written.array_bytes
    assert not re.search(r" [bBdD] (?!m_classes)| U \w*alloc", listing)
