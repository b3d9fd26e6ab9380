"""Print a `Program` as ONNX.

Arrays are stored as the program holds them. What unpacks them depends on no input, so a runtime
does that once, as it loads the model.
"""

import json
from typing import Any

import numpy as np
import onnx
from onnx import helper
from scipy import sparse

from paretolearn import __version__
from paretolearn.program import ops
from paretolearn.program.quantised import Quantised
from paretolearn.targets.described import Described
from paretolearn.targets.from_sklearn.foreign import Foreign
from paretolearn.targets.onnx.branches import rules_held, summed_leaves, tests_held
from paretolearn.targets.onnx.graph import (
    IR_VERSION,
    Graph,
    Typed,
    declared,
    levels_of,
    values_of,
)
from paretolearn.targets.onnx.readers import ARRAY_INPUT, read, spelled_bytes

_ROWS = "rows"


def print_onnx(described: Described, dtype: str = "float32") -> onnx.ModelProto:
    """The graph, which takes numbers of `dtype`."""
    inputs = _inputs(described, np.dtype(dtype).type)
    taken = [name for name, *_ in inputs]
    if "" in taken:
        raise ValueError("An ONNX input needs a name, and one column has none.")
    g = Graph(np.result_type(described.program.dtype, dtype).type, taken)
    readers, width = described.program.readers, described.first_width
    x = g.Concat(*(read(g, reader, described, np.dtype(dtype).type) for reader in readers), axis=1)
    for step in described.steps:
        x, width = _take(g, step, x, width), getattr(step, "width", width)
    outputs = []
    for name, (value, kind, shape) in _outputs(g, described, x, width).items():
        while name in taken:
            name += "_"
        g.nodes.append(helper.make_node("Identity", [value], [name]))
        outputs.append((name, kind, [_ROWS, *(shape or ())]))
    model = helper.make_model(
        helper.make_graph(g.nodes, "model", declared(inputs), declared(outputs), g.initializers),
        opset_imports=g.opsets,
        functions=[*g.functions.values()],
        ir_version=IR_VERSION,
        producer_name="paretolearn",
        producer_version=__version__,
    )
    names = json.dumps(described.names.tolist(), ensure_ascii=False, default=str)
    if len(described.names):
        helper.set_model_props(model, {"labels" if len(outputs[0][2]) > 1 else "classes": names})
    if described.margin:
        model.doc_string = described.margin.sentence
    return model


def array_bytes(model: onnx.ModelProto, described: Described) -> int:
    """What its tensors and its operators' tables take, apart from the names of the classes."""
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    total = sum(_tensor_bytes(tensor) for tensor in model.graph.initializer)
    while nodes:
        for attribute in nodes.pop().attribute:
            nodes += attribute.g.node
            total += (
                4 * len(attribute.floats) + 8 * len(attribute.ints) + spelled_bytes(attribute.s)
            )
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


def _inputs(described: Described, number_type: type) -> list[Typed]:
    if described.array_shape:
        return [(ARRAY_INPUT, number_type, [_ROWS, *described.array_shape])]
    types: dict[str, type] = {}
    for reader in described.program.readers:
        for column in reader.columns if isinstance(reader, ops.Numbers) else [reader.column]:  # type: ignore[attr-defined]
            types[column] = (
                number_type if isinstance(reader, ops.Numbers | ops.Calendar) else object
            )
    return [(column, kind, [_ROWS, 1]) for column, kind in types.items()]


def _take(g: Graph, step: Any, x: str, width: int) -> str:
    match step:
        case ops.Select(mask):
            if step.positions is None:
                return g.Compress(x, g.cast(levels_of(g, Quantised.of_levels(mask)), bool), axis=1)
            return g.Gather(x, step.positions, axis=1)
        case ops.Elementwise(changed=positions):
            old = x if positions is None else g.Gather(x, positions, axis=1)
            new = step.traced(g.primitives(g.dtype), old, lambda name: g.real(step.operands[name]))
            if positions is None:
                return new
            return g.ScatterElements(x, g.Expand(positions, g.Shape(new)), new, axis=1)
        case ops.Scale(exponents):
            return g.Mul(x, g.Pow(g.real(2), values_of(g, exponents)))
        case ops.Normalise(last):
            is_last = g.GreaterOrEqual(g.Range(0, width, 1), width - last)
            norms = g.Sqrt(g.ReduceSumSquare(g.Where(is_last, x, g.real(0)), [1]))
            return g.Where(g.And(is_last, g.Greater(norms, g.real(0))), g.Div(x, norms), x)
        case ops.Affine(weights, bias):
            x = g.MatMul(
                x, _dense(g, weights) if sparse.issparse(weights) else values_of(g, weights)
            )
            return x if bias is None else g.Add(x, values_of(g, bias))
        case ops.Gaussian(products, gamma):
            squares = g.Mul(g.ReduceSumSquare(x, [1]), g.real(gamma))
            return g.Exp(g.Sub(_take(g, products, x, width), squares))
        case ops.Losses():
            both = g.Concat(g.Neg(x), x, axis=1)
            return g.Add(g.Relu(both), g.Log(g.Add(g.Exp(g.Neg(g.Abs(both))), g.real(1))))
        case ops.Mixture(centres, doublings, offsets):
            far = g.real(step.far)
            x = g.Unsqueeze(g.Where(g.Less(x, far), g.Max(x, g.Neg(far)), far), [1])
            widths = g.Pow(g.real(2), g.cast(levels_of(g, doublings), g.dtype))
            gaps = g.Div(g.Sub(x, values_of(g, centres)), widths)
            sums = g.ReduceSumSquare(gaps, [2], keepdims=0)
            return g.ReduceMin(g.Add(sums, values_of(g, offsets)), [1])
        case ops.Trees():
            return summed_leaves(g, step, x)
        case ops.Conditions():
            return tests_held(g, step, x)
        case ops.Scorecard():
            tests, sums = step.as_tests
            return _take(g, sums, tests_held(g, tests, x), tests.width)
        case ops.Rules():
            return rules_held(g, step, x)
        case _:
            # skl2onnx takes seconds to import.
            from paretolearn.targets.onnx import foreign

            return foreign.step(g, step, x, width)


