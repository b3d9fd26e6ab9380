"""Cells that each hold a list of tags, such as ``bug;ui``."""

import re
from collections.abc import Collection, Sequence

_LIST = re.compile(r"\[.*\]")
_AMOUNT = re.compile(r"-?[\d.]+(,\d+)?")


def tag_separator(cells: Sequence[str]) -> str | None:
    """What separates tags in some distinct `cells`, or None if they are classes."""
    text = "".join(cells)
    if all(map(_LIST.fullmatch, cells)) and ("'" in text or '"' in text):
        return ","
    for separator in ";|":
        if separator in text:
            return separator
    if len(cells) > 20 and all(map(_AMOUNT.fullmatch, cells)):
        return None  # amounts with a decimal comma
    # Classes have commas too, as in "Portland, OR". Unlike their parts, a tag has no fixed place.
    places: dict[str, set[tuple[int, int]]] = {}
    for tags in (split_tags(cell, ",") for cell in cells):
        for place, tag in enumerate(tags):
            places.setdefault(tag, set()).add((place, len(tags)))
    return "," if any(len(found) > 1 for found in places.values()) else None


def likeliest_separator(cells: Sequence[str], known: Collection[str], learned: str) -> str:
    """The separator that gives the most known tags, since another format may use another one."""
    tags = set(known)
    return max(
        [learned, *";|,"],
        key=lambda mark: sum(len(tags.intersection(split_tags(cell, mark))) for cell in cells),
    )


def split_tags(cell: str, separator: str) -> list[str]:
    """The tags in one cell."""
    if cell.startswith("[") and cell.endswith("]"):  # a list as Python or JSON writes it
        tags = [tag.strip().strip("'\"") for tag in cell[1:-1].split(separator)]
    else:
        tags = [tag.strip() for tag in cell.split(separator)]
    return [tag for tag in tags if tag]


def in_order(tags: Collection[str]) -> list[str]:
    """`tags` sorted, with whole numbers first and by their size."""
    return sorted(tags, key=lambda tag: (len(tag) if tag.isdigit() else 2**31, tag))
