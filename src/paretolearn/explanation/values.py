"""A regressor's logits, and the shares of them, in the units of its target."""

import numpy as np

from paretolearn.explanation.rules import ALWAYS, Card
from paretolearn.program.ops import Value

_DIGITS_OF_THE_SPREAD = 5


def meaning_of_a_sum(value: Value) -> str:
    """What the lines of `in_units` add up to."""
    bounds = {"least": value.low, "most": value.high}
    limits = " and ".join(f"at {end} {b:,.6g}" for end, b in bounds.items() if b is not None)
    meaning = (
        "the natural logarithm of the prediction" if value.is_exponential else "the prediction"
    )
    return f"{meaning}, which is kept {limits}" if limits else meaning


def in_units(logits: dict[str, np.ndarray], value: Value) -> dict[str, np.ndarray]:
    """The lines of rules or of weights, which add up to logits, as they add up to the value."""
    if not logits:
        return {}
    start, factor = (
        (np.log(value.spread), 1) if value.is_exponential else (value.centre, value.spread)
    )
    lines = {ALWAYS: np.zeros(1)} | {name: factor * own for name, own in logits.items()}
    return lines | {ALWAYS: lines[ALWAYS] + start}


def card_of(lines: dict[str, np.ndarray], value: Value) -> Card:
    """Those lines, rounded for print."""
    size = 1 if value.is_exponential else value.spread
    decimals = max(_DIGITS_OF_THE_SPREAD - 1 - int(np.floor(np.log10(size))), 0)
    points = {rule: own.round(decimals) for rule, own in lines.items()}
    return Card(points, decimals, 0, np.zeros(1))


def shares_in_units(shares: np.ndarray, predicted: np.ndarray, value: Value) -> np.ndarray:
    """From a typical row's logit and each column's share, to parts that add up to `predicted`.

    Where the value is not linear in the logit, a row's shares are all stretched alike.
    """
    value, typical, logits = value.rescaled(1.0), shares[:, :1], shares.sum(axis=1, keepdims=True)
    logits = np.where(np.abs(logits - typical) < 1e-9, typical + 1e-9, logits)
    slopes = (value(logits) - value(typical))[:, None] / (logits - typical)
    parts = slopes * shares[:, 1:]
    return np.column_stack([predicted - parts.sum(axis=1), parts])
