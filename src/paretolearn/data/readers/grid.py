"""Find the table in rows of text cells, as delimited files and spreadsheets hold it."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

import numpy as np
import pyarrow as pa

from paretolearn.data.kinds.spelling import tidy
from paretolearn.data.readers.columnar import Columnar, arrow_table, flatten, split_columns
from paretolearn.data.readers.header import SAMPLE_ROWS, Row, find_header, outline, used_width
from paretolearn.data.readers.source import ReadOptions, made_distinct, numbered
from paretolearn.data.readers.totals import without_totals
from paretolearn.data.table import Column, counted


def read_grid(
    rows: Iterator[Row],
    options: ReadOptions,
    *,
    is_ragged: bool = False,
    keeps_blanks: bool = False,
) -> Columnar:
    """A table of text columns.

    `is_ragged` says that rows may omit their last, empty cells, and `keeps_blanks` that a row
    of empty cells is a row of missing values.
    """
    blank_lines: list[int] = []
    rows = _filled_rows(rows, options.header or 0, keeps_blanks, blank_lines)
    if not (sample := list(islice(rows, SAMPLE_ROWS))):
        raise ValueError(
            f"it has nothing from line {options.header} on. Check `header`."
            if options.header
            else "it is empty."
        )
    outlines = [(line, list(map(tidy, cells))) for line, cells in map(outline, sample)]
    start, notices = find_header(outlines, options), []
    if start is None:
        width = max(map(used_width, sample)) if is_ragged else _usual_width(sample)
        header, body = [], sample
        if options.header is None and options.expects_header:
            notices.append(
                "The first row looks like data, so the columns are named column1, column2 and so "
                "on. If it holds their names, add `header=1`."
            )
    else:
        header, body = list(map(tidy, sample[start][1])), sample[start + 1 :]
        width = max(map(used_width, sample[start:])) if is_ragged else len(header)
        if start:
            notices.append(
                f"The column names are taken from line {sample[start][0]}, and what is above them "
                "is skipped. `header` chooses another line."
            )
    lines: list[int] = []
    cells = flatten(_full_rows(chain(body, rows), header, width, is_ragged, lines, notices))
    if not lines:
        raise ValueError("it has column names but no rows. If its one row is data, add `header=0`.")
    amid_rows = [line for line in blank_lines if lines[0] - 2 < line < lines[-1]]
    if amid_rows and options.expected_names:  # then the user counts on a result for each row
        notices.append(
            f"Skipped {counted(len(amid_rows), 'blank row')}, starting at line {amid_rows[0]}."
        )

    columns = split_columns(cells, width)
    unnamed = numbered("column" if start is None else "unnamed ", width)
    names = [name or made_up for name, made_up in zip_longest(header[:width], unnamed)]
    kept = _without_padding(columns, header, len(options.expected_names))
    source = Columnar(
        X=arrow_table([columns[position] for position in kept]),
        columns=[Column(name, "text") for name in made_distinct([names[p] for p in kept], notices)],
        notices=notices,
        lines=np.array(lines),
        has_names=start is not None,
    )
    return without_totals(source)


def _filled_rows(
    rows: Iterator[Row], first_line: int, keeps_blanks: bool, blank_lines: list[int]
) -> Iterator[Row]:
    """The rows that hold anything, from `first_line` on. Adds to `blank_lines` as it goes."""
    for line, cells in rows:
        if line >= first_line and (any(map(str.strip, cells)) or (keeps_blanks and cells)):
            yield line, cells
        elif cells or keeps_blanks:
            blank_lines.append(line)


def _without_padding(columns: list[pa.Array], header: list[str], n_expected: int) -> list[int]:
    """All positions but those of the nameless, empty columns that spreadsheets leave."""

    def is_empty(position: int) -> bool:
        return not any(map(str.strip, columns[position].unique().to_pylist()))

    if header:
        return [p for p in range(len(columns)) if any(header[p : p + 1]) or not is_empty(p)]
    # Without names, columns are told by position, so only those at the end can go.
    width = len(columns)
    while width > max(n_expected, 1) and is_empty(width - 1):
        width -= 1
    return list(range(width))


def _full_rows(
    rows: Iterator[Row],
    header: list[str],
    width: int,
    is_ragged: bool,
    lines: list[int],
    notices: list[str],
) -> Iterator[list[str]]:
    """The rows of data, each `width` cells long. Adds to `lines` and `notices` as it goes."""
    skipped, short = [], None
    for line, cells in rows:
        is_short = len(cells) < width and not is_ragged
        repeats_header = header[:1] == [cells[0].strip()] and list(map(tidy, cells)) == header
        if repeats_header or (is_short and cells[0].startswith("#")):
            skipped.append(line)
        elif is_short and len(cells) == 1:  # a note, if nothing but notes comes after it
            short = short or (line, cells)
            skipped.append(line)
        elif short or is_short or any(map(str.strip, cells[width:])):
            line, cells = short or (line, cells)
            raise ValueError(
                f"line {line} has {counted(len(cells), 'cell')}, but the table has "
                f"{counted(width, 'column')}. Correct the line, quoting any cell that holds the "
                "separator, or name the right `separator` or `header` line."
            )
        else:
            lines.append(line)
            yield cells if len(cells) == width else (cells + [""] * width)[:width]
    if skipped:
        notices.append(
            f"Skipped {counted(len(skipped), 'line')} with a note or the column names again, "
            f"starting at line {skipped[0]}."
        )


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
