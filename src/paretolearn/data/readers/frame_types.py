"""Any library's DataFrame as one of pandas, with the types that a file would give."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from paretolearn.data.readers.arrow_types import left_out, parts_of, vector_names

_NESTED = (list, tuple, np.ndarray, dict, bytes)


def plain_frame(
    X: pd.DataFrame, needed: Collection[str] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """`X` with no nested or Arrow type among the `needed` columns, by default all; and notices."""
    dtypes = X.dtypes.tolist()
    if {*map(type, dtypes)}.isdisjoint((pd.ArrowDtype, np.dtypes.ObjectDType)):
        return X, []
    wanted = None if needed is None else {*needed, *vector_names(needed)}
    found = {
        place: values
        for place, (name, dtype) in enumerate(zip(X.columns.tolist(), dtypes, strict=True))
        if (wanted is None or str(name) in wanted)
        and dtype.__class__ in (pd.ArrowDtype, np.dtypes.ObjectDType)
        and dtype.kind not in "iufb"  # which mean the same to pandas
        and (values := _as_arrow(X.iloc[:, place])) is not None
    }
    if not found:
        return X, []
    columns: list[pd.Series] = []
    notices: list[str] = []
    for place, (name, cells) in enumerate(X.reset_index(drop=True).items()):
        is_plain = place not in found
        columns += [cells] if is_plain else _plain(str(name), found[place], needed or (), notices)
    return pd.concat(columns, axis=1), notices


def _as_arrow(cells: pd.Series) -> pa.Array | None:
    """The column, if Arrow holds it, or if it is nested and Arrow can."""
    if cells.dtype == object:
        is_mixed = infer_dtype(cells) in ("mixed", "bytes")
        if not (is_mixed and all(isinstance(cell, _NESTED) for cell in cells.dropna())):
            return None
    try:
        values = pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return None
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _plain(name: str, values: Any, needed: Collection[str], notices: list[str]) -> Iterator[Any]:
    for part in parts_of(name, values, needed):
        if part.kind == "ignored":
            notices.append(left_out(name, values.type))
        yield (values if part.unit else part.values).to_pandas().rename(part.name)
