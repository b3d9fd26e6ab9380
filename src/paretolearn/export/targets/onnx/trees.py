"""Trees in ONNX, with plain tensors: its own operator for them takes several times the bytes."""

import numpy as np

from paretolearn.export.targets.onnx.graph import Graph
from paretolearn.export.targets.onnx.quantised import levels_of, values_of
from paretolearn.program.quantised import Quantised
from paretolearn.program.rules import Trees


def summed_leaves(g: Graph, trees: Trees, x: str) -> str:
    """All rows go down all trees together, a level at a time."""
    n_splits = len(trees.inputs)
    x = g.cast(x, np.float32)

    def descend(_: str, nodes: str) -> str:
        is_split = g.Less(nodes, n_splits)
        splits = g.Where(is_split, nodes, 0)
        inputs = g.GatherElements(x, g.Gather(trees.inputs, splits), axis=1)
        is_high = g.Greater(inputs, g.Gather(g.stored(trees.thresholds), splits))
        if trees.missing_go_high is not None:
            is_high = g.Or(is_high, g.And(g.IsNaN(inputs), g.Gather(missing_go_high, splits)))
        sides = g.Add(g.Add(splits, splits), g.cast(is_high, np.int64))
        return g.Where(is_split, g.Gather(trees.children.ravel(), sides), nodes)

    nodes = g.Expand(trees.roots, g.Concat(g.Shape(x, end=1), [1], axis=0))
    if n_splits:
        if trees.missing_go_high is not None:
            missing_go_high = g.cast(levels_of(g, Quantised.of_levels(trees.missing_go_high)), bool)
        nodes = g.repeat(_depth(trees), descend, nodes)
    leaves = g.Gather(values_of(g, trees.leaves), g.Sub(nodes, n_splits))
    sums = g.Unsqueeze(g.Range(0, int(trees.owners.max()) + 1, 1), [1])
    owned = g.cast(g.Equal(sums, trees.owners), g.dtype)
    return g.Reshape(g.MatMul(owned, leaves), [-1, trees.width])


def _depth(trees: Trees) -> int:
    depth, nodes = 0, trees.roots
    while len(splits := nodes[nodes < len(trees.inputs)]):
        depth, nodes = depth + 1, trees.children[splits].ravel()
    return depth
