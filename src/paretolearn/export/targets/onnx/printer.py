"""Print a `Program` as ONNX.

Arrays are stored as the program holds them. What unpacks them depends on no input, so a runtime
does that once, as it loads the model.
"""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from scipy import sparse

from paretolearn import __version__
from paretolearn.export.described import Described
from paretolearn.export.from_sklearn.foreign import Foreign
from paretolearn.export.targets.onnx.graph import IR_VERSION, Graph, Typed, declared
from paretolearn.export.targets.onnx.quantised import levels_of, values_of
from paretolearn.export.targets.onnx.text import terms_in
from paretolearn.export.targets.onnx.trees import summed_leaves
from paretolearn.program.decisions import Classes, Labels, TwoClasses
from paretolearn.program.quantised import Quantised
from paretolearn.program.readers import Numbers, OneHot, Ordinal, Reader, Row, Terms
from paretolearn.program.rules import Trees
from paretolearn.program.steps import (
    Affine,
    Apply,
    Centre,
    Gaussian,
    Losses,
    Normalise,
    Rescale,
    Scale,
    Select,
    Step,
)

ARRAY_INPUT = "X"
_ROWS = "rows"


def print_onnx(described: Described) -> onnx.ModelProto:
    program = described.program
    inputs = [value for reader in program.readers for value in _inputs(reader)]
    taken = [name for name, *_ in inputs]
    if "" in taken:
        raise ValueError("An ONNX input needs a name, and one column has none.")
    g = Graph(np.dtype(program.dtype).type, taken)
    x = g.Concat(*(_read(g, reader) for reader in program.readers), axis=1)
    width = described.first_width
    for step in described.steps:
        x, width = _take(g, step, x, width), getattr(step, "width", width)
    outputs = []
    for name, (value, dtype, shape) in zip(
        ("label", "probabilities"), _decide(g, described, x, width), strict=False
    ):
        while name in taken:
            name += "_"
        g.nodes.append(helper.make_node("Identity", [value], [name]))
        outputs.append((name, dtype, [_ROWS, *(shape or ())]))
    model = helper.make_model(
        helper.make_graph(g.nodes, "model", declared(inputs), declared(outputs), g.initializers),
        opset_imports=g.opsets,
        functions=[*g.functions.values()],
        ir_version=IR_VERSION,
        producer_name="paretolearn",
        producer_version=__version__,
    )
    names = json.dumps(described.names.tolist(), ensure_ascii=False, default=str)
    helper.set_model_props(model, {"labels" if len(outputs[0][2]) > 1 else "classes": names})
    return model


def array_bytes(model: onnx.ModelProto, described: Described) -> int:
    """What its tensors and its operators' tables take, apart from the names of the classes."""
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    total = sum(_tensor_bytes(tensor) for tensor in model.graph.initializer)
    while nodes:
        for attribute in nodes.pop().attribute:
            nodes += attribute.g.node
            total += 4 * len(attribute.floats) + 8 * len(attribute.ints) + len(attribute.s)
            total += _tensor_bytes(attribute.t)
    has_names = len(model.graph.output[0].type.tensor_type.shape.dim) == 1
    return total - has_names * _tensor_bytes(onnx.numpy_helper.from_array(classes_of(described)))


def _tensor_bytes(tensor: onnx.TensorProto) -> int:
    if not tensor.data_type:
        return 0
    return (
        sum(len(text) + 1 for text in tensor.string_data)
        or onnx.numpy_helper.to_array(tensor).nbytes
    )


def _inputs(reader: Reader) -> list[Typed]:
    if isinstance(reader, Row):
        return [(ARRAY_INPUT, np.float32, [_ROWS, reader.n_features])]
    if isinstance(reader, Numbers):
        return [(column, np.float32, [_ROWS, 1]) for column in reader.columns]
    return [(reader.column, object, [_ROWS, 1])]


def _read(g: Graph, reader: Reader) -> str:
    match reader:
        case Row():
            return g.cast(ARRAY_INPUT, g.dtype)
        case Numbers(columns, fill, gaps):
            numbers = g.Concat(*columns, axis=1)
            is_gap = g.IsNaN(numbers)
            for gap in gaps:
                is_gap = g.Or(is_gap, g.Equal(numbers, g.constant(gap, np.float32)))
            return g.Where(is_gap, g.real(fill if np.any(fill) else 0), g.cast(numbers, g.dtype))
        case OneHot(column, values, fill, gaps):
            matches = g.cast(g.Equal(column, g.strings(values)), g.dtype)
            return (
                g.Where(_is_among(g, column, gaps), g.real(fill), matches)
                if np.any(fill)
                else matches
            )
        case Ordinal(column, values, numbers, fill):
            matches = g.cast(g.Equal(column, g.strings(values)), g.dtype)
            known = g.real(np.arange(len(values))[:, None] if numbers is None else numbers[:, None])
            return g.Where(_is_among(g, column, values), g.MatMul(matches, known), g.real(fill))
        case Terms(column, terms, per_length, gaps):
            if gaps:
                column = g.Where(_is_among(g, column, gaps), g.strings(""), column)
            return terms_in(g, column, terms, per_length=per_length)


