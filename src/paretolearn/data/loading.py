"""From a user's file to features and a target."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from paretolearn.data.dataset import Dataset
from paretolearn.data.features import find_features
from paretolearn.data.kinds.cells import Cells
from paretolearn.data.kinds.inference import KindFinder
from paretolearn.data.kinds.spelling import canonical
from paretolearn.data.readers import read_source
from paretolearn.data.readers.source import ReadOptions, Source
from paretolearn.data.selection import Selection, select_columns
from paretolearn.data.table import Column, as_numbers, counted
from paretolearn.data.targets import Target, find_target, read_target
from paretolearn.tasks import check_task


def load_dataset(
    path: str | Path,
    target: Selection | None = None,
    *,
    task: str | None = None,
    normal: str | Sequence[str] = (),
    categorical: Selection = (),
    ignore: Selection = (),
    text: Selection | bool = (),
    groups: str | int | None = None,
    order_by: str | int | None = None,
    missing: str | Sequence[str] = (),
    encoding: str = "utf-8-sig",
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
    labels_xml: str | Path | None = None,
) -> Dataset:
    """Read features and a target from a file.

    The formats are CSV and other delimited text, Excel, OpenDocument, Parquet, ARFF, KEEL, LIBSVM
    and MATLAB. Text may be compressed as ``.gz``, ``.bz2`` or ``.xz``. Each column is read as
    numbers, categories, dates or free text. Identifiers and empty columns are left out, and so
    are rows with no target. Nothing is encoded, filled in or scaled: ``X`` suits `TableClassifier`
    as it is, and any other estimator if it holds only numbers.

    Parameters
    ----------
    path : str or Path
        The file to read.
    target : str, int or list of them, default=None
        One column of classes, numbers or separated tags, or several of labels. Give names,
        patterns such as ``"tag_*"``, positions counted from 1 or back from -1, or a range such as
        ``"3-8"``. By default it is what the file declares, else a column called class, target,
        label, labels or tags, else the last column.
    task : {"classification", "regression", "anomaly"}, default=None
        What the target is for. By default amounts are numbers to predict, and a few whole grades
        or numbered classes of like sizes are classes. For "anomaly", the file needs no target, and
        ``y`` has marks for a detector, such as "normal (ok)" and "anomaly (worn)".
    normal : str or list of str, default=()
        For "anomaly", the target's values that are normal, or patterns such as ``"idle_*"``. By
        default those are 0 beside 1, 1 beside -1, or words such as "normal" and "ok".
    categorical : str, int or list of them, default=()
        Columns to read as categories, whatever they look like. Here and below, name columns as
        for `target`.
    ignore : str, int or list of them, default=()
        Columns to leave out.
    text : bool, str, int or list of them, default=()
        Columns to keep in ``X`` as free text, whatever they look like, or True for all that look
        like it. Otherwise free text is kept only if there is nothing else to learn from.
    groups : str or int, default=None
        A column that says which rows belong together, such as a patient's visits. It is no feature.
    order_by : str or int, default=None
        A column of dates or numbers that says which rows came later. It stays a feature, unless it
        is ignored.
    missing : str or list of str, default=()
        Cells that mark a missing value, besides blanks and ``?``.
    encoding : str, default="utf-8-sig"
        The encoding of a text file. The default is UTF-8, with or without a byte-order mark.
        Any other must be named, also UTF-16.
    separator : str, default=None
        The character between cells, or "tab" or "space". By default it is found from the file.
    decimal : {".", ","}, default=None
        The decimal mark. By default it is found from the numbers.
    header : int, default=None
        The line that holds the column names, counted from 1, or 0 if there is none. By default
        it is found from the file.
    sheet : str, default=None
        The name of a workbook's sheet. By default it is the visible one with the most cells.
    labels_xml : str or Path, default=None
        Mulan's list of the labels in an ARFF file. By default it is the XML file of the same name.

    Returns
    -------
    Dataset
        ``X``
            A DataFrame of shape (n_rows, n_features), with floats, categoricals, datetimes and
            strings, and NaN or NaT for a missing value. A sparse file gives a CSR array.
        ``y``
            Classes or numbers of shape (n_rows,), or 0/1 labels of shape (n_rows, n_labels).
        ``feature_names``, ``target_names``, ``is_multilabel``
            The names of the columns of ``X`` and ``y``, and whether ``y`` holds labels.
        ``groups``
            A number for each row's group, or None.
        ``times``
            A number for each row that rises with `order_by`, or None.
        ``notices``
            A sentence for each thing that was assumed or left out.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message names the cause and the cure.
    OSError
        If the file cannot be opened.
    MemoryError
        If the file holds, or claims to hold, more than fits in memory.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder, "tickets.csv")
    ...     _ = path.write_text("hours;channel;team\\n1,5;mail;bugs\\n4;phone;billing\\n")
    ...     data = load_dataset(path, target="team")
    >>> data.X.to_dict("list"), data.y.tolist()
    ({'hours': [1.5, 4.0], 'channel': ['mail', 'phone']}, ['bugs', 'billing'])
    """
    check_task(task, normal)
    markers = as_list(missing)
    options = ReadOptions(
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        header=header,
        sheet=sheet,
        labels_xml=labels_xml,
        missing=markers,
    )
    with blaming(path):
        source = read_source(Path(path), options)
        forced = set(select_columns(categorical, source.feature_names, "categorical"))
        ignored = set(select_columns(ignore, source.feature_names, "ignore"))
        positions, assumed = find_target(source, target, task)
        is_forced = bool(forced.intersection(positions[:1]))
        found = read_target(
            source, positions, options, task, is_categorical=is_forced, normal=as_list(normal)
        )
        source = rows_with_target(source, found)
        roles = {p: Column(source.columns[p].name, "ignored") for p in ignored}
        roles |= {p: Column(source.columns[p].name, "target") for p in positions}
        by_row: dict[str, Any] = {}
        if groups is not None:
            grouping = key_column(source, "groups", groups, positions)
            roles[grouping] = Column(source.columns[grouping].name, "groups")
            by_row["groups"] = _group_numbers(source.filled_cells(grouping, markers))
            by_row["group_names"] = read_group_names(source, grouping, markers)
        if order_by is not None:
            by_row["times"] = read_times(source, options, order_by)
        features, columns = find_features(source, options, roles, forced, text)
    return Dataset(
        X=features.X,
        columns=features.columns,
        notices=[*assumed, *source.notices, *features.notices],
        free_text=features.free_text,
        y=found.y,
        schema=found.schema(columns, source, options),
        **by_row,
    )


def as_list(markers: str | Sequence[str]) -> list[str]:
    """One marker or several as a list of strings."""
    return [markers] if isinstance(markers, str) else [str(marker) for marker in markers]


@contextmanager
def blaming(path: str | Path) -> Iterator[None]:
    """Begin each complaint about a file's content with the file's name."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from error


