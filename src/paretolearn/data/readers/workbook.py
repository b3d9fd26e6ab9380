"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from paretolearn.data.kinds.numerals import EXACT_INTEGERS
from paretolearn.data.readers.columnar import Columnar, arrow_table
from paretolearn.data.readers.grid import read_grid
from paretolearn.data.readers.header import Row
from paretolearn.data.readers.opening import library_errors
from paretolearn.data.readers.source import ReadOptions, Source
from paretolearn.data.readers.workbook_xml import Area, Survey, is_ods, survey_sheets
from paretolearn.data.table import Column, counted, listed

Values = list[list[Any]]


def read_workbook(path: Path, options: ReadOptions) -> Source:
    """Read one sheet, with each formula as the value that was last saved for it."""
    with library_errors("workbook"):
        surveys = survey_sheets(path, options.sheet)
        with CalamineWorkbook.from_path(path) as book:
            listing = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
            titles = [sheet.name for sheet in listing]
            visible = [sheet.name for sheet in listing if sheet.visible == SheetVisibleEnum.Visible]
            wanted = visible if options.sheet is None else [t for t in titles if t == options.sheet]
            sheets = [book.get_sheet_by_name(t, load_merged_cells=not is_ods(path)) for t in wanted]
    if not wanted:
        raise ValueError(f"it has no sheet {options.sheet!r}. `sheet` takes {listed(titles, 20)}.")

    # Notes and summaries often come before the data.
    sheet = max(sheets, key=lambda s: _n_filled(s.to_python())) if len(sheets) > 1 else sheets[0]
    survey = surveys.get(sheet.name, Survey())
    if not is_ods(path):
        survey.merged = sheet.merged_cell_ranges
    values, notices = _values_of(sheet, survey)
    if len(sheets) > 1:
        notices.append(f"Read sheet {sheet.name!r} of {listed(visible)}. `sheet` chooses another.")
    source = read_grid(_text_rows(values), options, is_ragged=True)
    return replace(_with_true_numbers(source, values), notices=[*source.notices, *notices])


def _n_filled(values: Values) -> int:
    return sum(len(row) - row.count("") for row in values)


def _values_of(sheet: CalamineSheet, survey: Survey) -> tuple[Values, list[str]]:
    """The sheet's values from its first row and column on, and notices about them."""
    values, notices = sheet.to_python(skip_empty_area=False), []
    for (row, column), text in (dict.fromkeys(survey.unsaved, "") | survey.errors).items():
        if row < len(values) and column < len(values[row]):
            values[row][column] = text
    if survey.unsaved:
        notices.append(
            f"No value is saved for {counted(len(survey.unsaved), 'formula')}, starting at line "
            f"{survey.unsaved[0][0] + 1}. Each is read as missing. To work them out, open and save "
            "the file in a spreadsheet program."
        )
    if lines := _fill_merged(values, survey.merged):
        notices.append(
            f"A merged cell's value is read in each cell that it covers, from line {min(lines)} on."
        )
    return values, notices


def _fill_merged(values: Values, areas: list[Area]) -> set[int]:
    """Copy each area's value over it, and return the first line of each that changed anything."""
    areas = [area for area in areas if area[0][0] < len(values) and area[0][1] < len(values[0])]
    lines = set()
    for (top, left), (bottom, _) in areas:
        for row in values[top + 1 : bottom + 1]:
            if _n_filled([row]):  # otherwise the row only makes the one above it taller
                row[left] = values[top][left]
                lines.add(top + 1)
    counts = [_n_filled([row]) for row in values] if areas else [0]
    first_full = counts.index(max(counts))
    for (top, left), (bottom, right) in areas:
        # A title, a heading over several names and a footnote are spread only to look good.
        if right > left and top > first_full and counts[top] > 1:
            for row in values[top : bottom + 1]:
                row[left : right + 1] = [row[left]] * len(row[left : right + 1])
            lines.add(top + 1)
    return lines


def _text_rows(values: Values) -> Iterator[Row]:
    return ((line, list(map(_as_text, row))) for line, row in enumerate(values, start=1))


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e20 else repr(value)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)


def _with_true_numbers(source: Columnar, values: Values) -> Columnar:
    """Mark the columns that the sheet holds as numbers, to which no decimal mark applies."""
    numbers = {value for row in values for value in row if type(value) in (int, float)}
    # A long whole number stays as text, so that it is judged as a code that may have lost digits.
    spellings = {_as_text(n) for n in numbers if not EXACT_INTEGERS <= abs(n) < 1e20}
    arrays, columns = source.X.columns, list(source.columns)
    for position, column in enumerate(columns):
        cells = source.cells(position)
        if cells.values and spellings.issuperset(cells.values):
            arrays[position] = pa.array(cells.spread(list(map(float, cells.values))))
            columns[position] = Column(column.name, "number")
    return replace(source, X=arrow_table(arrays), columns=columns)
