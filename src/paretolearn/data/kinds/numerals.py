"""How people write numbers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from paretolearn.data.kinds.cells import Cells

EXACT_INTEGERS = 2**53  # past it, a float cannot tell neighbours apart

_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\u2019"
_CURRENCY = re.compile(f"[{_SPACES}]?([$€£¥₹])[{_SPACES}]?")
_PERCENT = re.compile(f"[{_SPACES}]?%$")
_ACCOUNTANTS_MINUS = re.compile(r"^\((.*\d.*)\)$|^(.*\d)-$")
_COULD_BE_NUMBER = re.compile(rf"[-+\N{{MINUS SIGN}}0-9.,e()%$€£¥₹{_SPACES}]+|.?inf(inity)?", re.I)
_CLEAR_POINT = re.compile(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))")
_DOLLARS_IN_THOUSANDS = re.compile(r"[-(]?[$£] ?\d{1,3},\d{3}\)?")  # no price has three decimals


class _Notation:
    """The numbers that have one decimal mark, and the other mark or spaces between thousands."""

    def __init__(self, decimal: str, thousands: str) -> None:
        self.group = re.compile(f"[{_SPACES}{thousands}]")
        number = "[-+]?(((?:{0})([{1}][0-9]*)?|[{1}][0-9]+)(e[-+]?[0-9]+)?|inf(inity)?)"
        grouped = f"[1-9][0-9]{{0,2}}({self.group.pattern}[0-9]{{3}})+"
        self.plain = re.compile(number.format("[0-9]+", decimal), re.IGNORECASE | re.ASCII)
        self.full = re.compile(number.format(f"[0-9]+|{grouped}", decimal), self.plain.flags)

    def parse(self, cell: str, has_one_currency: bool) -> float:
        if self.plain.fullmatch(cell):
            return float(cell.replace(",", "."))
        if not _COULD_BE_NUMBER.fullmatch(cell):
            return np.nan
        cell = _ACCOUNTANTS_MINUS.sub(r"-\1\2", cell.replace("\N{MINUS SIGN}", "-"))
        if has_one_currency:
            cell = _CURRENCY.sub("", cell)
        cell, is_percentage = _PERCENT.subn("", cell)
        if not self.full.fullmatch(cell):
            return np.nan
        return float(self.group.sub("", cell).replace(",", ".")) / (100 if is_percentage else 1)


_NOTATIONS = {".": _Notation(".", ","), ",": _Notation(",", ".")}


def parse_numbers(values: Sequence[str], decimal: str) -> np.ndarray:
    """The number that each of `values` spells, or NaN. They may share one currency sign.

    >>> parse_numbers(["1,234.5", "($8)", "25%", "n/a"], ".").tolist()
    [1234.5, -8.0, 0.25, nan]
    """
    text, notation = "".join(values), _NOTATIONS[decimal]
    has_one_currency = sum(sign in text for sign in "$€£¥₹") == 1
    return np.array([notation.parse(value, has_one_currency) for value in values], dtype=float)


def decimal_mark(cells: Cells) -> str | None:
    """The decimal mark that a column's own numbers show, or None if both marks fit."""
    if not any("," in value for value in cells.values):
        # The usual case, settled without parsing: no point, or one that cannot group thousands.
        pointed = [value for value in cells.values if "." in value]
        if not pointed or any(map(_CLEAR_POINT.fullmatch, pointed)):
            return "."
    with_point, with_comma = (parse_numbers(cells.values, mark) for mark in ".,")
    fits_point, fits_comma, counts = ~np.isnan(with_point), ~np.isnan(with_comma), cells.counts
    if counts @ fits_comma > counts @ fits_point:
        return ","
    if (fits_point == fits_comma).all() and (with_point != with_comma)[fits_point].any():
        is_money = all(_DOLLARS_IN_THOUSANDS.fullmatch(v) for v in cells.values if "," in v)
        is_money &= not any("." in value for value in cells.values)
        return None if counts @ fits_point >= counts.sum() / 2 and not is_money else "."
    return "."


def numeric_markers(missing: Iterable[str]) -> np.ndarray:
    """The numbers that mark a missing value, in any spelling. Infinity has either sign."""
    numbers = parse_numbers(list(missing), ".")
    return np.concatenate([numbers, -numbers[np.isinf(numbers)]])
