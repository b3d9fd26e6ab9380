"""A linear model as a weight for each number and category, in the user's own units."""

from collections.abc import Iterator

import numpy as np

from paretolearn.explanation.rules import ALWAYS
from paretolearn.explanation.variables import Variable
from paretolearn.program.lowering import uncompiled
from paretolearn.program.ops import Affine, Centre, Clip, Log, Rescale, Scale
from paretolearn.program.program import Program

_LINEAR = (Affine, Centre, Rescale, Scale)


def weights_of(program: Program, variables: list[Variable]) -> dict[str, np.ndarray]:
    """The logits that each input adds for each unit, or nothing if the program is not linear.

    An input may be clipped, or read by its logarithm, and its name then says so.
    """
    program = uncompiled(program)
    steps, names = [*program.steps], [*_inputs(variables)]
    while steps and isinstance(first := steps[0], Clip | Log):
        for i, entry in enumerate(steps.pop(0).positions.tolist()):  # type: ignore[attr-defined]
            if isinstance(first, Log):
                names[entry] = f"log(max({names[entry]}, 0) + {first.shifts[i]!s})"
            else:
                names[entry] = f"clip({names[entry]}, {first.low[i]!s}, {first.high[i]!s})"
    has_text = any(variable.kind == "term" for variable in variables)
    if has_text or not (names and steps) or not all(isinstance(step, _LINEAR) for step in steps):
        return {}
    scores = np.eye(len(names) + 1, len(names), -1)
    for step in steps:
        scores = step(scores)
    scores[1:] -= scores[0]
    return dict(zip([ALWAYS, *names], program.decision.scale * scores, strict=True))


def _inputs(variables: list[Variable]) -> Iterator[str]:
    for variable in variables:
        if variable.kind == "date":
            yield f"days from 1970-01-01 to {variable.name}"
        elif variable.kind != "category" or variable.is_derived:
            yield variable.name
        else:
            for own in np.transpose([*variable.cases.values()]):
                cases = [case for case, value in zip(variable.cases, own, strict=True) if value]
                is_indicator = len(cases) == 1 and own.sum() == 1
                yield f"{variable.name} is {cases[0]!r}" if is_indicator else variable.name
