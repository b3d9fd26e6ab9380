"""A front of non-dominated solutions, and the ways to choose one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import moocore
import numpy as np
import pandas as pd

from paretolearn.pareto.costs import COSTS, CYCLES, FEATURES, LEARNERS, RAM, Cost

STANDARD_ERRORS_TO_TELL = 1.645  # a one-sided test at the 5% level
ENOUGH_GROUPS = 10
"""With fewer, a paired test cannot tell even a far worse point from the best."""
_TOLERANCE_WITH_FEW_GROUPS = 0.1


def non_dominated(objectives: np.ndarray) -> np.ndarray:
    """The indices of the rows that no other row dominates; of equal rows, the first."""
    distinct = np.sort(np.unique(objectives, axis=0, return_index=True)[1])
    return distinct[moocore.is_nondominated(objectives[distinct])]


@dataclass(frozen=True, eq=False, repr=False)
class Front:
    """The trade-off that a search found, smallest point first.

    Attributes
    ----------
    objectives : ndarray of shape (n_points, n_objectives)
        All minimised. The first is the error or loss.
    objective_names : tuple of str
    solutions : sequence of n_points arrays
        Code matrices (classes x columns) if the cost is learners, and otherwise boolean masks of
        the features that each point reads.
    sizes : ndarray of shape (n_points,)
        What each point costs.
    validated : bool
        Whether the first objective was measured on rows that the model was not fitted on.
    cost : {"learners", "features", "price", "bytes", "flash"}
        What `sizes` counts. If it is not given, it is learners for matrices and else features.
    loss : str
        What the first objective is, such as ``"error"`` or ``"1 - f1_macro"``. By default its name.
    standard_errors : ndarray of shape (n_points,) or None
        That of the difference between each point's loss and the best point's, from their losses
        on the same rows. So it is 0 for the best point. None for a loss on the training rows.
    criterion : int
        The objective by which points are kept and picked. A front in bytes has the error first,
        and goes by the log loss.
    criterion_errors : ndarray of shape (n_points,) or None
        Its standard errors, if it is not the first.
    ram : ndarray of shape (n_points,) or None
        On a device, the bytes of RAM that each point takes.
    agreement : ndarray of shape (n_points,) or None
        With a teacher that came fitted, the share of the validated rows on which each point finds
        the same class the likeliest.
    details : dict or None
        More figures for each point, by name, such as its missed events and false alarms.
    bins : ndarray of shape (n_points,) or None
        If any point is a scorecard, how many bins each has, besides those for missing values.
    n_parts : int or None
        How many independent rows, groups or blocks of them the standard errors rest on.
    """

    objectives: np.ndarray
    objective_names: tuple[str, ...]
    solutions: Any
    sizes: np.ndarray
    validated: bool = False
    cost: str = ""
    loss: str = ""
    standard_errors: np.ndarray | None = None
    criterion: int = 0
    criterion_errors: np.ndarray | None = None
    ram: np.ndarray | None = None
    agreement: np.ndarray | None = None
    details: dict[str, np.ndarray] | None = None
    bins: np.ndarray | None = None
    n_parts: int | None = None

    def __post_init__(self) -> None:
        if not self.cost:
            are_codes = len(self.solutions) and np.ndim(self.solutions[0]) == 2
            object.__setattr__(self, "cost", (LEARNERS if are_codes else FEATURES).name)
        if not self.loss and self.objective_names:
            object.__setattr__(self, "loss", self.objective_names[0])

    def __len__(self) -> int:
        return len(self.objectives)

    def to_frame(self) -> pd.DataFrame:
        """A row per point, with its size and objectives. The index is what `pick` takes."""
        frame = pd.DataFrame(self.objectives, columns=list(self.objective_names))
        frame = frame.drop(columns=cost_of(self).column, errors="ignore")
        frame.insert(0, cost_of(self).column, self.sizes)
        if self.standard_errors is not None:
            frame.insert(
                2 if self.criterion else frame.shape[1], "standard_error", self.standard_errors
            )
        if self.ram is not None:
            frame[CYCLES.column] = frame[CYCLES.column].astype(int)
            frame[RAM.column] = self.ram
        if self.agreement is not None:
            frame["agreement"] = self.agreement
        if self.bins is not None:
            frame.insert(1, "bins", self.bins)
        return frame.assign(**self.details or {}).rename_axis("point")

    def __repr__(self) -> str:
        return f"Front of {len(self)} points\n{self.to_frame()}"

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=60)


def cost_of(front: Front) -> Cost:
    """What the front's sizes count."""
    return COSTS[front.cost]


