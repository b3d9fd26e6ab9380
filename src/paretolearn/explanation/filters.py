"""What the dilated filters of a model on windows respond to, drawn in text."""

import numpy as np
import pandas as pd

from paretolearn.program.ops.dilated import FilterCount
from paretolearn.program.ops.windows import Windows
from paretolearn.program.program import Program

_STRIP = 16  # characters, for the whole window


def filters_of(program: Program) -> dict[str, FilterCount]:
    """The features that count a filter's outputs, by their names."""
    reader = program.readers[0] if program.readers else None
    named = zip(reader.names, reader.features, strict=True) if isinstance(reader, Windows) else ()
    return {name: feature for name, feature in named if isinstance(feature, FilterCount)}


def drawn_filters(program: Program) -> pd.DataFrame:
    """For each such feature, the `shape` that raises it, and `where` in the window it is sought."""
    rows = {
        name: (
            "".join("█" if weight > 0 else "▁" for weight in feature.weights),
            _where(feature, program.readers[0].length),  # type: ignore[attr-defined]
        )
        for name, feature in filters_of(program).items()
    }
    return pd.DataFrame([*rows.values()], [*rows], ["shape", "where"])


def samples_read(feature: FilterCount) -> range:
    return range(feature.start - feature.reach, feature.times[-1] + 1)


def _where(feature: FilterCount, length: int) -> str:
    is_read = np.isin(np.arange(_STRIP), np.array(samples_read(feature)) * _STRIP // length)
    return "".join(np.where(is_read | (len(samples_read(feature)) == length), "━", "·"))
