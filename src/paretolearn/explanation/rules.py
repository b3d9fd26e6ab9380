"""Rules and trees as lines of conditions and points, which add up to a row's logits."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from math import gcd
from typing import Any, Self

import numpy as np

from paretolearn.explanation.variables import OTHER, Variable, exact_thresholds, owners_of
from paretolearn.program.lowering import uncompiled
from paretolearn.program.ops import Affine, Classes, Conditions, Decision, Rules, Trees, TwoClasses
from paretolearn.program.program import Program
from paretolearn.program.quantised import values_of

ALWAYS, NEVER = "always", "never"

_LARGEST_DRIFT = 0.005
_MOST_DECIMALS = 6
_MOST_TREES = 10  # nobody reads the leaves of more
_BITS_OF_A_STEP = 64


@dataclass(frozen=True)
class Condition:
    """A test of whether any of some inputs is above a threshold. Unless `holds`, its negation.

    A threshold of NaN asks whether the entry is NaN. For any other, NaN counts as `nan_is_above`.
    """

    entries: tuple[int, ...]
    threshold: float
    holds: bool
    nan_is_above: bool = False

    def is_met_by(self, values: np.ndarray) -> bool:
        is_nan = np.isnan(values)
        above = (values.astype(np.float32) > self.threshold) | (is_nan & self.nan_is_above)
        return bool((is_nan if np.isnan(self.threshold) else above).any()) == self.holds


Line = tuple[list[Condition], np.ndarray]


@dataclass(frozen=True, eq=False)
class Card:
    """A scorecard to print: its points, added up exactly, give the model's own answers.

    Attributes
    ----------
    points : dict
        Each rule's points for each score, as logits to within `_LARGEST_DRIFT`. For labels and for
        more than two classes, `ALWAYS` includes the decision's thresholds or offsets.
    decimals : int
        How many the points need.
    threshold : float
        The sum above which the second of two classes is the answer.
    margins : ndarray
        There is no answer for a sum this close to its threshold, or for a smaller lead than this.
    """

    points: dict[str, np.ndarray]
    decimals: int
    threshold: float
    margins: np.ndarray

    @classmethod
    def of(cls, scores: dict[str, np.ndarray], decision: Decision) -> Self:
        """Quantised points often tie. So they stay multiples of one step, which is what rounds."""
        shift, threshold, margins = _limits_of(decision)
        always = scores.get(ALWAYS, 0 * next(iter(scores.values()))) + shift
        rules = {rule: own for rule, own in scores.items() if rule != ALWAYS}
        distinct = np.unique([*rules.values()]) * 2.0**_BITS_OF_A_STEP
        step = gcd(*map(int, distinct)) / 2.0**_BITS_OF_A_STEP or 1 / decision.scale
        # Between steps, only the order of these matters, and rounding must not make any two equal.
        places = np.round(np.append(always, [threshold, 0]) / step, 9) % 1
        for decimals in range(2, _MOST_DECIMALS + 1):
            unit = round(step * decision.scale, decimals)
            rounded = np.round(places * unit, decimals) % (unit or 1)
            is_close = abs(unit / step / decision.scale - 1) <= _LARGEST_DRIFT
            if is_close and len(np.unique(rounded)) == len(np.unique(places.round(9))):
                break
        factor = unit / step if is_close else decision.scale
        lines = {ALWAYS: always} | rules if always.any() else rules
        points = {rule: np.round(factor * own, decimals) for rule, own in lines.items()}
        return cls(points, decimals, round(factor * threshold, decimals), factor * margins)


def _limits_of(decision: Decision) -> tuple[Any, float, np.ndarray]:
    """What it adds to the scores, its threshold and its margins, all in the scores' units."""
    if isinstance(decision, Classes):
        offsets = 0 if decision.offsets is None else values_of(decision.offsets)
        return offsets, 0, np.array([decision.margin])
    is_binary = isinstance(decision, TwoClasses)
    high = values_of(getattr(decision, "threshold" if is_binary else "thresholds"))
    high = np.atleast_1d(0 if high is None else high).astype(float)
    low = high if (own := getattr(decision, "unsure_above", None)) is None else own
    middle, margins = (high + low) / 2, (high - low) / 2
    return (0, middle[0], margins) if is_binary else (-middle, 0, margins)


