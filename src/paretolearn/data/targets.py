"""Find the target among a file's columns, and read it as classes, labels or numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from paretolearn.data.amounts import are_amounts, read_amounts
from paretolearn.data.dataset import Schema
from paretolearn.data.kinds.cells import Cells
from paretolearn.data.kinds.spelling import (
    MISSING_WORDS,
    TRUTH,
    canonical,
    is_missing,
    look_alikes,
    respell,
)
from paretolearn.data.kinds.tags import in_order, likeliest_separator, split_tags, tag_separator
from paretolearn.data.marks import column_of_marks, marks_in, marks_like
from paretolearn.data.readers.source import ReadOptions, Source
from paretolearn.data.selection import Selection, named_target, positions_of, select_columns
from paretolearn.data.table import Column, counted, listed
from paretolearn.runtime.memory import require_memory
from paretolearn.tasks import Categorical, Regression
from paretolearn.tasks.anomaly import NORMAL, Anomaly

_WHOLE_NUMBER = re.compile(r"(0|[-+]?[1-9][0-9]{0,14})(\.0+)?")
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
_LARGEST_WHOLE = 2**53


@dataclass(frozen=True)
class Target:
    """Classes, labels or numbers for the rows that have them, which `rows` marks."""

    y: np.ndarray
    rows: np.ndarray
    labels: list[str] = field(default_factory=list)
    tag_separator: str | None = None
    notices: list[str] = field(default_factory=list)
    task: str = Categorical.name

    def schema(self, columns: list[Column], source: Source, options: ReadOptions) -> Schema:
        """That of the training file which has this target."""
        return Schema(
            columns=columns,
            classes=self.classes,
            labels=self.labels,
            tag_separator=self.tag_separator,
            has_names=source.has_names,
            missing=[*options.missing],
            task=self.task,
        )

    @property
    def is_numeric(self) -> bool:
        return self.task == Regression.name

    @property
    def classes(self) -> list[Any]:
        return [] if self.labels or self.is_numeric else np.unique(self.y).tolist()


def find_target(
    source: Source, target: Selection | None, task: str | None = None
) -> tuple[list[int], list[str]]:
    """The positions of the target's columns, and a notice unless they were named.

    A detector needs none.
    """
    names = source.feature_names
    if target is None and task == Anomaly.name:
        if (marking := column_of_marks(source)) is None:
            return [], ["All rows are taken as normal. `target` names a column that marks others."]
        return [marking], [f"Column {names[marking]!r} is taken to say which rows are normal."]
    if target is not None:
        positions = select_columns(target, names, "target")
        if not positions:
            raise ValueError("`target` is empty. Name the column of classes, or those of labels.")
        is_position = str(target).lstrip("-").isdigit() and target not in names
        return positions, [f"The target is column {names[positions[0]]!r}."] if is_position else []
    if source.targets:
        if absent := sorted(set(source.targets) - set(names)):
            raise ValueError(
                f"it has no column for the labels {listed(absent)}. Name the right list of labels "
                "with `labels_xml`, or the columns with `target`."
            )
        declared = set(source.targets)
        return [position for position, name in enumerate(names) if name in declared], []
    named = named_target(names)
    position = len(names) - 1 if named is None else named
    if source.declares_features and named == len(names) - 1:
        return [position], []
    notice = f"The target is taken to be column {names[position]!r}. `target` chooses another."
    if source.declares_features and all(column.is_zero_one for column in source.columns[-2:]):
        notice += " If the last columns are labels, name them with `target` or `labels_xml`."
    return [position], [notice]


def read_target(
    source: Source,
    positions: list[int],
    options: ReadOptions,
    task: str | None = None,
    *,
    is_categorical: bool = False,
    in_time: bool = False,
    normal: Sequence[str] = (),
) -> Target:
    """Read several columns as labels, and one as classes, tags or numbers.

    Without a `task`, the cells decide. One that `is_categorical` holds classes, whatever they are.
    For a detector, `normal` may name the values that are.
    """
    missing = [*options.missing]
    if task == Anomaly.name:
        return _marks(source, positions, missing, partial(marks_in, normal=normal))
    if task == Regression.name:
        return _numbers(source, positions, options)
    if len(positions) > 1:
        return _labels(source, positions, missing)
    (position,) = positions
    column, cells = source.columns[position], source.filled_cells(position, missing)
    if not is_categorical:
        separator = source.tag_separators.get(position)
        if separator is None and column.kind != "category":
            separator = tag_separator(cells.values)
        if separator:
            return _tags(source, position, separator, missing)
        may_be_amounts = task is None and column.kind != "category"
        if may_be_amounts and are_amounts(cells, column.name, in_time=in_time):
            target = _numbers(source, positions, options)
            notice = (
                f"The target {column.name!r} is taken as a number to predict, from "
                f"{target.y.min():,.6g} to {target.y.max():,.6g}. If its {len(cells.values):,} "
                "different values are classes, add `task=classification`."
            )
            return replace(target, notices=[notice, *target.notices])
        _require_repeats(column.name, cells)
    notices: list[str] = []
    if all(map(_WHOLE_NUMBER.fullmatch, cells.values)):
        return _classes(cells, int, notices)
    if like_missing := [name for name in cells.values if name.lower() in MISSING_WORDS]:
        notices.append(
            f"{listed(like_missing)} in column {column.name!r} is read as a class. "
            f"If it marks a missing value, add `missing={like_missing[0]!r}`."
        )
    if alike := look_alikes(cells.values):
        notices.append(f"The classes {listed(alike)} look alike but are kept apart.")
    return _classes(cells, str, notices)


def target_like(source: Source, schema: Schema) -> list[int]:
    """The positions of a test file's target. A detector's training file may have had none."""
    names = source.feature_names
    if schema.task == Anomaly.name and not set(schema.target_columns) & set(names):
        found = column_of_marks(source)
        return [] if found is None or names[found] in schema.by_name else [found]
    return positions_of(schema.target_columns, names, "the target")


def read_target_like(
    source: Source, positions: list[int], options: ReadOptions, schema: Schema
) -> Target:
    """Read a test file's target with the training file's classes, or its labels in their order."""
    missing = [*options.missing]
    if schema.task == Anomaly.name:
        return _marks(source, positions, missing, partial(marks_like, schema=schema))
    position = positions[0]
    if schema.task == Regression.name:
        return _numbers(source, positions, options)
    if schema.tag_separator:
        separator = source.tag_separators.get(position) or likeliest_separator(
            source.cells(position).values, schema.labels, schema.tag_separator
        )
        return _tags(source, position, separator, missing, schema.labels)
    if schema.labels:
        return _labels(source, positions, missing)
    known = [str(name) for name in schema.classes]
    cells = source.filled_cells(position, missing)
    cells = cells.replaced(respell(cells.values, known))
    notices = []
    if unseen := sorted(set(cells.values) - set(known)):
        notices.append(
            f"The training file has no class {listed(unseen)}: those rows count as errors."
        )
    if isinstance(schema.classes[0], str):
        return _classes(cells, str, notices)
    if words := [name for name in unseen if not _WHOLE_NUMBER.fullmatch(name)]:
        raise ValueError(
            f"the training file's classes are whole numbers, but this file has {listed(words)}. "
            "Name the classes in the same way in both."
        )
    return _classes(cells, int, notices)


def _marks(
    source: Source, positions: list[int], missing: list[str], read: Callable[[Cells], np.ndarray]
) -> Target:
    if len(positions) > 1:
        raise ValueError(
            f"`task=anomaly` takes one column that marks anomalies, and the target has "
            f"{len(positions)}. Choose one with `target`, and leave the others out with `ignore`."
        )
    rows = np.ones(source.X.shape[0], bool)
    y = (
        read(source.filled_cells(positions[0], missing))
        if positions
        else np.full(len(rows), NORMAL)
    )
    return Target(y, rows, task=Anomaly.name)


def _numbers(source: Source, positions: list[int], options: ReadOptions) -> Target:
    """Whole numbers stay integers."""
    if len(positions) > 1:
        raise ValueError(
            f"`task=regression` predicts one number, and the target has {len(positions)} columns. "
            "Choose one with `target`."
        )
    y, notices = read_amounts(source, positions[0], options)
    y = y[rows := ~np.isnan(y)]
    are_whole = ((y == y.round()) & (np.abs(y) < _LARGEST_WHOLE)).all()
    return Target(y.astype(int) if are_whole else y, rows, notices=notices, task=Regression.name)


def _classes(cells: Cells, kind: type, notices: list[str]) -> Target:
    classes: np.ndarray = np.array(cells.values, dtype=float if kind is int else str).astype(kind)
    return Target(classes[cells.indices[cells.is_filled]], cells.is_filled, notices=notices)


def _require_repeats(name: str, cells: Cells) -> None:
    """Refuse a target that is a measurement or an identifier."""
    n_distinct, n_rows = len(cells.values), cells.is_filled.sum()
    has_fractions = any(map(_FRACTION.fullmatch, cells.values))
    if n_distinct > 20 and (has_fractions or n_distinct > 0.9 * n_rows):
        raise ValueError(
            f"the target {name!r} has {n_distinct:,} different values in {n_rows:,} "
            "rows, so it does not look like classes. Choose another column with `target` or, "
            f"if they are classes, add `categorical={name!r}`."
        )


def _labels(source: Source, positions: list[int], missing: list[str]) -> Target:
    n_rows, names = source.X.shape[0], [source.columns[position].name for position in positions]
    _require_room(n_rows, len(positions))
    unknown, has_missing_words = -1, False
    y = np.empty((n_rows, len(positions)), dtype=int)
    for label, position in enumerate(positions):
        cells = source.cells(position)
        words = ["" if value in missing else canonical(value) for value in cells.values]
        truths = [unknown if is_missing(word) else TRUTH.get(word) for word in words]
        if None in truths or {"0", "-1", "1"} <= set(words):
            wrong = truths.index(None) if None in truths else words.index("-1")
            raise ValueError(
                f"the target has {len(positions)} columns, but they are not labels: "
                f"{names[label]!r} has {listed([words[wrong]])} on "
                f"{source.locate(cells.first_row(cells.values[wrong]))}, and a label is 0/1, "
                "-1/+1, true/false or yes/no. Multi-target data is not supported: correct the "
                "value, or choose one column of classes with `target`."
            )
        y[:, label] = cells.spread(truths, unknown)
        has_missing_words |= unknown in truths
    notices = []
    if not has_missing_words and (y == unknown).any() and not (y == 0).any():
        y[y == unknown] = 0
        notices.append("The labels are only ever ticked or blank, so a blank is read as 'no'.")
    rows = (y != unknown).all(axis=1)
    return Target(y if rows.all() else y[rows], rows, names, notices=notices)


def _tags(
    source: Source,
    position: int,
    separator: str,
    missing: list[str],
    known: list[str] | None = None,
) -> Target:
    name, written = source.columns[position].name, source.cells(position)
    cells = written.without({"?", *missing})
    rows = cells.is_filled | ~written.is_filled  # a blank is a row with no tags
    tag_lists = [split_tags(cell, separator) for cell in cells.values]
    found = in_order({tag for tags in tag_lists for tag in tags})
    if not (labels := known or found):
        raise ValueError(f"the target {name!r} has no tags. Choose another column with `target`.")
    _require_room(len(rows), len(labels))
    position_of = {label: position for position, label in enumerate(labels)}
    spellings = zip(found, respell(found, labels), strict=True)
    label_of = {tag: position_of[label] for tag, label in spellings if label in position_of}
    patterns = np.zeros((len(tag_lists) + 1, len(labels)), dtype=int)
    for pattern, tags in zip(patterns, tag_lists, strict=False):
        pattern[[label_of[tag] for tag in tags if tag in label_of]] = 1
    target = Target(patterns[cells.indices[rows]], rows, labels, separator)
    if unseen := [tag for tag in found if tag not in label_of]:
        return replace(
            target, notices=[f"Tags not in the training file are ignored: {listed(unseen)}."]
        )
    if known or position in source.tag_separators:
        return target
    notice = (
        f"Column {name!r} is read as {counted(len(labels), 'tag')} separated by {separator!r}, "
        f"and a blank cell as no tags. If it holds classes, add `categorical={name!r}`."
    )
    return replace(target, notices=[notice])


def _require_room(n_rows: int, n_labels: int) -> None:
    purpose = f"Holding {n_labels:,} labels for {n_rows:,} rows"
    require_memory(16.0 * n_rows * n_labels, purpose, "Check `target`, or keep fewer labels.")
