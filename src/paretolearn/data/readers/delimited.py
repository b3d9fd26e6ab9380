"""CSV, TSV and tables aligned with spaces."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from paretolearn.data.kinds.spelling import respell, tidy
from paretolearn.data.readers.grid import read_grid
from paretolearn.data.readers.header import SAMPLE_ROWS
from paretolearn.data.readers.records import any_cell_length, quoted_rows, split_rows
from paretolearn.data.readers.source import ReadOptions, Source

# In a tie the first wins, since commas also occur in numbers, and spaces anywhere.
_SEPARATORS = "\t;,| "
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_NO_SEPARATOR = "\N{INFORMATION SEPARATOR ONE}"
_FIRST_LINE = re.compile(r"\S.*|$")
_FEWEST_ROWS, _SAMPLE_CHARACTERS = 10, 200_000


def read_delimited(text: str, options: ReadOptions) -> Source:
    """Read a table whose cells are divided by one character, or by runs of spaces."""
    if options.separator is not None:
        separator = _SEPARATOR_NAMES.get(options.separator, options.separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise ValueError(f"`separator` is one character, 'tab' or 'space', not {separator!r}.")
    with any_cell_length():
        if options.separator is None:
            separator = _find_separator(text, options)
        notices: list[str] = []
        rows = split_rows(text, separator, notices)
        source = read_grid(rows, options, keeps_blanks=separator == _NO_SEPARATOR)
    return replace(
        source, notices=[*notices, *source.notices], may_have_decimal_commas=separator == ";"
    )


def _find_separator(text: str, options: ReadOptions) -> str:
    first_line = next(_FIRST_LINE.finditer(text))[0]
    (name,) = respell([tidy(first_line).strip('"')], list(options.expected_names))
    if name in options.expected_names and options.header in (None, 1):
        return _NO_SEPARATOR  # one column, in which a comma is part of the text
    shares = {mark: _regularity(text, mark, options) for mark in _SEPARATORS if mark in text}
    best = max(shares, key=shares.__getitem__, default=",")
    return best if shares.get(best, 0) > 0.5 or (best != " " and best in first_line) else ","


def _regularity(text: str, separator: str, options: ReadOptions) -> float:
    """The share of the first rows that `separator` splits into the same number of cells."""
    widths: Counter[int] = Counter()
    n_characters = 0
    with suppress(ValueError):  # quotes may pair up only with the right separator
        for line, cells, lines in quoted_rows(text, separator):
            if cells and line >= (options.header or 0):
                widths[len(cells)] += 1
                n_characters += len(lines[0])
            if widths.total() >= (
                SAMPLE_ROWS if n_characters < _SAMPLE_CHARACTERS else _FEWEST_ROWS
            ):
                break
    share = max((n for width, n in widths.items() if width > 1), default=0) / max(widths.total(), 1)
    # Names and notes have spaces too, so spaces divide cells only if they do so in every row.
    return share if separator != " " or share == 1 or widths[1] == 0 else 0
