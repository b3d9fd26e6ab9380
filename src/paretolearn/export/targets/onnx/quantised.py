"""Quantised tensors in ONNX, which has no tensors of 3 or 5 bits."""

import numpy as np

from paretolearn.export.targets.onnx.graph import Graph
from paretolearn.program.quantised import Quantised


def levels_of(g: Graph, array: Quantised) -> str:
    """Its levels, as int64."""
    return g.call(_unpacked, g.stored(array.data), g.constant([*array.shape, array.bits]))


def values_of(g: Graph, array: Quantised | np.ndarray | float) -> str:
    if not isinstance(array, Quantised):
        return g.real(array)
    centred = g.Sub(g.cast(levels_of(g, array), g.dtype), g.real((2**array.bits - 1) / 2))
    return g.Mul(centred, g.real(array.scale))


def _unpacked(g: Graph, data: str, layout: str) -> str:
    """`layout` is the array's shape, followed by its bits."""
    powers = g.cast(
        g.Pow(g.constant(2, np.float32), g.cast(g.Range(0, 16, 1), np.float32)), np.int32
    )
    octets = g.Unsqueeze(g.cast(data, np.int32), [-1])
    digits = g.Mod(g.Div(octets, g.Slice(powers, [0], [8])), g.constant(2, np.int32))
    digits = g.Reshape(g.Slice(g.Reshape(digits, [-1]), [0], g.ReduceProd(layout)), layout)
    worth = g.Mul(digits, g.Slice(powers, [0], g.Gather(layout, [-1])))
    return g.cast(g.ReduceSum(worth, [-1], keepdims=0), np.int64)
