"""One ES module with no imports.

An op is printed as a call with its fields, of the function that templates/ops.js.jinja has under
the name of its class, or of the nearest base class that has one.
"""

import json
import shutil
import subprocess
from base64 import b64encode
from collections.abc import Iterator
from datetime import date
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment
from scipy import sparse

from paretolearn.data.kinds.spelling import MISSING_MARKS, MISSING_WORDS
from paretolearn.program.ops import Elementwise, OneHot, Op, Ordinal, Select, Terms
from paretolearn.program.ops.feature import Feature
from paretolearn.program.quantised import Quantised
from paretolearn.program.records import Record
from paretolearn.program.tracing import Traced, spelled
from paretolearn.targets import spellings
from paretolearn.targets.described import Described
from paretolearn.targets.target import (
    Inputs,
    Outputs,
    Rendered,
    Target,
    environment,
)

_MAIN = """
import { readFileSync } from "node:fs";
import * as model from "./model.mjs";

const names = model.classes?.map(JSON.stringify);
const answers = JSON.parse(readFileSync(0, "utf8")).map((row) => {
  for (const [key, cell] of Object.entries(row)) if (cell?.date) row[key] = new Date(cell.date);
  const answer = model.predict(row);
  const predicted = names ? names.indexOf(JSON.stringify(answer)) : answer.map?.((a) => a ?? -1);
  return [predicted ?? answer, model.predictProba?.(row) ?? [model.anomalyScore?.(row)]];
});
process.stdout.write(JSON.stringify(answers));
"""
_DETECTING = """
import { readFileSync } from "node:fs";
import { Stream, classes } from "./model.mjs";

const stream = new Stream();
const answers = JSON.parse(readFileSync(0, "utf8")).map((samples) => {
  stream.reset();
  return samples.map((sample) => classes.indexOf(stream.detect(sample)));
});
process.stdout.write(JSON.stringify(answers));
"""
_DATE_GROUPS = {
    "Y": r"(?<Y>\d{4})",
    "y": r"(?<y>\d\d)",
    "I": "(?<I>0?[1-9]|1[0-2])",
    "p": "(?<p>[ap]m)",
    **dict.fromkeys("bB", "(?<name>[a-z]+)"),
}
_PRIMITIVES = {
    **{name: f"Math.{name}({{0}})" for name in ("exp", "log", "tanh")},
    **{name: f"over.{name}((t) => {{0}})" for name in ("sum", "min", "max")},
    "absolute": "Math.abs({0})",
    "bitwise_xor": "({0} ^ {1})",
    "clip": "Math.min(Math.max({0}, {1}), {2})",
    "floor_divide": "Math.floor({0} / {1})",
    "integer_log": "over.log({0})",
    "maximum": "Math.max({0}, {1})",
    "power": "Math.pow({0}, {1})",
    "where": "({0} ? {1} : {2})",
}


class JavaScript(Target):
    name, suffix = "JavaScript", ".js"

    @classmethod
    def prints(cls, op: Op) -> bool:
        return _function_for(op) is not None

    def render(self, model: Described, path: Path) -> Rendered:
        printer = _Printer(model)
        program = model.program
        readers, steps, (decision,) = (
            [*map(printer.expression, ops)]
            for ops in (program.readers, program.steps, [program.decision])
        )
        firing = program.firing and printer.expression(program.firing)
        source = _templates().get_template("model.js.jinja")
        text = source.render(
            model=model,
            readers=readers,
            steps=steps,
            decision=decision,
            firing=firing,
            kinds=printer.kinds,
        )
        return Rendered({path: text.encode()}, program.n_bytes)

    def missing_runner(self) -> str | None:
        return None if shutil.which("node") else "Node.js"

    def run(self, model: Described, rendered: Rendered, inputs: Inputs) -> Outputs:
        rows = np.where(np.isnan(inputs.numbers), None, inputs.numbers).tolist()  # type: ignore[call-overload]
        if not model.array_shape:
            columns = [*model.program.number_columns, *model.program.string_columns]
            cells = zip(rows, inputs.strings.tolist(), strict=True)
            rows = [dict(zip(columns, a + b, strict=True)) for a, b in cells]
        if inputs.cells is not None:
            given = inputs.cells.astype(object).to_numpy()
            rows = [dict(zip(inputs.cells, map(_as_json, row), strict=True)) for row in given]
        predicted, probabilities = zip(*_output_of(_MAIN, rendered, rows), strict=True)
        return Outputs.of(model, np.array(predicted), np.array(probabilities, dtype=float))

    def detect(self, model: Described, rendered: Rendered, recordings: np.ndarray) -> np.ndarray:
        return np.array(_output_of(_DETECTING, rendered, recordings.swapaxes(1, 2).tolist()))


def _output_of(main: str, rendered: Rendered, given: Any) -> Any:
    """What a script that imports the export writes, as JSON, when it reads `given`."""
    with TemporaryDirectory() as folder:
        Path(folder, "model.mjs").write_bytes(*rendered.files.values())
        Path(folder, "main.mjs").write_text(main)
        done = subprocess.run(
            ["node", "main.mjs"],
            input=json.dumps(given),
            cwd=folder,
            check=True,
            capture_output=True,
            errors="replace",
        )
    return json.loads(done.stdout)


