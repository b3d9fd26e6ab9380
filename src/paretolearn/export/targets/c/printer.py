"""Print a `Program` as C99. What each step looks like is in templates/steps.c.jinja."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from scipy import sparse

from paretolearn import __version__
from paretolearn.export.described import Described
from paretolearn.export.targets.target import SIGNATURE
from paretolearn.program import tokens
from paretolearn.program.quantised import Quantised, narrowed
from paretolearn.program.readers import Numbers, Terms
from paretolearn.program.steps import (
    Affine,
)

_LANES = 4
_WORD_BITS = 32
# Return addresses, saved registers and scalars, with room for a build that is not optimised.
_FRAME_BYTES = 512
_TEXT_FRAME_BYTES = 768


@dataclass(frozen=True)
class Sources:
    """`name` starts each public name. `array_bytes` leaves out the names of the classes."""

    stem: str
    name: str
    header: str
    source: str
    array_bytes: int
    stack_bytes: int


class _Function(NamedTuple):
    kind: str
    parameters: str
    arguments: str
    body: str


def print_c(model: Described, stem: str) -> Sources:
    """The files `stem`.h and `stem`.c."""
    if re.search(r"""["'\\\x00-\x1f]|\?\?""", stem):
        raise ValueError(f"C cannot include a header called {stem + '.h'!r}. Use a plainer name.")
    name, program = prefix_of(stem), model.program
    printer = _Printer(model)
    functions = printer.functions()
    reads_text = any(isinstance(reader, Terms) for reader in program.readers)
    n_reals = sum(printer.buffers.values()) + printer.width
    stack_bytes = n_reals * np.dtype(program.dtype).itemsize + _FRAME_BYTES
    stack_bytes += _TEXT_FRAME_BYTES * reads_text
    parts = {"name": name, "stem": stem, "functions": functions, "stack_bytes": stack_bytes}
    header, source = (
        templates().get_template(f"model.{suffix}.jinja").render(parts | printer.context)
        for suffix in "hc"
    )
    return Sources(stem, name, header, source, printer.array_bytes, stack_bytes)


