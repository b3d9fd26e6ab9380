"""A table's columns as the inputs of a search for compact models, and as a program's readers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import numpy as np

from paretolearn.compact.inputs import NUMBER, Inputs, by_column
from paretolearn.data.dataset import Schema
from paretolearn.data.encoding.codings import Coding
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.encoding.vocabulary import Repeats, is_middle
from paretolearn.data.kinds.numerals import numeric_markers
from paretolearn.data.kinds.spelling import MISSING_MARKS
from paretolearn.program.ops import Calendar, Numbers, OneHot, Ordinal, Reader, Terms
from paretolearn.program.tokens import VocabularySizes

_NUMERIC = ("number", "date")
_PENALTY_OF_A_LETTER = 0.03
# A word's beginning is as often right as a piece from its middle, and easier to read.
_PENALTY_OF_A_MIDDLE = 0.15


@dataclass(frozen=True, eq=False, kw_only=True)
class TableInputs(Inputs):
    """The features are the outputs of `codings`."""

    codings: list[Coding]
    schema: Schema

    @classmethod
    def of(cls, encoder: Encoder, schema: Schema, indexed: bool) -> Self:
        """With `indexed`, the cells hold an index for each column that has indicators."""
        features = np.arange(len(encoder.sources_))
        is_indexed = [c.kind == "one_hot" and indexed for c in encoder.codings_]
        places = features - np.searchsorted(encoder.sources_, encoder.sources_)
        categories = np.where(np.array(is_indexed)[encoder.sources_], places, NUMBER)
        columns = np.cumsum(categories <= 0) - 1
        return cls(columns, categories, encoder.n_terms_, codings=encoder.codings_, schema=schema)

    def readers(self, features: np.ndarray, fill: np.ndarray) -> tuple[Reader, ...]:
        sources = np.searchsorted(self._starts, features, side="right") - 1
        read, firsts = np.unique(sources, return_index=True)
        outputs = np.split(features - self._starts[sources], firsts[1:])
        codings = [self.codings[i].only(part) for i, part in zip(read, outputs, strict=True)]
        readers = tuple(readers_of(codings, fill.astype(np.float32), self.schema))
        of_column = {coding.column: part for coding, part in zip(codings, outputs, strict=True)}
        for reader in readers:
            if isinstance(reader, Terms):  # the same count, but quick enough for a search
                n_bytes = self._vocabularies[reader.column](of_column[reader.column])
                vars(reader)["vocabulary_bytes"] = n_bytes
        return readers

    def spelling_bytes(self) -> np.ndarray:
        def of(coding: Coding) -> list[int]:
            spelled = [len(value.encode()) + 1 for value in coding.values if coding.kind != "date"]
            return spelled if len(spelled) == coding.width else [sum(spelled)] * coding.width

        return np.array([n_bytes for coding in self.codings for n_bytes in of(coding)])

    def by_feature(self, values: Any, names: np.ndarray | None) -> np.ndarray:
        of_column = directions_by_column(values, self.schema)
        for coding in self.codings:
            if of_column[coding.column] and coding.kind in ("one_hot", "text"):
                raise ValueError(
                    f"`monotonic_cst` needs a column with an order, and {coding.column!r} holds "
                    "categories or text. Give it as numbers, or leave it free."
                )
        return np.repeat(
            [of_column[coding.column] for coding in self.codings], np.diff(self._starts)
        )

    def penalties(self) -> np.ndarray:
        terms = (term for coding in self.codings if coding.kind == "text" for term in coding.values)
        return np.r_[np.ones(len(self) - self.n_terms), [*map(_penalty_of, terms)]]

    def without_repeats(self, counts: np.ndarray) -> np.ndarray:
        return self._repeats.zeroed(counts)

    @cached_property
    def _repeats(self) -> Repeats:
        return Repeats(*(coding.values for coding in self.codings if coding.kind == "text"))

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(coding.width for coding in self.codings)])

    @cached_property
    def _vocabularies(self) -> dict[str, VocabularySizes]:
        return {c.column: VocabularySizes(c.values) for c in self.codings if c.kind == "text"}


def directions_by_column(monotonic_cst: Any, schema: Schema) -> dict[str, int]:
    columns = [column.name for column in schema.columns if column.kind != "target"]
    if monotonic_cst is None or isinstance(monotonic_cst, dict):
        monotonic_cst = {str(name): direction for name, direction in (monotonic_cst or {}).items()}
    return dict(zip(columns, by_column(monotonic_cst, columns), strict=True))


def _penalty_of(term: str) -> float:
    return 1 + _PENALTY_OF_A_LETTER * len(term) + _PENALTY_OF_A_MIDDLE * is_middle(term)


def readers_of(
    codings: Sequence[Coding], fill: np.ndarray, schema: Schema, per_length: bool = False
) -> Iterator[Reader]:
    """`fill` has an entry for each output. Neighbouring columns of numbers share a reader."""
    fills = np.split(fill, np.cumsum([coding.width for coding in codings])[:-1])
    pairs = (part for pair in zip(codings, fills, strict=True) for part in _days_apart(*pair))
    for are_numbers, run in groupby(
        pairs, lambda pair: not pair[0].values and pair[0].kind in _NUMERIC
    ):
        if are_numbers:
            numeric, parts = zip(*run, strict=True)
            dates = tuple(coding.column for coding in numeric if coding.kind == "date")
            columns = tuple(coding.column for coding in numeric)
            yield Numbers(columns, _shortest(np.concatenate(parts)), markers_of(schema), dates)
        else:
            yield from (_own_reader(coding, part, schema, per_length) for coding, part in run)


def _days_apart(coding: Coding, fill: np.ndarray) -> Iterator[tuple[Coding, np.ndarray]]:
    """A date's days are read as a number, and its other parts by a `Calendar`."""
    if coding.kind != "date" or not coding.has_days:
        yield coding, fill
        return
    yield replace(coding, values=()), fill[:1]
    if len(fill) > 1:
        yield replace(coding, values=coding.values[1:]), fill[1:]


def markers_of(schema: Schema) -> tuple[float, ...]:
    """The numbers that stand for a missing value."""
    return tuple(n for n in numeric_markers(schema.missing).tolist() if not np.isnan(n))


def _own_reader(coding: Coding, fill: np.ndarray, schema: Schema, per_length: bool) -> Reader:
    if coding.kind == "date":
        return Calendar(coding.column, coding.values, _shortest(fill))  # type: ignore[arg-type]
    if coding.kind == "text":
        return Terms(coding.column, coding.values, per_length, tuple(schema.missing))
    known = schema.by_name[coding.column].categories
    missing = tuple(
        word for word in (*MISSING_MARKS, *schema.missing) if not word or word not in known
    )
    if coding.kind == "one_hot":
        return OneHot(coding.column, coding.values, _shortest(fill), missing)
    numbers, values = zip(*sorted(zip(coding.numbers, coding.values, strict=True)), strict=True)
    are_positions = numbers == tuple(range(len(numbers)))
    reader = Ordinal(
        coding.column, values, None if are_positions else np.array(numbers, fill.dtype), fill.item()
    )
    return (
        reader if coding.unseen is None else replace(reader, unseen=coding.unseen, missing=missing)
    )


def _shortest(fill: np.ndarray) -> np.ndarray | float:
    return np.nan if np.isnan(fill).all() else fill if fill.any() else 0.0
