"""Tables for other programs, in which no text is ever a formula."""

import csv
import re
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from paretolearn.runtime.files import write_atomically

# A spreadsheet evaluates a cell that starts so, unless it is a lone sign or a plain number.
_FORMULA = re.compile(r"(?![+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z|[+-]\Z)(\s*[=+\-@]|[\t\r])")
_EXCEL_SHAPE = (2**20 - 1, 2**14)
_ROWS_FOR_WIDTHS, _NARROWEST, _WIDEST = 200, 8, 60


def as_text(table: pd.DataFrame, separator: str = ",") -> tuple[bytes, list[str]]:
    """`table` as delimited UTF-8, and a notice if any text had to be guarded by an apostrophe."""
    guarded: dict[str, None] = {}

    def guard(cell: Any) -> Any:
        if isinstance(cell, str) and _FORMULA.match(cell):
            guarded[cell] = None
            return f"'{cell}"
        return cell

    columns = [
        v if v.dtype.kind in "biufM" else v.astype(object).map(guard) for _, v in table.items()
    ]
    safe = pd.concat(columns, axis=1).set_axis([guard(name) for name in table.columns], axis=1)
    notices = [
        f"Text such as {cell!r} is written after an apostrophe, or a spreadsheet would run it as "
        "a formula. An .xlsx or .parquet file keeps it as it is."
        for cell in list(guarded)[:1]
    ]
    write = partial(safe.to_csv, index=False, sep=separator, lineterminator="\n")
    if "\r" in (text := write()):  # unquoted, it would start a row with the rest of its cell
        text = write(quoting=csv.QUOTE_NONNUMERIC)
    return text.encode(), notices


def _as_workbook(table: pd.DataFrame) -> tuple[bytes, list[str]]:
    from openpyxl.utils.exceptions import IllegalCharacterError

    if any(size > most for size, most in zip(table.shape, _EXCEL_SHAPE, strict=True)):
        raise ValueError(f"A sheet cannot hold a table of {table.shape}. Write a .csv file.")
    content = BytesIO()
    try:
        with pd.ExcelWriter(content, engine="openpyxl") as writer:
            table.to_excel(writer, index=False)
            for row in writer.book.active.iter_rows():
                for cell in row:
                    if isinstance(cell.value, str) and cell.value:
                        cell.data_type = "s"  # openpyxl takes a leading "=" for a formula
            for cells in writer.book.active.iter_cols(
                max_row=min(len(table) + 1, _ROWS_FOR_WIDTHS)
            ):
                lengths = [len(cell.value) for cell in cells if isinstance(cell.value, str)]
                width = min(max([_NARROWEST, *lengths]) + 2, _WIDEST)
                writer.book.active.column_dimensions[cells[0].column_letter].width = width
    except IllegalCharacterError:
        raise ValueError("A sheet cannot hold control characters. Write a .csv file.") from None
    return content.getvalue(), []


_WRITERS: dict[str, Callable[[pd.DataFrame], tuple[bytes, list[str]]]] = {
    ".csv": as_text,
    ".tsv": partial(as_text, separator="\t"),
    ".xlsx": _as_workbook,
    ".parquet": lambda table: (table.to_parquet(index=False), []),
}


def check_destination(path: Path, source: Path) -> None:
    """Refuse, before any work, a file that cannot be written or would replace `source`."""
    if path.suffix.lower() not in _WRITERS:
        raise ValueError(f"`out` must end in one of {', '.join(_WRITERS)}; got {path}.")
    if path.exists() and source.exists() and path.samefile(source):
        raise ValueError(f"`out` would replace {source}, which is the data. Name another file.")


def write_table(table: pd.DataFrame, path: Path) -> list[str]:
    """Write `table` in the format that `path` ends in, and return any notices."""
    content, notices = _WRITERS[path.suffix.lower()](table)
    write_atomically(path, content)
    return notices
