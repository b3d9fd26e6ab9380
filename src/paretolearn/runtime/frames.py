"""The DataFrames and Series of other libraries as those of pandas, so that names are kept."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


def as_pandas(X: Any) -> Any:
    """A table with named columns, such as Arrow's or polars', as a DataFrame; else `X` itself."""
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, np.ndarray):
        return pd.DataFrame(X) if X.dtype.names and X.ndim == 1 else X
    if not hasattr(type(X), "columns"):
        return X
    if hasattr(type(X), "collect"):
        raise ValueError(f"A {type(X).__name__} holds no rows yet. Pass its `.collect()`.")
    if not hasattr(X, "__arrow_c_stream__"):
        return pd.DataFrame(np.asarray(X), columns=list(X.columns)).infer_objects()
    try:
        table = X.to_arrow() if hasattr(X, "to_arrow") else pa.table(X)
        return table.to_pandas(types_mapper=pd.ArrowDtype)
    except pa.ArrowException as error:
        raise ValueError(
            f"The table has a column that cannot be read ({error}). Cast it to numbers or strings."
        ) from error