def _is_among(g: Graph, column: str, words: Sequence[str]) -> str:
    return g.cast(g.ReduceMax(g.cast(g.Equal(column, g.strings(words)), np.int32), [1]), bool)


def _take(g: Graph, step: Step, x: str, width: int) -> str:
    match step:
        case Select(mask):
            if step.positions is None:
                return g.Compress(x, g.cast(levels_of(g, Quantised.of_levels(mask)), bool), axis=1)
            return g.Gather(x, step.positions, axis=1)
        case Rescale(offset, scale):
            return g.Div(g.Sub(x, g.real(offset)), g.real(scale))
        case Centre(positions, centres):
            return g.Sub(x, g.ScatterElements(_zeros(g, width), positions, g.real(centres)))
        case Scale(exponents):
            return g.Mul(x, g.Pow(g.real(2), values_of(g, exponents)))
        case Normalise(last):
            is_last = g.GreaterOrEqual(g.Range(0, width, 1), width - last)
            norms = g.Sqrt(g.ReduceSumSquare(g.Where(is_last, x, g.real(0)), [1]))
            return g.Where(g.And(is_last, g.Greater(norms, g.real(0))), g.Div(x, norms), x)
        case Affine(weights, bias):
            x = g.MatMul(
                x, _dense(g, weights) if sparse.issparse(weights) else values_of(g, weights)
            )
            return x if bias is None else g.Add(x, values_of(g, bias))
        case Gaussian(products, gamma):
            squares = g.Mul(g.ReduceSumSquare(x, [1]), g.real(gamma))
            return g.Exp(g.Sub(_take(g, products, x, width), squares))
        case Apply():
            return _apply(g, step, x)
        case Losses():
            both = g.Concat(g.Neg(x), x, axis=1)
            return g.Add(g.Relu(both), g.Log(g.Add(g.Exp(g.Neg(g.Abs(both))), g.real(1))))
        case Trees():
            return summed_leaves(g, step, x)
        case Foreign():
            from paretolearn.export.targets.onnx import foreign  # skl2onnx takes seconds to import

            return foreign.step(g, step, x, width)


def _apply(g: Graph, step: Apply, x: str) -> str:
    constants = [g.real(constant) for constant in step.constants]
    match step.function:
        case "relu":
            return g.Relu(x)
        case "tanh":
            return g.Tanh(x)
        case "vote":
            return g.Where(g.Greater(x, g.real(0)), g.real(1), g.real(-1))
        case "power":
            return g.Pow(x, *constants)
        case "log_odds":
            smoothing, total = constants
            return g.Log(g.Div(g.Add(x, smoothing), g.Add(g.Sub(total, x), smoothing)))


def _zeros(g: Graph, length: int) -> str:
    return g.Expand(g.real(0), [length])


def _dense(g: Graph, matrix: Any) -> str:
    cells = matrix.tocoo()
    positions = np.ravel_multi_index(cells.coords, matrix.shape)
    flat = g.ScatterElements(_zeros(g, np.prod(matrix.shape)), positions, g.real(cells.data))
    return g.Reshape(flat, matrix.shape)


def _decide(g: Graph, described: Described, x: str, width: int) -> list[Typed]:
    """The label, and any probabilities, each with the shape of one row's."""
    program, n_names, probabilities = described.program, len(described.names), None
    is_labels = isinstance(program.decision, Labels)
    match program.decision:
        case Classes(sharpness):
            answer = g.ArgMax(x, axis=1, keepdims=0)
            probabilities = g.Softmax(g.Mul(x, g.real(sharpness)), axis=1)
        case TwoClasses():
            both = g.Concat(g.Neg(x), x, axis=1)
            answer, probabilities = g.ArgMax(both, axis=1, keepdims=0), _sigmoid(g, both)
        case Labels(_, thresholds):
            cuts = values_of(g, thresholds) if isinstance(thresholds, Quantised) else g.real(0)
            answer, probabilities = g.cast(g.Greater(x, cuts), np.int64), _sigmoid(g, x)
        case Foreign():
            from paretolearn.export.targets.onnx import foreign

            answer, probabilities, is_labels = foreign.decision(g, program.decision, x, width)
    classes = classes_of(described)
    outputs: list[Typed] = [
        (answer, np.int64, [n_names])
        if is_labels
        else (
            g.Gather(g.stored(classes), answer),
            classes.dtype.type if classes.dtype != object else object,
            [],
        )
    ]
    if probabilities is not None:
        outputs.append((g.cast(probabilities, np.float32), np.float32, [n_names]))
    return outputs


def _sigmoid(g: Graph, x: str) -> str:
    """onnxruntime's own is a rough one, which would not even keep small probabilities in order."""
    return g.Reciprocal(g.Add(g.Exp(g.Neg(x)), g.real(1)))


def classes_of(described: Described) -> np.ndarray:
    """As int64, double, bool or strings."""
    names = np.array(described.names.tolist())
    return names if names.dtype.kind in "ifb" else described.names.astype(str).astype(object)