def scorecard_of(
    program: Program, variables: list[Variable], have_missing: np.ndarray
) -> dict[str, np.ndarray]:
    """Each rule in words, with what it adds to the scores. Other programs than rules have none.

    `have_missing` masks the variables whose missing values are worth a mention.
    """
    wording = _Wording(variables, have_missing)
    points: dict[str, np.ndarray] = {}
    paths: dict[str, list[Condition]] = {ALWAYS: []}
    for conditions, own in _lines(program):
        paths.setdefault(rule := wording(conditions), conditions)
        points[rule] = points.get(rule, 0) + own.astype(float)
    points.pop(NEVER, None)
    if not any(isinstance(step, Rules) for step in program.steps):
        return points
    for rule in [*points][::-1]:  # a rule comes after the one that it extends
        if rule in points and (found := _opposite(rule, paths[rule], points, wording)):
            kept, dropped = sorted([rule, found[0]], key=len)
            moved = points.pop(dropped)
            points[kept], points[found[1]] = points[kept] - moved, points.get(found[1], 0) + moved
    rules = [rule for rule in points if rule == ALWAYS or points[rule].any()]
    rules.sort(key=lambda rule: -np.inf if rule == ALWAYS else -np.abs(points[rule]).max())
    return {rule: points[rule] for rule in rules}


def _opposite(
    rule: str, path: list[Condition], rules: Container[str], wording: "_Wording"
) -> tuple[str, str] | None:
    """Another of `rules` that differs in the side of one test, and the one that both extend.

    Either of the two can then go, if the one that they extend takes its points.
    """
    for test in path[::-1]:  # a test that another implies would hide the opposite
        if wording(rest := [other for other in path if other is not test]) == rule:
            path = rest
    for test in path:
        rest = [other for other in path if other is not test]
        opposite, shared = wording([*rest, replace(test, holds=not test.holds)]), wording(rest)
        if opposite in rules and opposite != shared and (shared in rules or not rest):
            return opposite, shared
    return None


