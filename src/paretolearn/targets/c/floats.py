"""Print a program as C in floats: a function for each op, whose body is the op's own macro."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from paretolearn.program.ops import Op
from paretolearn.program.quantised import Quantised, narrowed
from paretolearn.program.tracing import spelled
from paretolearn.targets.c.source import Source, Sources, context_of
from paretolearn.targets.c.syntax import listed, literal, numbers
from paretolearn.targets.described import Described

# Return addresses, saved registers and scalars, with room for a build that is not optimised.
_FRAME_BYTES = 512
C_TYPES = {"float32": "float", "float64": "double"}


class _Function(NamedTuple):
    kind: str
    parameters: str
    arguments: str
    body: str


def print_c(model: Described, stem: str, dtype: str = "float32") -> Sources:
    """The files `stem`.h and `stem`.c, whose functions take numbers of `dtype`."""
    c = _Floats(model, stem, dtype)
    functions = [*c.readers(), *c.steps()]
    n_scores = prod(c.shape)
    decision = model.program.decision
    bodies = [
        c.of(decision, name, n_scores)
        for name in ["{}", *["{}_proba"] * decision.has_probabilities]
    ]
    n_reals, needs = sum(c.buffers.values()) + n_scores, c.needed
    c.bytes_on_avr += needs["tables"]
    stack_bytes = n_reals * c.real.itemsize + needs["stack"] + needs["frame"] + _FRAME_BYTES
    files = c.files(
        "floats",
        stem,
        functions=functions,
        bodies=bodies,
        n_scores=n_scores,
        stack_bytes=stack_bytes,
        ram_on_avr=4 * n_reals + needs["stack"],
    )
    return Sources(*files, c.array_bytes + needs["tables"], stack_bytes)


def has_c(op: Op) -> bool:
    return Source("").macro(op) is not None


class _Floats(Source):
    """Also collects the arrays and the buffers. A reader's macro is given the reader, and a step's
    the step and the length of `x`. Both write to `y`."""

    def __init__(self, model: Described, stem: str, dtype: str) -> None:
        self.model, self.real = model, np.result_type(model.program.dtype, dtype)
        self.number_type, f = C_TYPES[dtype], "f" * (self.real == np.float32)
        super().__init__(
            **context_of(model, stem, self.number_type), number_type=self.number_type, f=f
        )
        self.arrays: dict[tuple[str, str], str] = {}
        self.array_bytes = self.bytes_on_avr = 0
        self.loaded_types: set[str] = set()
        self.needed: Counter[str] = Counter()
        self.buffers: Counter[str] = Counter()
        self.vector, self.shape = "row", (model.first_width,)
        self.primitives = spelled(
            self.number,
            **{name: f"{name}{f}({{0}})" for name in ("exp", "log", "tanh")},
            power=f"pow{f}({{0}}, {{1}})",
            maximum="({0} < {1} ? {1} : {0})",
            clip="({0} < {1} ? {1} : {0} > {2} ? {2} : {0})",
            where="({0} ? {1} : {2})",
        )

    def readers(self) -> Iterator[_Function]:
        """They fill the first buffer. A plain array is the first vector already."""
        program, start = self.model.program, 0
        for reader in () if program.takes_array else program.readers:
            self.vector, self.buffers["a"] = "a", program.width
            source = "row" if reader.shape else "numbers"
            parameter = f"const {self.number_type} *{source}"
            for column in reader.string_columns:
                parameter = "const char *cell"
                source = f"strings[{program.string_columns.index(column)}]"
            yield self._function(reader, f"{parameter}, real *y", f"{source}, a + {start}")
            start += reader.width

    def steps(self) -> Iterator[_Function]:
        """Called in turn, they leave the scores in `vector`."""
        for step in self.model.steps:
            source, n_inputs = self.vector, prod(self.shape)
            self.shape = step.output_shape(self.shape)  # type: ignore[assignment]
            if not step.in_place or source == "row":
                self.vector = "b" if source == "a" else "a"
                length = prod(self.shape) + step.n_spare
                self.buffers[self.vector] = max(self.buffers[self.vector], length)
            parameters = f"const {self.number_type if source == 'row' else 'real'} *x, real *y"
            yield self._function(step, parameters, f"{source}, {self.vector}", n_inputs)

    def _function(self, op: Op, parameters: str, arguments: str, *more: Any) -> _Function:
        return _Function(type(op).__name__.lower(), parameters, arguments, self.of(op, "{}", *more))

    def needs(self, **amounts: int) -> str:
        """Note that an op tests for `nan`, or the bytes of its own `tables`, `stack` or `frame`."""
        self.needed |= Counter(amounts)
        return ""

    def number(self, value: float) -> str:
        return numbers(np.array([value], dtype=self.real))[0]

    def entry(self, hint: str, values: Quantised | np.ndarray | float, index: str) -> str:
        """An expression for one of `values`, in row-major order. A number stands for them all."""
        if isinstance(values, Quantised):
            middle, scale = self.number((2**values.bits - 1) / 2), self.number(values.scale)
            return f"((real){self.level(hint, values, index)} - {middle}) * {scale}"
        if np.ndim(values) == 0:
            return self.number(float(values))
        array = np.asarray(values)
        if array.dtype.kind != "f":
            array = narrowed(array)
        elif array.itemsize != np.float32().itemsize:
            array = array.astype(self.real)
        kind = C_TYPES.get(array.dtype.name, f"{array.dtype}_t")
        return f"{self.load(kind)}({self.array(hint, array)}[{index}])"

    def load(self, kind: str) -> str:
        """The macro that reads an array's entry of the C type `kind`."""
        self.loaded_types.add(kind)
        return f"LOAD_{kind.removesuffix('_t').upper()}"

    def level(self, hint: str, values: Quantised, index: str) -> str:
        return f"level({self.levels(hint, values)}, {values.bits}, {index})"

    def levels(self, hint: str, values: Quantised) -> str:
        """The name of an array for the routine `level`."""
        self.load("uint8_t")
        self.needs(bits=values.bits)
        return self.array(hint, values.data)

    def array(self, hint: str, values: np.ndarray) -> str:
        """The name of a constant array, which only the macros of `load` can read on AVR."""
        kind = C_TYPES.get(values.dtype.name, f"{values.dtype}_t")
        return self._define(kind, hint, listed(numbers(values.ravel())), values.nbytes)

    def words(self, hint: str, words: Sequence[str]) -> str:
        """The name of a string in which `words` follow each other, each ended by a NUL."""
        literals = ' "\\0"\n'.join(map(literal, words))
        n_bytes = sum(len(word.encode()) + 1 for word in words)
        return self._define("char", hint, "\n" + textwrap.indent(literals, "    "), n_bytes)

    def _define(self, kind: str, hint: str, initialiser: str, n_bytes: int) -> str:
        if (kind, initialiser) not in self.arrays:
            self.arrays[kind, initialiser] = f"{hint}{len(self.arrays)}"
            self.array_bytes += n_bytes
            self.bytes_on_avr += n_bytes // 2 if kind == "double" else n_bytes
        return self.arrays[kind, initialiser]
