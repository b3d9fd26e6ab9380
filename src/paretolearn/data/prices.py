"""The file of what columns cost."""

from pathlib import Path

import numpy as np

from paretolearn.data.kinds.known import KnownKindReader
from paretolearn.data.loading import blaming
from paretolearn.data.readers import read_source
from paretolearn.data.readers.source import ReadOptions
from paretolearn.data.table import Column, listed

_HEADER = ["columns", "price"]


def load_prices(path: Path, encoding: str = "utf-8-sig") -> dict[str | tuple[str, ...], float]:
    """`ParetoSelector`'s `prices`. A row joins with ``|`` the columns that share one price."""
    options = ReadOptions(encoding=encoding, expected_names=frozenset(_HEADER))
    prices: dict[str | tuple[str, ...], float] = {}
    with blaming(path):
        source = read_source(path, options)
        names = [name.lower() for name in source.feature_names]
        if not set(_HEADER) <= set(names):
            raise ValueError(f"its header must be columns,price; it has {listed(names)}.")
        amounts = KnownKindReader(source, options).read_as(
            names.index("price"), Column("price", "number")
        )
        cells = source.series(names.index("columns")).astype("str").fillna("")
        for row, (cell, price) in enumerate(zip(cells, amounts, strict=True)):
            columns = tuple(name.strip() for name in cell.split("|") if name.strip())
            if not columns or not 0 <= price < np.inf:
                raise ValueError(f"{source.locate(row)} needs columns, and a price of 0 or more.")
            if (key := columns if len(columns) > 1 else columns[0]) in prices:
                raise ValueError(f"{source.locate(row)} prices {cell!r} again. Keep one price.")
            prices[key] = float(price)
    return prices
