"""Print an integer program as C: the kernels of its plan, their tables, and the calls to them."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from paretolearn.devices import DEVICES, Device
from paretolearn.program.costs import footprint, longest_call
from paretolearn.program.kernels import MISSING, TOP, Call
from paretolearn.program.lowering import Plan, plan
from paretolearn.program.ops.quantise import Entry, Quantise
from paretolearn.program.ops.terms import PROMISED_LENGTH
from paretolearn.program.program import Program
from paretolearn.targets.c.source import Source, Sources, context_of, templates
from paretolearn.targets.c.syntax import listed
from paretolearn.targets.described import Described
from paretolearn.targets.target import Inputs


def print_integer_c(model: Described, stem: str) -> Sources:
    """The files `stem`.h and `stem`.c."""
    program = model.program
    device, reader = DEVICES[str(program.device)], program.readers[0]
    # The functions that end in _selected take what the readers would give.
    endings = [""] * (not reader.computes)
    endings += ["_selected"] * bool(reader.computes or getattr(reader, "select", None))

    def footprint_with(**settings: Any) -> Any:
        readers = (replace(reader, **settings),)
        return footprint(replace(program, readers=readers, firing=None), device)

    context = context_of(model, stem)
    context |= {"entries": entries_of(program), "endings": endings}
    if program.firing:
        context["firing_plan"] = plan(program, device, is_selected=True, fires=True)
        context["detecting"] = footprint(program.streamed, device)
        context["longest_call"] = longest_call(program, device)
    c = Code(device, **context, texts=text_columns(program), footprint_with=footprint_with)
    plans = {
        ending: [
            plan(program, device, is_selected=bool(ending), decides=on) for on in (True, False)
        ]
        for ending in endings
    }
    promise, n_scores = footprint(program, device), prod(program.shapes[-1])
    # A reader that computes converts the samples too, in place of the first step.
    ops = [op for op in program.ops if not (reader.computes and op is program.steps[0])]
    files = c.files(
        "integers",
        stem,
        plans=plans,
        promise=promise,
        n_scores=n_scores,
        ram_on_avr=promise.ram,
        text_length=PROMISED_LENGTH,
        with_functions=[op for op in ops if c.macro(op, "{}_declarations")],
    )
    n_bytes = sum(call.n_bytes for call in plan(program, device).calls)
    return Sources(*files, n_bytes + reader.n_bytes * reader.computes, promise.ram)


class Code(Source):
    """Also collects the tables. A kernel's macro is given its name and its options."""

    def __init__(self, device: Device, name: str = "m", **context: Any) -> None:
        super().__init__(name, device=device, **context)
        self.tables: dict[tuple[bytes, bool], tuple[str, str]] = {}

    def statements(self, plan: Plan) -> list[str]:
        """The body of a function that takes `row`, and `texts` or `labels` if its calls do."""
        buffers = ", ".join(f"{name}[{length}]" for name, length in plan.buffers.items())
        lines = [f"ALIGNED int16_t {buffers};"] * bool(buffers)
        for call, (source, target) in zip(plan.calls, plan.route, strict=True):
            lines.append("return " * call.returns + self.statement(call, source, target))
        return lines

    def statement(self, call: Call, source: str, target: str) -> str:
        kernel, outputs = call.kernel, [call.output, target * (call.width is not None)]
        macro = self.macro(kernel.owner, kernel.function)
        self.require(macro, kernel.name, kernel.options, name=kernel.name)
        return f"{kernel.name}({', '.join(filter(None, [source, self.table(call), *outputs]))});"

    def table(self, call: Call) -> str:
        """The name of its table, which calls with equal ones share."""
        values, is_aligned = call.table(), call.padding > 1
        assert len(values) == call.n_words
        name = f"{call.kernel.function}_table{len(self.tables)}"
        text = f"static const {'ALIGNED ' * is_aligned}ROM int16_t {name}[] = {listed(values)};"
        return self.tables.setdefault((values.tobytes(), is_aligned), (name, text))[0]

    @property
    def bytes_on_avr(self) -> int:
        return sum(len(content) for content, _ in self.tables)

    @property
    def definitions(self) -> str:
        """All that the statements so far need before them."""
        preamble = templates().get_template("kernels.c.jinja").render(self.context, TOP=TOP)
        tables = (f"{text}\n" for _, text in self.tables.values())
        return "\n".join([preamble, *self.routines.values(), *tables])


def entries_of(program: Program) -> list[Entry]:
    """Those of the row of int16 that the model reads, in order."""
    return [*program.steps[0].entries(program.readers)]  # type: ignore[attr-defined]


def text_columns(program: Program) -> list[str]:
    """The columns that a device takes as strings, since they have no entry in the row."""
    return [name for r in program.readers if not r.row_entries for name in r.string_columns]


def values_of(model: Described, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """What a caller passes to the conversion, as float32; and the texts."""
    program = model.program
    numbers = dict(zip(program.number_columns, inputs.numbers.T, strict=False))
    strings = dict(zip(program.string_columns, inputs.strings.T, strict=True))
    texts = inputs.strings[:, [program.string_columns.index(c) for c in text_columns(program)]]
    values = inputs.numbers
    if model.array_shape:  # a window's channels are interleaved
        values = np.moveaxis(values, 1, -1).reshape(len(values), -1)
    else:
        entries = entries_of(program)
        values = np.zeros((len(values), len(entries)))
        for entry in entries:
            cells = (strings if entry.constants else numbers)[entry.column]
            values[:, entry.position] = _values(entry, cells)
    with np.errstate(over="ignore"):
        return values.astype(np.float32), texts


def _values(entry: Entry, cells: np.ndarray) -> np.ndarray:
    if entry.constants:
        known = dict.fromkeys(entry.missing, MISSING) | entry.constants
        codes = np.array([known.get(cell, known[None]) for cell in cells])
        return np.where(codes == MISSING, np.nan, codes)
    if entry.part:
        moments = pd.to_datetime(np.rint(cells * 86_400_000), unit="ms")
        return getattr(moments, entry.part.replace("weekday", "day_of_week")).to_numpy(float)
    return cells


def converted(model: Described, values: np.ndarray) -> np.ndarray:
    """The rows of int16, as the header's function makes them."""
    program = model.program
    if (reader := program.readers[0]).computes:
        return reader.converted(values)  # type: ignore[attr-defined]
    rows = np.zeros(values.shape, np.int16)
    for entry in entries_of(program):
        own, markers = values[:, entry.position], () if entry.constants else entry.missing
        own = np.where(np.isin(own, np.array(markers, np.float32)), np.nan, own)
        whole = Quantise(entry.offset, entry.scale)(own)  # type: ignore[arg-type]
        rows[:, entry.position] = np.nan_to_num(whole, nan=MISSING)
    return rows
