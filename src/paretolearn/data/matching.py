"""Read further files in the way that a training file was read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from scipy import sparse

from paretolearn.data.dataset import Dataset, Schema
from paretolearn.data.kinds.known import features_like
from paretolearn.data.kinds.spelling import respell
from paretolearn.data.loading import (
    as_list,
    blaming,
    read_group_names,
    read_times,
    rows_with_target,
)
from paretolearn.data.readers import read_source
from paretolearn.data.readers.source import ReadOptions, Source
from paretolearn.data.table import Column, Table, as_numbers, counted
from paretolearn.data.targets import read_target_like, target_like


def load_features(
    path: str | Path,
    schema: Schema,
    columns: Sequence[str] | None = None,
    *,
    order_by: str | None = None,
    **options: Any,
) -> Table:
    """Read rows to predict: all of them, in order, whether or not the file has a target.

    Parameters
    ----------
    path : str or Path
        A file of any format, not necessarily the training file's.
    schema : Schema
        The training file's, whose kinds of column are applied rather than guessed anew.
    columns : sequence of str, default=None
        The columns needed, by default all numbers, categories and dates. Free text is read if it
        is named here. Other columns are not interpreted.
    order_by : str, default=None
        The column that ordered the training rows. It gives `times`, if this file has it too.
    **options
        `load_dataset`'s ``missing``, ``encoding``, ``separator``, ``decimal``, ``header`` and
        ``sheet``.

    Returns
    -------
    Table
        With `columns` in that order, ready for `Encoder.transform`.
    """
    return load_source(Path(path), schema, columns, order_by=order_by, **options)[0]


def load_source(
    path: Path, schema: Schema, columns: Any, *, order_by: str | None = None, **options: Any
) -> tuple[Table, Source]:
    """What `load_features` gives, and all the columns of the file, uninterpreted."""
    reading = options_like(schema, options)
    with blaming(path):
        source = read_like(path, schema, reading)
        return _rows_like(source, schema, columns, reading, order_by), source


def load_test_dataset(
    path: str | Path,
    schema: Schema,
    columns: Sequence[str] | None = None,
    *,
    order_by: str | None = None,
    **options: Any,
) -> Dataset:
    """Read held-out rows with the training file's features, and its classes or labels.

    Labels come in the training file's order. A tag that only this file has is ignored, and a
    class that only this file has is kept, each with a notice. Parameters are as in `load_features`.
    """
    reading = options_like(schema, options)
    with blaming(path):
        source = read_like(Path(path), schema, reading)
        target = read_target_like(source, target_like(source, schema), reading, schema)
        table = _rows_like(rows_with_target(source, target), schema, columns, reading, order_by)
    return Dataset(
        **{f.name: getattr(table, f.name) for f in fields(table)}, y=target.y, schema=schema
    )


def _rows_like(
    source: Source, schema: Schema, columns: Any, options: ReadOptions, order_by: str | None
) -> Table:
    """The features, with the rows' groups and times if the file has those columns."""
    table, present = features_like(source, schema, columns, options), source.feature_names
    for column in schema.columns:
        if column.kind == "groups" and column.name in present:
            names = read_group_names(source, present.index(column.name), options.missing)
            table = replace(table, group_names=names)
    if order_by in table.feature_names and schema.by_name[order_by].kind in ("number", "date"):
        return replace(table, times=as_numbers(table.series(table.feature_names.index(order_by))))
    return (
        replace(table, times=read_times(source, options, order_by))
        if order_by in present
        else table
    )


def options_like(schema: Schema, options: dict[str, Any]) -> ReadOptions:
    given = ReadOptions(**options)
    return replace(
        given,
        missing=[*schema.missing, *as_list(given.missing)],
        expected_names=frozenset(column.name for column in schema.columns),
        expects_header=schema.has_names,
        counts_ticks=schema.counts_ticks,
    )


def read_like(path: Path, schema: Schema, options: ReadOptions) -> Source:
    """The file's columns under the training file's names."""
    return named_like(read_source(path, options), schema)


def named_like(source: Source, schema: Schema) -> Source:
    if source.omits_zero_columns:
        return _with_zero_columns(source, schema)
    if source.has_names:
        given = source.feature_names
        counts = Counter(names := respell(given, list(schema.by_name)))
        pairs = zip(given, names, strict=True)
        return renamed(source, [name if counts[name] == 1 else own for own, name in pairs])
    layouts = (
        schema.columns,
        [column for column in schema.columns if column.kind != "target"],
        [column for column in schema.columns if column.is_usable],
    )
    layout = next((found for found in layouts if len(found) == len(source.columns)), None)
    if layout is None:
        raise ValueError(
            f"it has {counted(len(source.columns), 'column')} without names, and the training file "
            f"had {len(layouts[0])}, or {len(layouts[1])} without the target. Give it the same "
            "columns or a first row that names them, or name the right `separator`."
        )
    if schema.has_names:
        source.notices.append("The columns have no names, so they are matched by position.")
    return renamed(source, [column.name for column in layout])


def renamed(source: Source, names: list[str]) -> Source:
    pairs = zip(source.columns, names, strict=True)
    return replace(source, columns=[c if c.name == n else replace(c, name=n) for c, n in pairs])


def _with_zero_columns(source: Source, schema: Schema) -> Source:
    """Add the features that a LIBSVM file never mentions."""
    present = set(source.feature_names)
    if present.isdisjoint(c.name for c in schema.columns if c.is_usable) and len(present) > 1:
        return source  # it is not the same data, and will be told which columns it lacks
    absent = [
        Column(c.name, "number") for c in schema.columns if c.is_usable and c.name not in present
    ]
    zeros = sparse.csr_array((source.X.shape[0], len(absent)))
    X = sparse.hstack([source.X, zeros], format="csr")
    return replace(source, X=X, columns=[*source.columns, *absent])
