"""The order in which to do work that may be cut short."""

import numpy as np


def coarse_to_fine(count: int) -> list[int]:
    """The last position, the first, then always the one farthest from those taken.

    Every beginning of this order is spread over the whole range.
    """
    order: list[int] = []
    distances = np.full(count, np.inf)
    for _ in range(count):
        order.append(int(distances.argmax()) if order else count - 1)
        distances = np.minimum(distances, np.abs(np.arange(count) - order[-1]))
    return order
