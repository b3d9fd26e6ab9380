"""A point's shopping list in words, which the terminal and the page both show."""

from paretolearn.data.table import listed
from paretolearn.features.pareto.shopping import ShoppingList
from paretolearn.model.run import Run
from paretolearn.pareto.costs import PRICE
from paretolearn.report.units import Measure
from paretolearn.report.wording import loss_title

_MOST_NAMES = 8


def bills_of(shopping: ShoppingList) -> list[tuple[tuple[str, ...], float]]:
    """The dearest first, and last the columns that cost nothing."""
    paid = {name for names, _ in shopping.bills for name in names}
    free = tuple(name for name in shopping.columns if name not in paid)
    bills = sorted(shopping.bills, key=lambda bill: -bill[1])
    return [*bills, (free, 0.0)] if free else bills


def next_step(run: Run, point: int, shopping: ShoppingList) -> str:
    """What the next point adds, and what that gains."""
    if (step := shopping.next) is None:
        if (limit := _binding_limit(run, shopping)) is not None:
            return f"Points beyond your limit of {run.cost.phrase(limit)} were not searched."
        return f"No dearer point had a better {loss_title(run.front)}."
    changes = [
        f"{verb} {listed(names, _MOST_NAMES)}"
        for verb, names in (("adds", step.added), ("drops", step.dropped))
        if names
    ]
    price = f", for {PRICE.format(step.extra_size)} more," * (run.cost is PRICE)
    before, after = map(Measure(run.front.loss).text, run.front.objectives[point : point + 2, 0])
    return (
        f"Point {point + 1}{price} {' and '.join(changes)}. "
        f"That takes the {loss_title(run.front)} from {before} to {after}."
    )


def _binding_limit(run: Run, shopping: ShoppingList) -> float | None:
    """The user's limit, unless all columns together are within it."""
    limit, n_columns = run.settings.get("max_size"), len(run.model.encoder_.columns_)
    if limit is None or len(shopping.columns) == n_columns:
        return None
    return limit if run.cost is PRICE or limit < n_columns else None