def prefix_of(stem: str) -> str:
    """What each public name starts with."""
    return re.sub(r"^(?![A-Za-z])", "model_", _identifier(stem))


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("paretolearn.export.targets"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(
        tokens=tokens,
        signature=f"/* {SIGNATURE} {__version__}",
        lanes=_LANES,
        in_lanes=_in_lanes,
        packed=Quantised.of_levels,
        identifiers=_identifiers,
    )
    environment.filters.update(literal=_literal, kind=lambda part: type(part).__name__)
    environment.tests.update(
        sparse=sparse.issparse, array=lambda value: isinstance(value, np.ndarray)
    )
    return environment


class _Printer:
    """Collects the arrays, buffers and shared routines that the steps' templates ask for."""

    def __init__(self, model: Described) -> None:
        self.model, self.program = model, (program := model.program)
        self.arrays: dict[tuple[str, str], str] = {}
        self.array_bytes = 0
        self.routines: set[str] = set()
        self.buffers: dict[str, int] = {}
        self.vector, self.width = "row", model.first_width
        self.context = {
            "c": self,
            "model": model,
            "program": program,
            "f": "f" * (program.dtype == "float32"),
        }
        self._macros = templates().get_template("steps.c.jinja").make_module(self.context)

    def functions(self) -> list[_Function]:
        """One for each reader and step. Called in turn, they leave the scores in `vector`."""
        return [*self._readers(), *self._steps()]

    def _readers(self) -> Iterator[_Function]:
        n_numbers = n_strings = start = 0
        for reader in () if self.program.takes_array else self.program.readers:
            self.vector = self._buffer("a", self.width)
            if isinstance(reader, Numbers):
                parameter, argument = "const float *numbers", f"numbers + {n_numbers}"
                n_numbers += reader.width
            else:
                parameter, argument = "const char *cell", f"strings[{n_strings}]"
                n_strings += 1
            yield self._function(reader, f"{parameter}, real *y", f"{argument}, a + {start}")
            start += reader.width

    def _steps(self) -> Iterator[_Function]:
        for step in self.model.steps:
            source, n_inputs = self.vector, self.width
            self.width = getattr(step, "width", n_inputs)
            if hasattr(step, "width") or source == "row":
                spare = _LANES - 1 if isinstance(step, Affine) else 0
                self.vector = self._buffer("b" if source == "a" else "a", self.width + spare)
            parameters = f"const {'float' if source == 'row' else 'real'} *x, real *y"
            yield self._function(step, parameters, f"{source}, {self.vector}", n_inputs)

    def _function(self, part: Any, parameters: str, arguments: str, *more: Any) -> _Function:
        kind = type(part).__name__
        body = getattr(self._macros, kind)(part, *more)
        return _Function(kind.lower(), parameters, arguments, body)

    def _buffer(self, name: str, width: int) -> str:
        self.buffers[name] = max(self.buffers.get(name, 0), width)
        return name

    def call(self, routine: str) -> str:
        self.routines.add(routine)
        return routine

    def number(self, value: float) -> str:
        return _numbers(np.array([value], dtype=self.program.dtype))[0]

    def reals(self, hint: str, values: Any) -> str:
        return self.array(hint, np.asarray(values, dtype=self.program.dtype))

    def floats(self, hint: str, values: Any) -> str:
        return self.array(hint, np.asarray(values, dtype=np.float32))

    def indices(self, hint: str, values: Any) -> str:
        return self.array(hint, narrowed(values))

    def characters(self, text: str) -> str:
        return self.indices("characters", [*map(ord, text)])

    def array(self, hint: str, values: np.ndarray) -> str:
        """The name of a constant array."""
        kind = {"float32": "float", "float64": "double"}.get(values.dtype.name)
        items = ", ".join(_numbers(values.ravel()))
        lines = "\n    ".join(line.strip() for line in re.findall(r".{1,95}(?: |$)", items))
        return self._define(
            kind or f"{values.dtype}_t", hint, f"{{\n    {lines}\n}}", values.nbytes
        )

    def words(self, hint: str, words: Sequence[str]) -> str:
        """The name of a string in which `words` follow each other, each ended by a NUL."""
        literals = ' "\\0"\n'.join(map(_literal, words))
        n_bytes = sum(len(word.encode()) + 1 for word in words)
        return self._define("char", hint, "\n" + textwrap.indent(literals, "    "), n_bytes)

    def entry(self, hint: str, values: Quantised | np.ndarray, index: str) -> str:
        """An expression for one of `values`, in row-major order."""
        if not isinstance(values, Quantised):
            return f"{self.reals(hint, values)}[{index}]"
        middle, step = self.number((2**values.bits - 1) / 2), self.number(values.scale)
        return f"((real){self.code(hint, values, index)} - {middle}) * {step}"

    def code(self, hint: str, values: Quantised, index: str) -> str:
        return f"code({self.codes(hint, values)}, {values.bits}, {index})"

    def codes(self, hint: str, values: Quantised) -> str:
        """The name of an array for the routine `code`."""
        self.call("code")
        return self.array(hint, np.pad(values.data, (0, 2)))

    def _define(self, kind: str, hint: str, initialiser: str, n_bytes: int) -> str:
        if (kind, initialiser) not in self.arrays:
            self.arrays[kind, initialiser] = f"{hint}{len(self.arrays)}"
            self.array_bytes += n_bytes
        return self.arrays[kind, initialiser]


def _in_lanes(weights: Quantised) -> tuple[int, np.ndarray, Quantised]:
    """How many of the first rows are laid out for SIMD, their words, and the other rows.

    Each column is packed into words of its own, and neighbouring columns' words are neighbours. So
    a row's weights all take the same shift. The last few rows stay out if padding would cost much.
    """
    codes, bits = weights.levels, weights.bits
    n_rows, n_columns = codes.shape
    used = np.arange(n_rows + 1) * bits
    padding = -used % _WORD_BITS
    head = int(np.flatnonzero((padding <= 0.03 * used) | (padding * n_columns <= 256))[-1])
    digits = np.zeros((n_columns, used[head] + padding[head]), dtype=np.uint8)
    digits[:, : used[head]] = (codes[:head].T[..., None] >> np.arange(bits) & 1).reshape(
        n_columns, -1
    )
    words = np.packbits(digits, axis=1, bitorder="little").view("<u4").T
    spare = np.zeros(_LANES - 1, dtype=np.uint32)
    return head, np.append(words, spare), Quantised.of_levels(codes[head:], bits, weights.scale)


def _numbers(values: np.ndarray) -> list[str]:
    """The shortest literals that give exactly these values."""
    if values.dtype.kind != "f":
        return [*map(str, values.tolist())]
    suffix = "f" if values.dtype == np.float32 else ""
    special = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}
    return [special.get(text) or text + suffix for text in values.astype(str).tolist()]


def _literal(value: Any) -> str:
    """A string literal of UTF-8 in plain ASCII, which is harmless in a comment too."""
    text = str(value)
    if "\0" in text:
        raise ValueError(f"A string in C cannot hold the NUL in {text!r}. Remove it, or use ONNX.")
    # Two question marks may start a trigraph, and a star beside a slash a comment.
    unsafe = rb"[^ -~]|(?<=\?)\?|(?<=/)\*|\*(?=/)"
    quoted = re.sub(rb'["\\]', rb"\\\g<0>", text.encode())
    return '"' + re.sub(unsafe, lambda match: b"\\%03o" % match[0][0], quoted).decode() + '"'


def _identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")


def _identifiers(names: Iterable[str]) -> list[str]:
    """Distinct endings for C names. One that is taken gains its position."""
    taken: dict[str, None] = {}
    for position, name in enumerate(names):
        ending = _identifier(name) or str(position)
        while ending in taken:
            ending += f"_{position}"
        taken[ending] = None
    return [*taken]