def rows_with_target(source: Source, target: Target) -> Source:
    """Leave out the rows that have no target, and add the notices about the target."""
    notices = [*source.notices, *target.notices]
    if not target.rows.any():
        cause = " ".join(["no row has a complete target.", *source.notices])
        raise ValueError(f"{cause} Choose other columns with `target`.")
    if not target.rows.all():
        notices.append(
            f"Left out {counted(int((~target.rows).sum()), 'row')} with a missing target, "
            f"starting at {source.locate(int(target.rows.argmin()))}."
        )
        source = source.take(target.rows)
    return replace(source, notices=notices)


def key_column(source: Source, setting: str, name: str | int, target: Sequence[int] = ()) -> int:
    """The position of the one column that a setting such as `groups` names."""
    positions = select_columns(name, source.feature_names, setting)
    if len(positions) != 1 or positions[0] in target:
        other = " that is not the target" * bool(target)
        raise ValueError(f"`{setting}` takes one column{other}, not {name!r}.")
    return positions[0]


def read_group_names(source: Source, position: int, missing: Sequence[str] = ()) -> np.ndarray:
    """Each row's group, in a spelling that is the same in any format; or None for a blank."""
    cells = source.filled_cells(position, missing)
    return cells.spread(np.array([*map(canonical, cells.values)], object), None)


def _group_numbers(cells: Cells) -> np.ndarray:
    """A number for each group. A row with a blank is a group of its own."""
    is_blank = ~cells.is_filled
    return np.where(is_blank, len(cells.values) + is_blank.cumsum() - 1, cells.indices)


def read_times(source: Source, options: ReadOptions, order_by: str | int) -> np.ndarray:
    """A number for each row, which is larger for a later one."""
    position, reader = key_column(source, "order_by", order_by), KindFinder(source, options)
    column, values = reader.guess(position)
    cells = reader.frame([position], {} if values is None else {position: values}).iloc[:, 0]
    try:
        times = as_numbers(cells)
    except (TypeError, ValueError):
        findings = "".join(f" {notice}" for notice in reader.notices if "told apart" in notice)
        raise ValueError(
            f"`order_by` takes dates or numbers, and column {column.name!r} holds others, such as "
            f"{str(cells.dropna().iloc[0])[:60]!r}.{findings}"
            if cells.notna().any()
            else f"column {column.name!r}, which `order_by` names, is empty."
        ) from None
    if (unknown := np.isnan(times)).any():
        raise ValueError(
            f"column {column.name!r}, which `order_by` names, is empty in "
            f"{counted(int(unknown.sum()), 'row')}, starting at "
            f"{source.locate(int(unknown.argmax()))}. Fill them in, or remove those rows."
        )
    return times
