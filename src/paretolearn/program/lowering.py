"""From a float program to one in integers, and from that to the calls that a device makes.

Both the cost and the C of an integer program are made from its `Plan`, so they cannot disagree.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from paretolearn.devices import Device
from paretolearn.program.kernels import Call, Work
from paretolearn.program.ops.op import Lowering, Op, Site, cannot_lower, dense
from paretolearn.program.ops.quantise import whole_columns
from paretolearn.program.program import Program

_CALIBRATION_CELLS = 2**22
# Past this many bytes, a frame needs longer instructions on some device.
_LARGE_FRAME = 56


def lowered(
    program: Program, device: Device, X: Any, kernel: str = "small", whole: np.ndarray | None = None
) -> Program:
    """`program` in integers, with ranges that suit the rows X.

    If X is None, the result has only the right shapes, which is enough to bound its cost. `whole`
    says which columns hold whole numbers within int16, and is by default found from X.
    """
    program = replace(program, readers=tuple(reader.for_integers() for reader in program.readers))
    rows = None
    if X is not None:
        every = -(-X.shape[0] * max(program.width, 1) // _CALIBRATION_CELLS)
        rows = dense(program.vectors(X[::every]))
    if whole is None:
        whole = np.ones(program.width, bool) if X is None else whole_columns(X)
    if program.inputs is not None and len(whole) != len(program.inputs):
        whole = whole[program.inputs]
    always = np.repeat([r.is_whole for r in program.readers], [r.width for r in program.readers])
    lowering = Lowering(kernel, whole | always, rows, [*program.steps])
    lowering.has_activations = all(reader.gives_activations for reader in program.readers)
    while lowering.rest:
        lowering.rest.pop(0).lower(lowering)
    if lowering.postponed or np.count_nonzero(lowering.zeros):  # a decision takes scores around 0
        raise cannot_lower(program.steps[-1])
    decision, (quantise, *steps) = program.decision, lowering.steps
    if X is not None:
        decision = decision.rescaled(decision.scale * lowering.unit, integer=True)
    first = replace(quantise, source=program.steps)  # type: ignore[call-arg]
    return replace(program, steps=(first, *steps), decision=decision, device=device.name)


def uncompiled(program: Program) -> Program:
    """The float program that an integer one was made of, with the decision that it now has."""
    if program.device is None:
        return program
    steps = program.steps[0].source  # type: ignore[attr-defined]
    return replace(program, steps=steps, decision=program.decision.rescaled(1.0), device=None)


@dataclass(frozen=True)
class Plan:
    """Calls in order. Their results pass back and forth between two buffers on the stack."""

    calls: tuple[Call, ...]

    @cached_property
    def route(self) -> list[tuple[str, str]]:
        """What each call reads, and where the vector then is: in "row", "a" or "b"."""
        route, vector = [], "row"
        for call in self.calls:
            source = call.source or vector
            if call.width is not None:  # one with a source of its own adds to the first vector
                vector = "b" if source == "a" else "a"
            route.append((source, vector))
        return route

    @cached_property
    def buffers(self) -> dict[str, int]:
        """The length of each, which keeps the next one aligned to a word."""
        lengths: dict[str, int] = {}
        for call, (source, target) in zip(self.calls, self.route, strict=True):
            if call.width is not None:
                lengths[target] = max(lengths.get(target, 0), call.width + call.width % 2)
            if call.padding > 1:
                lengths[source] += -lengths[source] % call.padding
        return lengths

    @property
    def own_work(self) -> Work:
        """That of the function which holds the buffers and makes the calls."""
        n_calls, n_bytes = len(self.calls), 2 * sum(self.buffers.values())
        counts: dict[str, float] = {"function": 1, "buffers": n_calls > 1, "call": n_calls - 1}
        if n_bytes > _LARGE_FRAME:
            counts |= {"large frame": 1, "call in a large frame": n_calls}
        return Work("predict", counts, counts, ram=n_bytes)

    @property
    def work(self) -> dict[Any, Work]:
        return {"own": self.own_work} | {k: w for call in self.calls for k, w in call.work.items()}


def plan(
    program: Program,
    device: Device,
    *,
    is_trained: bool = True,
    is_selected: bool = False,
    decides: bool = True,
    fires: bool = False,
) -> Plan:
    """The calls that give the prediction or, unless it `decides`, the scores.

    A row that `is_selected` already holds what the readers would give. If it `fires`, the program's
    `firing` takes the place of its decision.
    """
    quantise, *steps = program.steps
    # A caller has quantised the row before anything reads it.
    ops: list[Op] = [quantise, *program.readers * (not is_selected), *steps]
    last = program.firing if fires and program.firing else program.decision
    site = Site(device, (), program.readers, ops + [last] * decides, None, is_trained)
    shapes: dict[Op, Any] = dict(zip((*program.steps, last), program.shapes, strict=True))
    calls: list[Call] = []
    while site.rest:
        op = site.rest.pop(0)
        site.shape = shapes.get(op, ())
        for call in op.calls(site):
            calls.append(call)
            site.positions = None
    return Plan(tuple(calls))