def cycles_of(front: Front) -> np.ndarray | None:
    """None unless the front is on a device."""
    if front.ram is None:
        return None
    return front.objectives[:, front.objective_names.index(CYCLES.column)].astype(int)


def take(front: Front, points: Sequence[int] | np.ndarray) -> Front:
    """The front of the given points alone."""
    points = np.asarray(points)
    if isinstance(front.solutions, np.ndarray):
        solutions: Any = front.solutions[points]
    else:
        solutions = [front.solutions[point] for point in points]
    names = "objectives", "sizes", "standard_errors", "criterion_errors", "ram", "agreement", "bins"
    columns = {name: getattr(front, name) for name in names if getattr(front, name) is not None}
    details = front.details and {name: each[points] for name, each in front.details.items()}
    front = replace(front, details=details)
    return replace(front, solutions=solutions, **{name: columns[name][points] for name in columns})


def front_order(objectives: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The indices of the non-dominated candidates, by size and then by first objective."""
    kept = non_dominated(objectives)
    return kept[np.lexsort((objectives[kept, 0], sizes[kept]))]


def front_among(
    objectives: Mapping[str, Any], solutions: Any, sizes: np.ndarray, cost: Cost, loss: str = ""
) -> tuple[Front, np.ndarray]:
    """The front among some candidates, and the position of each of its points among them.

    `objectives` has each candidate's value by the objective's name, the loss first.
    """
    values = np.column_stack([*objectives.values()])
    everyone = Front(values, tuple(objectives), solutions, sizes, cost=cost.name, loss=loss)
    kept = front_order(values, sizes)
    return take(everyone, kept), kept


def choose(
    front: Front, max_size: float | None = None, tolerance: float | None = 0.0, **limits: int | None
) -> int:
    """The smallest point within `tolerance` of the best, among those within the limits.

    With no tolerance, a point is near enough if a paired test cannot tell it from the best. If
    that test rests on only a few groups, the point must also be within a tenth of the best.
    """
    points = within_limits(front, max_size, **limits)
    losses = front.objectives[points, front.criterion]
    errors = front.criterion_errors if front.criterion else front.standard_errors
    slack: Any = (tolerance or 0) * abs(losses.min())
    if tolerance is None and errors is not None:
        slack = STANDARD_ERRORS_TO_TELL * errors[points]
        if has_few_groups(front):
            slack = np.minimum(slack, _TOLERANCE_WITH_FEW_GROUPS * abs(losses.min()))
    close = losses <= losses.min() + slack
    points, losses = points[close], losses[close]
    return int(points[np.lexsort((losses, front.sizes[points]))[0]])


def has_few_groups(front: Front) -> bool:
    return front.n_parts is not None and front.n_parts < ENOUGH_GROUPS


def within_limits(
    front: Front, max_size: float | None, max_cycles: int | None = None, max_ram: int | None = None
) -> np.ndarray:
    """The indices of the points within all the limits, of which there must be one."""
    if max_cycles is None and max_ram is None:
        return within_size(front, max_size)
    if front.ram is None:
        raise ValueError("`max_cycles` and `max_ram` need a front on a chip. Fit with a `device`.")
    costs: Any = np.column_stack([front.sizes, cycles_of(front), front.ram])  # type: ignore[list-item]
    excess = (costs / [limit or np.inf for limit in (max_size, max_cycles, max_ram)]).max(axis=1)
    if excess.min() > 1:
        flash, cycles, ram = costs[excess.argmin()]
        raise ValueError(
            f"No point is within those limits. The nearest is point {excess.argmin()}, with "
            f"{flash} bytes of flash, {cycles} cycles and {ram} bytes of RAM."
        )
    return np.flatnonzero(excess <= 1)


def within_size(front: Front, max_size: float | None) -> np.ndarray:
    """The indices of the points of at most `max_size`, of which there must be one."""
    points = np.flatnonzero(front.sizes <= (np.inf if max_size is None else max_size))
    if not len(points):
        smallest = cost_of(front).exactly(front.sizes.min())
        raise ValueError(f"No point has a size of {max_size} or less: the smallest has {smallest}.")
    return points


def knee(front: Front) -> int:
    """The point farthest below the chord that joins the front's ends; the best if none is below."""
    if len(front) < 3:
        return choose(front)
    points = np.column_stack([front.objectives[:, front.criterion], front.sizes])
    depth = 1 - ((points - points.min(axis=0)) / np.ptp(points, axis=0)).sum(axis=1)
    return int(depth.argmax()) if depth.max() > 1e-9 else choose(front)
