"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from paretolearn.data.kinds.numerals import EXACT_INTEGERS
from paretolearn.data.readers.columnar import Columnar, arrow_table
from paretolearn.data.readers.opening import SMALLER_FILE, library_errors
from paretolearn.data.readers.source import ReadOptions, Source, made_distinct
from paretolearn.data.selection import named_target
from paretolearn.data.table import Column, Kind, listed
from paretolearn.runtime.memory import require_memory

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_SEPARATORS = ";|,\N{INFORMATION SEPARATOR ONE}"


class _Part(NamedTuple):
    """A column of the file, or one element of a column of vectors."""

    name: str
    kind: Kind
    values: pa.Array
    tag_separator: str | None = None


def read_parquet(path: Path, options: ReadOptions) -> Source:
    """Read a column of vectors as one for each element, and any other list as tags."""
    with library_errors("Parquet file"), pq.ParquetFile(path) as file:
        groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
        n_values = sum(g.column(i).num_values for g in groups for i in range(g.num_columns))
        n_bytes = 24.0 * n_values + 2.0 * sum(group.total_byte_size for group in groups)
        require_memory(n_bytes, f"Reading the {n_values:,} values in {path.name}", SMALLER_FILE)
        table = file.read()
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    notices: list[str] = []
    names = made_distinct(table.column_names, notices)
    read = {
        name: list(_parts(name, values.combine_chunks()))
        for name, values in zip(names, table.columns, strict=True)
        if not name.startswith("__index_level_")
    }
    for name, values in zip(names, table.columns, strict=True):
        if name in read and read[name][0].kind == "ignored":
            notices.append(f"Column {name!r} holds {values.type}, and is left out.")
    # An index is no feature and not the last column, but it can be named, as for `groups`.
    parts = [
        p._replace(kind="ignored") for name in names if name in index for p in read.pop(name, [])
    ]
    if parts:
        notices.append(f"The index {listed([part.name for part in parts])} is left out.")
    parts += [part for found in read.values() for part in found]
    return Columnar(
        X=arrow_table([part.values for part in parts]),
        columns=[Column(part.name, part.kind, _categories(part)) for part in parts],
        notices=notices,
        targets=_vector_of_labels(read),
        tag_separators={
            p: part.tag_separator for p, part in enumerate(parts) if part.tag_separator
        },
    )


def _parts(name: str, values: pa.Array) -> Iterator[_Part]:
    kind, types = values.type, pa.types
    if _is_numeric(kind):
        numbers = values.cast(pa.float64(), safe=False)
        if types.is_floating(kind) or (pc.max(pc.abs(numbers)).as_py() or 0) < EXACT_INTEGERS:
            yield _Part(name, "number", numbers)
            return
    if types.is_timestamp(kind) or types.is_date(kind):
        yield _Part(name, "date", values.cast(pa.timestamp("ms"), safe=False))
    elif types.is_dictionary(kind) and len(values.dictionary):
        categorical = values.to_pandas().cat.rename_categories(str)
        yield _Part(name, "category", pa.array(categorical))
    elif isinstance(kind, _LISTS) and (matrix := _as_matrix(values)) is not None:
        for place, numbers in enumerate(matrix.T):
            yield _Part(f"{name}[{place}]", "number", pa.array(numbers))
    else:
        try:
            yield _tags(name, values) if isinstance(kind, _LISTS) else _text(name, values)
        except pa.ArrowException:  # nested or binary
            yield _Part(name, "ignored", pa.nulls(len(values), pa.float64()))


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _as_matrix(lists: pa.Array) -> np.ndarray | None:
    """The lists as rows, if a number's place in them has a meaning, as it has not for a tag."""
    kind, lengths = lists.type.value_type, pc.list_value_length(lists).drop_null().unique()
    if not (_is_numeric(kind) or pa.types.is_boolean(kind)) or len(lengths) != 1:
        return None
    if (length := lengths[0].as_py()) == 0:
        return None
    rows = lists.flatten().cast(pa.float64(), safe=False).to_numpy(False).reshape(-1, length)
    if pa.types.is_integer(kind) and not isinstance(lists.type, pa.FixedSizeListType):
        has_repeats = (np.diff(np.sort(rows), axis=1) == 0).any()
        if length == 1 or not (has_repeats or np.isin(rows, (0, 1)).all()):
            return None
    matrix = np.full((len(lists), length), np.nan)
    matrix[lists.is_valid().to_numpy(False)] = rows
    return matrix


def _text(name: str, values: pa.Array) -> _Part:
    return _Part(name, "text", values.cast(pa.large_string()).fill_null(""))


def _tags(name: str, lists: pa.Array) -> _Part:
    lists = lists.cast(pa.list_(pa.string()))
    text = "".join(lists.flatten().drop_null().unique().to_pylist())
    separator = next((mark for mark in _SEPARATORS if mark not in text), _SEPARATORS[-1])
    joined = pc.binary_join(lists, separator).fill_null("?")
    return _text(name, joined)._replace(tag_separator=separator)


def _categories(part: _Part) -> tuple[str, ...]:
    return tuple(part.values.dictionary.to_pylist()) if part.kind == "category" else ()


def _vector_of_labels(read: dict[str, list[_Part]]) -> list[str]:
    """The elements of the column that is the target by default, if it has several."""
    named = named_target(list(read))
    parts = list(read.values())[-1 if named is None else named] if read else []
    return [part.name for part in parts] if len(parts) > 1 else []