def _dense(g: Graph, matrix: Any) -> str:
    cells = matrix.tocoo()
    zeros = g.Expand(g.real(0), [np.prod(matrix.shape)])
    flat = g.ScatterElements(
        zeros, np.ravel_multi_index(cells.coords, matrix.shape), g.real(cells.data)
    )
    return g.Reshape(flat, matrix.shape)


def _outputs(g: Graph, described: Described, x: str, width: int) -> dict[str, Typed]:
    """Each with the shape of one row's."""
    decision, n_names = described.program.decision, len(described.names)
    if isinstance(decision, ops.Alarm):
        score = g.Reshape(x, [-1])
        alarm = g.cast(g.Greater(score, g.real(decision.threshold)), np.int64)
        return {"alarm": (alarm, np.int64, []), "anomaly_score": (score, g.dtype, [])}
    if isinstance(decision, ops.Value):
        return {"value": (g.Reshape(_value(g, decision, x), [-1]), g.dtype, [])}
    is_labels, is_unsure = bool(described.program.output_shape), None
    probabilities: str | None
    if isinstance(decision, Foreign):
        from paretolearn.targets.onnx import foreign

        answer, probabilities, is_labels = foreign.decision(g, decision, x, width)
    else:
        answer, probabilities, is_unsure = _decide(g, decision, x)
    outputs: dict[str, Typed] = {"label": (answer, np.int64, [n_names])}
    if not is_labels:
        classes = classes_of(described)
        kind = object if classes.dtype == object else classes.dtype.type
        outputs["label"] = g.Gather(g.stored(classes), answer), kind, []
    if probabilities is not None:
        outputs["probabilities"] = g.cast(probabilities, np.float32), np.float32, [n_names]
    if is_unsure is not None:
        outputs["unsure"] = g.Reshape(is_unsure, [-1]), bool, []
    return outputs


def _decide(g: Graph, decision: Any, x: str) -> tuple[str, str, str | None]:
    """The position of the class or the labels, the probabilities, and whether a class is unsure."""
    logits = x if decision.scale == 1 else g.Mul(x, g.real(decision.scale))
    if isinstance(decision, ops.Classes):
        probabilities, is_unsure = g.Softmax(logits, axis=1), None
        if decision.costs is not None:
            costs = g.MatMul(probabilities, g.real(decision.costs))
            return g.ArgMax(g.Neg(costs), axis=1, keepdims=0), probabilities, None
        if decision.offsets is not None:
            x = g.Add(x, values_of(g, decision.offsets))
        if decision.margin:
            is_close = g.Less(g.Sub(g.ReduceMax(x, [1]), x), g.real(decision.margin))
            is_unsure = g.Greater(g.ReduceSum(g.cast(is_close, np.int64), [1]), 1)
        return g.ArgMax(x, axis=1, keepdims=0), probabilities, is_unsure
    cuts = decision.thresholds if isinstance(decision, ops.Labels) else decision.threshold
    is_above, is_unsure = g.Greater(x, values_of(g, 0 if cuts is None else cuts)), None
    if decision.abstains:
        is_unsure = g.And(g.Not(is_above), g.Greater(x, g.real(decision.unsure_above)))
    answer = g.cast(is_above, np.int64)
    if isinstance(decision, ops.Labels):
        return (
            g.Where(is_unsure, ops.UNSURE, answer) if is_unsure else answer,
            _sigmoid(g, logits),
            None,
        )
    return g.Reshape(answer, [-1]), _sigmoid(g, g.Concat(g.Neg(logits), logits, axis=1)), is_unsure


def _value(g: Graph, op: ops.Value, x: str) -> str:
    x = g.Mul(x, g.real(op.scale))
    x = g.Add(g.Mul(g.Exp(x) if op.is_exponential else x, g.real(op.spread)), g.real(op.centre))
    x = x if op.low is None else g.Max(x, g.real(op.low))
    return x if op.high is None else g.Min(x, g.real(op.high))


def _sigmoid(g: Graph, x: str) -> str:
    """onnxruntime's own is a rough one, which would not even keep small probabilities in order."""
    return g.Reciprocal(g.Add(g.Exp(g.Neg(x)), g.real(1)))


def classes_of(described: Described) -> np.ndarray:
    """As int64, double, bool or strings."""
    names = np.array(described.names.tolist())
    return names if names.dtype.kind in "ifb" else described.names.astype(str).astype(object)
