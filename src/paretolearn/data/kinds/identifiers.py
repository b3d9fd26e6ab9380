"""Recognise columns with a value of their own in each row, from which nothing can be learned."""

import re

import numpy as np

from paretolearn.data.table import Column, Kind

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)$|^id[\W_]|^unnamed( 1|: 0)$)|[a-z]I[dD]$")
_QUANTITY = re.compile(r"[^\w-]*-?\d[\d.,]* ?[^\d\s]{0,8}")  # a number, perhaps with its unit
_VERSION = re.compile(r"\d{1,2}\.\d{1,2}\.\d{1,2}")
_FEW_VALUES = 30
_ROWS_TO_TELL = 10  # with fewer, any column may happen to have no repeats

Verdict = tuple[Kind, str | None]
"""A column's kind, and the rest of a sentence about it, if there is anything to say."""


def is_named_identifier(name: str) -> bool:
    """Whether a column's name is such as ``id``, ``ticket_id`` or ``userId``."""
    return bool(_IDENTIFIER_NAME.search(name))


def kind_of_numbers(name: str, numbers: np.ndarray) -> Verdict:
    """Judge a column by its numbers, without the missing ones."""
    n_distinct = len(np.unique(numbers))
    if _are_too_few(name, n_distinct):
        return "number", None
    # Measurements can be distinct whole numbers too, so it takes the name to be sure.
    are_whole = (numbers == numbers.round()).all()
    if is_named_identifier(name) and n_distinct == len(numbers) and are_whole:
        return _identifier(n_distinct, len(numbers))
    if (numbers == numbers[0] + np.arange(len(numbers))).all() and numbers[0] in (0, 1):
        return "number", "counts the rows. If it is no feature, leave it out."
    return "number", None


def kind_of_words(column: Column, counts: np.ndarray, is_free_text: bool) -> Verdict:
    """Judge a column of categories by how many rows have each."""
    n_distinct, n_rows = int(np.count_nonzero(counts)), int(counts.sum())
    is_unique = n_distinct > 0.9 * n_rows
    seldom_repeats = is_unique or n_distinct > max(_FEW_VALUES, n_rows / 2)
    if _are_too_few(column.name, n_distinct) or not seldom_repeats:
        return "category", None
    if all(map(_VERSION.fullmatch, column.categories)):  # however rare, a version names no row
        return "category", None
    if is_free_text:
        return "text", None
    if not is_named_identifier(column.name) and _have_units(column.categories):
        return "text", "is left out. To use it, write plain numbers, without units or words."
    return _identifier(n_distinct, n_rows) if is_unique else ("category", None)


def _are_too_few(name: str, n_distinct: int) -> bool:
    return n_distinct < (3 if is_named_identifier(name) else _ROWS_TO_TELL)


def _have_units(values: tuple[str, ...]) -> bool:
    n_quantities = sum(bool(_QUANTITY.fullmatch(value)) for value in values)
    return n_quantities > len(values) / 2 and not all(v.lstrip("-").isdigit() for v in values)


def _identifier(n_distinct: int, n_rows: int) -> Verdict:
    return "identifier", (
        f"looks like an identifier, with {n_distinct:,} different values in {n_rows:,} rows, "
        "and is left out."
    )
