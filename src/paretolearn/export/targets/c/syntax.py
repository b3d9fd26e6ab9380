"""Numbers, strings and names as C spells them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np


def numbers(values: np.ndarray) -> list[str]:
    """The shortest literals that give exactly these values."""
    if values.dtype.kind != "f":
        return [*map(str, values.tolist())]
    suffix = "f" if values.dtype == np.float32 else ""
    special = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}
    return [special.get(text) or text + suffix for text in values.astype(str).tolist()]


def literal(value: Any) -> str:
    """A string literal of UTF-8 in plain ASCII, which is harmless in a comment too."""
    text = str(value)
    if "\0" in text:
        raise ValueError(f"A string in C cannot hold the NUL in {text!r}.")
    # Two question marks may start a trigraph, and a star beside a slash a comment.
    unsafe = rb"[^ -~]|(?<=\?)\?|(?<=/)\*|\*(?=/)"
    quoted = re.sub(rb'["\\]', rb"\\\g<0>", text.encode())
    return '"' + re.sub(unsafe, lambda match: b"\\%03o" % match[0][0], quoted).decode() + '"'


def check_stem(stem: str) -> None:
    if re.search(r"""["'\\\x00-\x1f]|\?\?""", stem):
        raise ValueError(f"C cannot include a header called {stem + '.h'!r}. Use a plainer name.")


def prefix_of(stem: str) -> str:
    """What each public name starts with."""
    return re.sub(r"^(?![A-Za-z])", "model_", _identifier(stem))


def identifiers(names: Iterable[str]) -> list[str]:
    """Distinct endings for C names. One that is taken gains its position."""
    taken: dict[str, None] = {}
    for position, name in enumerate(names):
        ending = _identifier(name) or str(position)
        while ending in taken:
            ending += f"_{position}"
        taken[ending] = None
    return [*taken]


def _identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")
