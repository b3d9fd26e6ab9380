"""What `pick` would say of each precision, recall and error that the page's reader can ask for.

The page only looks these answers up. They come from the code that `pick` runs.
"""

import gzip
import json
from base64 import b64encode
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from paretolearn.estimators.run import Run
from paretolearn.evaluation.promises import RATES, offers
from paretolearn.evaluation.summary import Summary
from paretolearn.pareto.front import cycles_of
from paretolearn.program.ops import Trees
from paretolearn.report.rules import figure_text

_STEPS = 1000  # a target is a whole number of tenths of a percent
_TARGETS = np.arange(1, _STEPS) / _STEPS
# The words of a refusal are taken from that of a target which no rows can support.
_OUT_OF_REACH = {"precision": 0.999999, "recall": 0.999999, "max_error": 1e-06}


def takes_rules(run: Run) -> bool:
    is_about_rows = run.cost.is_for_programs and run.events is None
    return is_about_rows and isinstance(run.model.search_._summaries[0], Summary)


def refusal_of(run: Run, point: int, rule: dict[str, Any]) -> str:
    """Why ``pick --index`` would refuse the rule for the point, or nothing if it would not."""
    try:
        replace(run, point=point, limits={}).deciding(rule, move=False)
    except ValueError as refusal:
        return str(refusal)
    return ""


def packed_offers(run: Run, spelled: Callable[[str], str]) -> str:
    """The steps of each point, rate, and class or label: as JSON, compressed, in base 64.

    A step holds from its first target up to that of the next. It is that target in thousandths,
    and then either the `figures`, or the parts of a `refusal` between which the target belongs.
    """
    points = [_Offers(run, point, spelled).by_rate() for point in range(len(run.front))]
    content = json.dumps(points, separators=(",", ":")).encode()
    return b64encode(gzip.compress(content, 6, mtime=0)).decode()


class _Offers:
    """Those of one point."""

    def __init__(self, run: Run, point: int, spelled: Callable[[str], str]) -> None:
        self._run, self._point, self._spelled = run, point, spelled
        self._summary = run.model.search_._summaries[point]
        self._program = run.model.search_.models_[point]
        self._past_a_limit: dict[Any, str] = {}

    @cached_property
    def _is_large_tree(self) -> bool:
        """Whether it is of trees, and takes over half of one of its fit's limits on a chip."""
        cycles = cycles_of(self._run.front)
        if cycles is None or not isinstance(self._program.steps[-1], Trees):
            return False
        limits = self._run.model._limits()
        costs = {"max_size": self._run.front.sizes, "max_cycles": cycles}
        return any(2 * costs[name][self._point] > (limits[name] or np.inf) for name in costs)

    def by_rate(self) -> dict[str, list[Any]]:
        curves = dict.fromkeys(RATES, self._summary.targets) | {"max_error": self._summary.answers}
        return {rate: [self._steps(rate, i) for i in range(len(curves[rate]))] for rate in RATES}

    def _steps(self, rate: str, position: int) -> list[dict[str, Any]]:
        thresholds, figures = offers(self._summary, rate, position, _TARGETS)
        numbers = np.vstack([thresholds, *figures.values()])
        numbers[:, np.isnan(thresholds)] = np.inf
        steps = []
        for at in [0, *(np.flatnonzero((numbers[:, 1:] != numbers[:, :-1]).any(axis=0)) + 1)]:
            step: dict[str, Any] = {"from": int(at) + 1}
            if np.isnan(thresholds[at]):
                target = _OUT_OF_REACH[rate]
                step["refusal"] = self._refusal(rate, position, target).split(f"{target:g}", 1)
            elif excess := self._excess(rate, position, float(_TARGETS[at]), thresholds[at]):
                step["refusal"] = [excess]
            else:
                step["figures"] = [figure_text(rate, value) for value in numbers[1:, at]]
            steps.append(step)
        return steps

    def _excess(self, rate: str, position: int, target: float, threshold: float) -> str:
        """The refusal of a rule that takes the point past a limit of its fit.

        Costing every step would be slow. A threshold's cost depends only on its sign and on
        whether it rounds to 0, except in a tree on a chip, whose equal answers are merged.
        """
        in_halves = np.clip(np.ceil(2 * threshold / self._program.decision.scale), -3, 3)
        kind: tuple[Any, ...] = min(position, 1), np.sign(threshold), in_halves
        kind = rate == "max_error", *((position, threshold) if self._is_large_tree else kind)
        if kind not in self._past_a_limit:
            self._past_a_limit[kind] = self._refusal(rate, position, target)
        return self._past_a_limit[kind]

    def _refusal(self, rate: str, position: int, target: float) -> str:
        rule = {rate: target, "positive": self._run.model._targets[position]}
        return self._spelled(refusal_of(self._run, self._point, rule))
