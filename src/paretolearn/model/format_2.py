"""A table's compact models of format 2, in the present terms."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from paretolearn.model.compact import CompactPoints
from paretolearn.model.readers import readers_of


def upgrade(model: Any) -> None:
    """Give the programs of a loaded `TableClassifier` the readers that only its encoder held."""
    points = getattr(model, "_points", None)
    if not (isinstance(points, CompactPoints) and points.search.model_.takes_array):
        return
    search, programs = copy(points.search), []
    for program, support in zip(search.models_, search.front_.solutions, strict=True):
        encoder, readers = model.encoder_.only(support), []
        fills = encoder.fill_.astype(np.float32)
        for reader in readers_of(encoder.codings_, fills, model.schema_):
            fill, fills = fills[: reader.width], fills[reader.width :]
            # Each took its four bytes, so that the point keeps its size.
            readers.append(replace(reader, fill=fill) if hasattr(reader, "fill") else reader)  # type: ignore[call-arg]
        programs.append(replace(program, readers=tuple(readers)))
    search.models_ = programs
    search._select(search.point_index_)
    model._points = replace(points, search=search)
