"""A compact model as a program on the rows that its search saw."""

from typing import Any

import numpy as np

from paretolearn.compact.stored import CompactModel, Network, Tree
from paretolearn.program.decisions import Labels, plain_decision
from paretolearn.program.program import Program
from paretolearn.program.quantised import Quantised
from paretolearn.program.readers import Row
from paretolearn.program.rules import Trees
from paretolearn.program.steps import Affine, Apply, Centre, Normalise, Scale, Select, Step


def compact_program(classifier: Any) -> Program | None:
    """None if `classifier` is not compact."""
    model = getattr(classifier, "model_", None)
    if not isinstance(model, CompactModel):
        return model if isinstance(model, Program) else None

    def quantised(packed: Any) -> Any:
        return packed and Quantised(packed.data, packed.shape, packed.bits, packed.step)

    steps: list[Step] = []
    match model.body:
        case Tree(inputs, thresholds, children, leaves):
            first = np.zeros(1, dtype=int)
            steps.append(Trees(first, first, inputs, thresholds, children, quantised(leaves)))
        case Network(far, centres, exponents, n_terms, layers):
            steps += [Centre(far, centres)] * bool(len(far))
            steps += [Scale(quantised(exponents))] * bool(exponents)
            steps += [Normalise(n_terms)] * bool(n_terms)
            for layer in layers:
                steps.append(Affine(quantised(layer.weights), quantised(layer.bias)))
                steps += [Apply("relu")] * layer.relu
    mask = np.isin(np.arange(classifier.n_features_in_), model.inputs)
    decision = plain_decision(len(classifier.classes_) - 1, multilabel=False)
    if model.multilabel:
        decision = Labels(thresholds=quantised(model.thresholds))
    return Program((Row(len(mask), None if mask.all() else Select(mask)),), tuple(steps), decision)
