"""The user's own columns, such as an ID, which `predict` carries into its output unchanged."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from paretolearn.data.dataset import Schema
from paretolearn.data.loading import blaming
from paretolearn.data.matching import options_like
from paretolearn.data.readers.columnar import Columnar
from paretolearn.data.readers.source import Source
from paretolearn.data.selection import Selection, select_columns
from paretolearn.data.signals import folders
from paretolearn.data.signals.formats import TABLE
from paretolearn.data.signals.loading import DataFiles
from paretolearn.data.signals.logs import read_logs

# A spreadsheet keeps 15 digits of a number, and none of its leading zeros.
_WHOLE_NUMBER = r"0|-?[1-9][0-9]{0,14}"


def own_columns(source: Source, selection: Selection) -> pd.DataFrame:
    """Text stays as it is spelled, unless a number would be written in just the same way."""
    names = source.feature_names
    positions = select_columns(selection, names, "id")
    return pd.DataFrame({names[position]: _unchanged(source, position) for position in positions})


def own_columns_of_recordings(
    path: Path, schema: Schema, selection: Selection, places: pd.DataFrame, **options: Any
) -> pd.DataFrame:
    """Their values at some `places`: each a ``row`` from 1, in a ``file`` if there are several."""
    options.pop("sample_rate", None)
    with blaming(path), folders.files_in(path) as everything:
        files = DataFiles.among(everything, path)
        if files.format != TABLE:
            raise ValueError("`id` names columns of a table, and these recordings have none.")
        log = read_logs(files.files, options_like(schema, options))
        columns = own_columns(log.source, selection)
    numbers = pd.Index(files.names).get_indexer(places["file"]) if "file" in places else 0
    span = int(log.rows.max()) + 1
    rows = np.searchsorted(log.files.astype(int) * span + log.rows, numbers * span + places["row"])
    return columns.iloc[rows]


def beside(own: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """`own` columns first. An answer with the name of one, as the target's is, is renamed."""
    renamed = answers.rename(columns={name: f"predicted {name}" for name in own})
    return pd.concat([own.reset_index(drop=True), renamed], axis=1)


def _unchanged(source: Source, position: int) -> pd.Series:
    if not isinstance(source, Columnar):
        return source.series(position).convert_dtypes()
    cells = source.X.column(position).to_pandas(integer_object_nulls=True)
    if source.columns[position].kind != "text":
        return cells.convert_dtypes()
    cells = cells.mask(cells == "")
    is_whole = cells.dropna().str.fullmatch(_WHOLE_NUMBER).all()
    return pd.to_numeric(cells).astype("Int64") if is_whole else cells