class _Printer:
    """`kinds` names the functions that its expressions call."""

    def __init__(self, model: Described) -> None:
        self.model = model
        self.kinds: dict[str, None] = {}

    def expression(self, value: Any) -> str:
        if isinstance(value, Record | sparse.csr_array):
            self.kinds[kind := str(_function_for(value))] = None
            fields = [f"{name}: {self.expression(item)}" for name, item in self._fields(value)]
            if isinstance(value, Elementwise | Feature):
                fields.append(f"formula: {_formula(value)}")
            return f"{kind}({{ {', '.join(fields)} }})"
        if isinstance(value, np.ndarray) and value.dtype == np.float32:
            digits = ",".join(_literal(float(text)) for text in value.ravel().astype(str))
            return f"new Float32Array([{digits}])"
        if isinstance(value, np.ndarray | tuple | list):
            items = value.ravel().tolist() if isinstance(value, np.ndarray) else value
            return f"[{','.join(map(self.expression, items))}]"
        return _literal(value)

    def _fields(self, op: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(op, sparse.csr_array):
            fields = {"starts": op.indptr, "columns": op.indices, "values": op.data}
        elif isinstance(op, Select):
            fields = {"positions": np.flatnonzero(op.mask)}
        elif isinstance(op, Elementwise):
            fields = {"positions": op.changed, **op.operands}
        elif isinstance(op, Feature):
            fields = {"start": op.start, "stop": op.stop, "step": op.step}
        else:
            derived = ("width", *op.derived)
            fields = op.__getstate__() | {name: getattr(op, name, None) for name in derived}
        if isinstance(op, Quantised):
            fields["data"] = b64encode(op.data.tobytes()).decode()
        elif isinstance(op, OneHot | Ordinal):
            fields["spellings"] = [
                self.model.spellings.get((op.column, value), ()) for value in op.values
            ]
        elif isinstance(op, Terms):
            vocabulary, alphabet = op.vocabulary, sorted({" ", *"".join(op.terms)})
            fields["characters"] = vocabulary.characters
            fields["letters"] = "".join(alphabet[letter - 1] for letter in vocabulary.letters)
        elif leaves := getattr(getattr(op, "leaves", None), "shape", None):
            fields["n_values"] = leaves[1]
        return ((name, value) for name, value in fields.items() if value is not None)


def _function_for(value: Any) -> str | None:
    macros = _templates().get_template("ops.js.jinja").module
    return next((k.__name__ for k in type(value).__mro__ if hasattr(macros, k.__name__)), None)


def _formula(op: Elementwise | Feature) -> str:
    """As a function of an entry `x` and its number `i`, or of a feature's channels ``x(c)``."""
    primitives = spelled(_literal, **_PRIMITIVES)
    if isinstance(op, Elementwise):
        body = op.traced(primitives, "x", "own.{}[i]".format)
        return f"(x, i, own) => {body}"

    def samples(
        lag: int = 0, channel: int | None = None, through: Any = None, dilation: int = 1
    ) -> Traced:
        x, time = f"x({op.channel if channel is None else channel})", f"t - {lag}" if lag else "t"
        if through is None:
            return Traced(f"{x}[{time}]", primitives)
        return Traced(f"over.filter({x}, {time}, {through.tolist()}, {dilation})", primitives)

    return f"(x, over) => {op.value(samples).code}"


def _literal(value: Any) -> str:
    """In ASCII, and harmless in a page's script element."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, int) and abs(value) > 2**53:
        value = str(value)  # a number would lose its last digits
    return json.dumps(value, default=str).replace("<", r"\u003c")


def _date_pattern(date_format: str) -> str:
    """A regular expression for a `strftime` format, with the groups that `timeOf` takes."""
    pattern = ""
    for letter, separator in spellings.date_fields(date_format):
        pattern += _DATE_GROUPS.get(letter, rf"(?<{letter}>\d\d?)")
        pattern += separator.replace(".", r"\.").replace(" ", r"\s+")
    return f"^{pattern}$"


def _as_json(cell: Any) -> Any:
    """A date is tagged, so that `_MAIN` can make a Date of it."""
    if pd.isna(cell):
        return None
    if isinstance(cell, date | np.datetime64):
        return {"date": pd.to_datetime(cell, utc=True).isoformat(timespec="milliseconds")}
    cell = cell.item() if isinstance(cell, np.generic) else cell
    is_exact = isinstance(cell, float) or (isinstance(cell, int) and abs(cell) <= 2**53)
    return cell if is_exact else str(cell)


@cache
def _templates() -> Environment:
    return environment(
        {"literal": _literal, "date_pattern": _date_pattern},
        missing_words=[*MISSING_MARKS, *MISSING_WORDS],
        whitespace="".join(rf"\u{ord(space):04x}" for space in spellings.WHITESPACE),
        hard_spaces="".join(rf"\u{ord(space):04x}" for space in spellings.HARD_SPACES),
        months=spellings.MONTHS,
        first_short_year=spellings.FIRST_SHORT_YEAR,
    )