def _lines(program: Program) -> Iterator[Line]:
    """For a chip, the thresholds and the points are those of the integer program."""
    match uncompiled(program).steps:
        case (Conditions() as tests, Rules() as rules, Affine() as affine):
            bias, weights = values_of(affine.bias), values_of(affine.weights)
            if program.device:
                bias, weights = _integer_points(program, len(weights))
            if bias is not None:
                yield [], bias
            thresholds = exact_thresholds(program, tests.inputs, tests.thresholds)
            singles = zip(tests.inputs.tolist(), thresholds.tolist(), strict=True)
            asked = [((entry,), threshold) for entry, threshold in singles]
            asked += [(tuple(members.tolist()), 0.0) for members in tests.sets]
            paths = [[Condition(*asked[c // 2], c % 2 == 0) for c in path] for path in rules.paths]
            yield from zip(paths, weights, strict=True)
        case (Trees() as trees,) if len(trees.roots) <= _MOST_TREES:
            leaves = program.steps[-1].leaves  # type: ignore[attr-defined]
            thresholds = exact_thresholds(program, trees.inputs, trees.thresholds)
            trees = replace(trees, thresholds=thresholds, leaves=leaves)
            for root, owner in zip(trees.roots.tolist(), trees.owners.tolist(), strict=True):
                yield from _leaves(trees, root, owner)


def _integer_points(program: Program, n_rules: int) -> tuple[np.ndarray, np.ndarray]:
    """The scores where no rule holds, and what each rule adds to them."""
    scores = np.eye(n_rules + 1, n_rules, -1) if n_rules else np.zeros((1, program.width))
    start = max((i + 1 for i, s in enumerate(program.steps) if isinstance(s, Rules)), default=0)
    for step in program.steps[start:]:
        scores = step(scores)
    return scores[0], scores[1:] - scores[0]


def _leaves(trees: Trees, root: int, owner: int) -> Iterator[Line]:
    leaves, n_splits = values_of(trees.leaves), len(trees.inputs)
    waiting: list[tuple[int, list[Condition]]] = [(root, [])]
    while waiting:
        node, path = waiting.pop()
        if node >= n_splits:
            points = np.zeros(trees.width).reshape(-1, leaves.shape[1])
            points[owner] = leaves[node - n_splits]
            yield path, points.ravel()
            continue
        test = (int(trees.inputs[node]),), float(trees.thresholds[node])
        goes_high = trees.missing_go_high is not None and bool(trees.missing_go_high[node])
        for is_high in (True, False):
            child = int(trees.children[node, int(is_high)])
            waiting.append((child, [*path, Condition(*test, is_high, goes_high)]))


class _Wording:
    """Puts conditions in words, with one phrase for all those on one variable."""

    def __init__(self, variables: list[Variable], have_missing: np.ndarray) -> None:
        self._variables, self._have_missing = variables, have_missing
        self._owners = owners_of(variables)
        self._first_spellings: dict[frozenset[str], str] = {}
        self._phrase = cache(self._phrase)  # type: ignore[method-assign]

    def __call__(self, conditions: list[Condition]) -> str:
        """The same words for the same phrases, in whatever order they come."""
        phrases = self._phrases(conditions)
        return self._first_spellings.setdefault(frozenset(phrases), " and ".join(phrases) or ALWAYS)

    def _phrases(self, conditions: list[Condition]) -> list[str]:
        by_variable: dict[int, list[Condition]] = {}
        choices = []
        for condition in conditions:
            parts = self._by_variable(condition)
            if condition.holds and len(parts) > 1:
                choices.append([self._phrase(owner, part) for owner, part in parts.items()])
                continue
            for owner, part in parts.items():
                by_variable.setdefault(owner, []).append(part)
        choices += [[self._phrase(owner, *own)] for owner, own in by_variable.items()]
        phrases = [" or ".join(own) for own in choices if own != [ALWAYS]]
        if NEVER in phrases:
            return [NEVER]
        return [f"({p})" if " or " in p and len(phrases) > 1 else p for p in phrases]

    def _by_variable(self, condition: Condition) -> dict[int, Condition]:
        """Split a condition by variable, with entries counted from each variable's first."""
        entries = np.array(condition.entries)
        owners = self._owners[entries]
        entries -= np.searchsorted(self._owners, owners)
        return {
            owner: replace(condition, entries=tuple(entries[owners == owner].tolist()))
            for owner in dict.fromkeys(owners.tolist())
        }

    def _phrase(self, owner: int, *conditions: Condition) -> str:
        variable = self._variables[owner]

        def is_met(entries: np.ndarray) -> bool:
            return all(own.is_met_by(entries[list(own.entries)]) for own in conditions)

        if variable.kind == "term":
            verb = "lacks" if is_met(np.zeros(1)) else "has"
            return f"{variable.column} {verb} {variable.name!r}"
        if variable.kind == "category":
            present = _among(variable, [is_met(entries) for entries in variable.cases.values()])
        else:
            present = _between(variable, conditions)
        takes_missing, name = is_met(variable.fill), variable.name
        if present == ALWAYS:
            return ALWAYS if takes_missing else f"{name} is not missing"
        if present == NEVER:
            return f"{name} is missing" if takes_missing else NEVER
        if not self._have_missing[owner]:
            return present
        if present.startswith(f"{name} is not "):
            return present + (" or is missing" if takes_missing else " and not missing")
        return present + " or is missing" * takes_missing


def _among(variable: Variable, are_met: list[bool]) -> str:
    if all(are_met) or not any(are_met):
        return ALWAYS if are_met[0] else NEVER
    met = list(compress(variable.cases, are_met))
    unmet, name = [case for case in variable.cases if case not in met], variable.name
    if OTHER not in variable.cases:
        return f"{name} is {_listed(met)}"
    # The side with OTHER has the categories that the program does not name, and any new one.
    named, rest = (unmet, met) if OTHER in met else (met, unmet)
    rest = [*rest[:-1], *variable.others]
    if variable.others and len(rest) < len(named):
        if OTHER in met:
            return f"{name} is {_listed(rest)} or new"
        return f"{name} is not {_listed(rest)} and not new"
    return f"{name} is {'not ' * (OTHER in met)}{_listed(named)}"


def _listed(cases: list[str]) -> str:
    return repr(cases[0]) if len(cases) == 1 else f"in [{', '.join(map(repr, cases))}]"


def _between(variable: Variable, conditions: Sequence[Condition]) -> str:
    if any(own.holds and np.isnan(own.threshold) for own in conditions):
        return NEVER
    bounds = [own for own in conditions if not np.isnan(own.threshold)]
    low = max((own.threshold for own in bounds if own.holds), default=-np.inf)
    high = min((own.threshold for own in bounds if not own.holds), default=np.inf)
    if low >= high:
        return NEVER
    phrase = variable.name
    if not np.isinf(high):
        text, is_in = variable.bound(high)
        phrase += f" {'<=' if is_in else '<'} {text}"
    if np.isinf(low):
        return ALWAYS if np.isinf(high) else phrase
    text, is_out = variable.bound(low)
    if np.isinf(high):
        return f"{phrase} {'>' if is_out else '>='} {text}"
    return f"{text} {'<' if is_out else '<='} {phrase}"
