"""The file of what mistakes cost."""

from pathlib import Path

import numpy as np

from paretolearn.data.loading import blaming
from paretolearn.data.prices import amounts_in, read_under
from paretolearn.data.table import listed

_HEADER = ["true", "predicted", "cost"]


def load_costs(path: Path) -> dict[str, dict[str, float]]:
    """The `costs` of `decide`, with the classes as text."""
    costs: dict[str, dict[str, float]] = {}
    with blaming(path):
        source = read_under(_HEADER, path, "utf-8-sig")
        names = [name.lower() for name in source.feature_names]
        if not set(_HEADER) <= set(names):
            raise ValueError(
                f"its header must be true,predicted,cost, over a line for each mistake, such as "
                f"yes,no,10. It has {listed(source.feature_names)}."
            )
        *classes, amounts = (source.cells(names.index(name)) for name in _HEADER)
        columns = [cells.spread(cells.values, "").tolist() for cells in classes]
        lines = zip(*columns, amounts_in(source, amounts, None, "cost"), strict=True)
        for row, (true, predicted, cost) in enumerate(lines):
            if not (true and predicted and np.isfinite(cost)):
                raise ValueError(f"{source.locate(row)} needs two classes and a cost.")
            if predicted in costs.setdefault(true, {}):
                raise ValueError(f"{source.locate(row)} gives that mistake's cost again. Keep one.")
            costs[true][predicted] = float(cost)
    return costs
