"""What a language must offer to be a target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from scipy import sparse

from paretolearn import __version__
from paretolearn.data.table import listed
from paretolearn.program import ops, tokens
from paretolearn.program.program import Program
from paretolearn.targets.described import Described

SIGNATURE = "Exported by paretolearn"

PLAIN_OPS = (
    *(ops.Row, ops.Numbers, ops.Calendar, ops.OneHot, ops.Ordinal),
    *(ops.Select, ops.Elementwise, ops.Scale, ops.Affine, ops.Losses),
    *(ops.Conditions, ops.Rules, ops.Trees, ops.Classes, ops.TwoClasses, ops.Labels, ops.Value),
    *(ops.Mixture, ops.Alarm, ops.Scorecard),
)
"""Those that every target prints: all but text, windows and RBF kernels."""


class Inputs(NamedTuple):
    """Rows as a caller has them. A target rounds them as its own interface does.

    Attributes
    ----------
    numbers : ndarray of float64
        The array itself, or a table's `number_columns`, with dates as days since 1970.
    strings : ndarray of object, of shape (n_rows, n_string_columns)
        With "" where a value is missing.
    cells : DataFrame or None
        A table's columns exactly as the caller gave them, for the targets that take any type.
    """

    numbers: np.ndarray
    strings: np.ndarray
    cells: pd.DataFrame | None = None


class Outputs(NamedTuple):
    """The answers of an export: as `Program.predict` gives them, and any probabilities.

    A detector has its anomaly scores in their place.
    """

    predicted: np.ndarray
    probabilities: np.ndarray | None

    @classmethod
    def of(cls, model: Described, answers: np.ndarray, probabilities: Any) -> Self:
        """From the numbers that an export gave."""
        decision = model.program.decision
        has_more = decision.has_probabilities or decision.has_score
        return cls(decision.from_answers(answers), probabilities if has_more else None)


@dataclass(frozen=True)
class Rendered:
    """The files of an export, of which the first has the path that was asked for.

    `array_bytes` leaves out the names of the classes. `notes` say what a caller must know.
    """

    files: dict[Path, bytes]
    array_bytes: int
    stack_bytes: int | None = None
    notes: tuple[str, ...] = ()


class Target(ABC):
    """A language. An instance is made with those of its `options` that the user gave.

    Attributes
    ----------
    name : str
    suffix : str
    for_devices : bool
        Whether it prints the integer programs of devices, in place of the others.
    options : tuple of str
        The arguments of `export_model` that it takes.
    """

    name: str
    suffix: str
    for_devices = False
    options: tuple[str, ...] = ()

    @classmethod
    @abstractmethod
    def prints(cls, op: ops.Op) -> bool:
        """Whether it has code for this op. A model with any other is refused by the op's name."""

    @abstractmethod
    def render(self, model: Described, path: Path) -> Rendered:
        """Raises ValueError, with the cause and no advice, for what the language cannot hold."""

    @abstractmethod
    def missing_runner(self) -> str | None:
        """What `run` needs and this machine lacks, such as "a C compiler"."""

    @abstractmethod
    def run(self, model: Described, rendered: Rendered, inputs: Inputs) -> Outputs:
        """Run the very files, as a caller would."""

    def detect(self, model: Described, rendered: Rendered, recordings: np.ndarray) -> Any:
        """What the files' stream gives for each sample of (recordings x channels x samples): a
        class or -1. It is reset before each recording. None if the language has no streams."""
        return None

    def measure(self, model: Described, rendered: Rendered, inputs: Inputs) -> list[str]:
        """Notes on what the files take where they will run."""
        return []


def notes_on_plain_inputs(program: Program, dtype: str) -> tuple[str, ...]:
    """How to pass dates, categories and text to a target that takes only numbers and strings."""
    notes = []
    if program.dates:
        notes.append(f"Pass the dates of {listed(program.dates)} as days since 1970-01-01, in UTC.")
    calendars = [reader for reader in program.readers if isinstance(reader, ops.Calendar)]
    if dtype == "float32" and (timed := [r.column for r in calendars if "hour" in r.parts]):
        notes.append(
            f"In float32, a time of {listed(timed)} up to 3 minutes before the hour may be read as "
            "that hour. With `dtype='float64'` none is."
        )
    if named := [
        reader for reader in program.readers if isinstance(reader, ops.OneHot | ops.Ordinal)
    ]:
        notes.append(
            "Pass a category as the model knows it, though outer spaces and the case of A to Z do "
            f"not matter: {named[0].column!r} knows {listed(named[0].values)}."
        )
    if any(isinstance(reader, ops.Terms) for reader in program.readers):
        notes.append(
            "This export does not join a letter and a combining mark, such as e and U+0301, as the "
            "model does. Pass text in Unicode's usual form, NFC, and every character is read alike."
        )
    return tuple(notes)


def checked_dtype(dtype: Any) -> str:
    name = getattr(dtype, "__name__", str(dtype))
    if name not in ("float32", "float64"):
        raise ValueError(f"`dtype` must be 'float32' or 'float64'; got {dtype!r}.")
    return name


def positions_among(names: Any, answers: Any) -> np.ndarray:
    """The position of each answer among `names`, or `UNSURE` if it is not one of them."""
    position_of = {name: position for position, name in enumerate(names)}
    return np.array([position_of.get(answer, ops.UNSURE) for answer in answers], dtype=int)


def environment(filters: dict[str, Any], **names: Any) -> Environment:
    """For our templates and the ops', with a language's own `filters` and global `names`."""
    found = Environment(
        loader=ChoiceLoader(
            [PackageLoader(__package__), PackageLoader("paretolearn.program", "ops")]
        ),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    found.globals.update(names, tokens=tokens, signature=f"/* {SIGNATURE} {__version__}")
    found.filters.update(filters)
    found.tests.update(sparse=sparse.issparse, array=lambda value: isinstance(value, np.ndarray))
    return found
