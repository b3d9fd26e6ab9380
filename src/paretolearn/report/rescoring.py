"""What `score` says of a RUN on new rows, in tables and in sentences."""

import json
import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from paretolearn.data.table import listed
from paretolearn.estimators.rescoring import COVERAGE, Gaps, Rescored
from paretolearn.estimators.run import Run
from paretolearn.evaluation.drift import as_figure
from paretolearn.evaluation.event_curves import FALSE_ALARMS
from paretolearn.evaluation.intervals import Measured
from paretolearn.evaluation.residuals import USUAL_COVERAGE
from paretolearn.evaluation.uncertainty import CONFIDENCE
from paretolearn.report import rules
from paretolearn.report.units import NOT_SCORED, Measure, TextTable, percent
from paretolearn.report.wording import held_out_measure

HOLDS, DOUBTFUL, BROKEN = "holds", "in doubt", "broken"

_INTERVAL = f"{CONFIDENCE:.0%} interval"
_HIGHER_IS_BETTER = ("average_precision", COVERAGE, "micro_f1", "precision", "r2", "recall")
_LARGE_SHIFT, _MOST_COLUMNS = 0.25, 12
# By chance, the shift times the number of rows is chi-squared with about ten degrees of freedom.
_SHIFT_BY_CHANCE = 20
# The measure that each argument of `decide` sets a target for.
_BOUND_BY = {
    "precision": "precision",
    "recall": "recall",
    "max_error": "error",
    "false_alarm_rate": "false_alarm_rate",
    FALSE_ALARMS: FALSE_ALARMS,
}


class Promised(NamedTuple):
    """A figure on the new rows, beside what validation found. Only some have a `target`."""

    name: tuple[str, ...]
    expected: float
    target: float | None
    found: Measured

    @property
    def status(self) -> str | None:
        """Broken if the whole interval misses the target, and in doubt if only the figure does."""
        if self.target is None:
            return None
        sign = 1 if self.name[-1] in _HIGHER_IS_BETTER else -1
        if max(sign * self.found.low, sign * self.found.high) < sign * self.target:
            return BROKEN
        return HOLDS if sign * self.found.value >= sign * self.target else DOUBTFUL

    @property
    def title(self) -> str:
        measure = "cost of a row" if self.name[-1] == "cost" else Measure(self.name[-1]).title
        return ": ".join([*self.name[:-1], measure])

    def text(self, value: float | None) -> str:
        return rules.figure_text(self.name[-1], value)

    @property
    def interval(self) -> str:
        if not math.isfinite(self.found.high - self.found.low):
            return "unknown"
        return f"{self.text(self.found.low)} to {self.text(self.found.high)}"


def promises_of(new: Rescored) -> list[Promised]:
    run = new.run
    if (COVERAGE,) in new.promised:
        expected = run.picked._selected[0]._margin.coverage
        return [Promised((COVERAGE,), expected, expected, new.promised[COVERAGE,])]
    if not new.promised:
        return []
    table, rule = run.picked.expected_, _rule_of(run)
    targets = {_BOUND_BY[name]: rule[name] for name in rule if name in _BOUND_BY}
    found = []
    for name, (expected, _, high) in zip(rules.figures_of(run), table.to_numpy(), strict=True):
        # The lowest cost is no number, so what was promised is the end of its interval.
        target = high if name[-1] == "cost" else targets.get(name[-1])
        found.append(Promised(name, expected, target, new.promised[name]))
    return found


def promise_table(promises: list[Promised]) -> TextTable:
    header = ["measure", "promised", "expected", "new", _INTERVAL, ""]
    rows = [
        [own.title, *map(own.text, (own.target, own.expected, own.found.value)), own.interval]
        for own in promises
    ]
    return TextTable(
        header, [[*r, own.status or ""] for r, own in zip(rows, promises, strict=True)]
    )


def verdict_on_promise(run: Run, promises: list[Promised]) -> str:
    """It is about the figure that does worst."""
    if not (bound := [own for own in promises if own.status]):
        return "A threshold of your own promises no figure. The table has what it gives now."
    worst = max(bound, key=lambda own: (HOLDS, DOUBTFUL, BROKEN).index(own.status or HOLDS))
    subject = f"The promise of {_aim_of(run, worst)}"
    if math.isnan(worst.found.value):
        return f"{subject} cannot be checked: no row counts towards the {worst.title}."
    figure = f"{_is(worst.title)} {worst.text(worst.found.value)} ({_INTERVAL} {worst.interval})"
    if worst.status == BROKEN:
        return f"{subject} no longer holds: the {figure}. Fit again, with the new rows."
    if worst.status == DOUBTFUL:
        return f"{subject} may still hold: the {figure}, which misses it by no more than chance."
    return f"{subject} still holds: the {figure}."


def measures_table(new: Rescored) -> TextTable:
    """Each measure on the fit's held-out rows, and on the new ones."""
    run, before = new.run, _held_out(new.run)
    rows = []
    for name in sorted(new.measures, key=lambda name: name != run.measure):
        measure, found = held_out_measure(run, name), new.measures[name]
        then = measure.text(before[name]) if name in before else NOT_SCORED
        rows.append([measure.title, then, measure.text(found.value), _interval(measure, found)])
    title = "measure" + ", without the rule" * (run.decision is not None)
    return TextTable([title, "held out in the fit", "new", _INTERVAL], rows)


def verdict(new: Rescored) -> str:
    """Whether the RUN's own measure has changed by more than both sets of rows leave to chance."""
    run, name = new.run, _leading(new.run, new.measures)
    measure, found = held_out_measure(run, name), new.measures[name]
    said = f"On {new.extent}, the {_is(measure.title)} {measure.text(found.value)}"
    if (before := _held_out(run).get(name)) is None or not math.isfinite(found.high - found.low):
        return f"{said}."
    is_worse = found.value > before
    reach = found.value - found.low if is_worse else found.high - found.value
    # The held-out rows are taken to vary as the new ones do.
    reach *= math.sqrt(1 + new.size / max(run.n_held_out_rows, 1))
    change = "no measurable change from"
    if abs(found.value - before) > reach:
        change = "worse than" if is_worse else "better than"
    return f"{said}: {change} the {measure.text(before)} that was held out in the fit."


def comparison(new: Rescored, found: Gaps, names: tuple[str, str]) -> tuple[TextTable, str]:
    """Two RUNs on the same rows, as a table and in a sentence."""
    leading, rows, sentence = _leading(new.run, found), [], ""
    for name in sorted(found, key=lambda name: name != leading):
        measure, (own, rival, gap) = held_out_measure(new.run, name), found[name]
        texts = measure.text(own), measure.text(rival)
        better = names[(gap.gap > 0) != (name in _HIGHER_IS_BETTER)] if gap.is_measurable else ""
        rows.append([measure.title, *texts, measure.change(gap.gap), measure.interval(gap), better])
        if name == leading:
            finding = f"{better} is better" if better else "no measurable difference"
            sentence = (
                f"On the same {new.extent}, the {_is(measure.title)} {texts[0]} for {names[0]} and "
                f"{texts[1]} for {names[1]}: {finding}."
            )
    header = ["measure", *names, "difference", f"paired {_INTERVAL}", "better"]
    return TextTable(header, rows), sentence


def drift_table(drift: pd.DataFrame) -> TextTable:
    """The most changed columns, without the figures that none of them has."""
    shown, columns = drift.head(_MOST_COLUMNS), {}
    columns[f"drift, by {drift.index.name}"] = [*map(str, shown.index)]
    for name, values in shown.drop(columns="far_off").dropna(axis=1, how="all").items():
        is_share = name.endswith(("missing", "categories", "range"))
        text = "{:.2f}".format if name == "shift" else "{:.1%}".format if is_share else as_figure
        title = "was" if name.startswith("training_") else name.replace("_", " ")
        columns[f"{name}:{title}"] = [NOT_SCORED if np.isnan(v) else text(v) for v in values]
    columns[""] = ["far off" * is_far for is_far in shown["far_off"]]
    table = TextTable.of(columns)
    return TextTable([title.rpartition(":")[2] for title in table.header], table.rows)


def verdict_on_drift(new: Rescored, drift: pd.DataFrame) -> str:
    noun, far_off = drift.index.name, drift.index[drift["far_off"]].tolist()
    is_large = drift["shift"] >= _LARGE_SHIFT + _SHIFT_BY_CHANCE / max(new.size, 1)
    shifted = drift.index[is_large & ~drift["far_off"]].tolist()
    said = [f"Far from the training data: {listed(far_off)}. Check their units and their source."]
    said = said if far_off else [f"No {noun} that the model reads is far from the training data."]
    if shifted and not new.run.events:  # whose training windows hold more events than a stream does
        said.append(f"These have a large shift: {listed(shifted)}.")
    if len(drift) > _MOST_COLUMNS:
        said.append(f"The table has the most changed of {len(drift):,} {noun}s.")
    return " ".join(said)


def as_plain_data(
    new: Rescored, promises: list[Promised], drift: pd.DataFrame | None, gaps: Gaps
) -> dict[str, Any]:
    """All the figures, for JSON. One that is unknown is None."""
    before, found = _held_out(new.run), {"measures": {}, "promise": {}, "against": {}}  # type: ignore[var-annotated]
    for name, own in new.measures.items():
        measure = held_out_measure(new.run, name)
        values = measure.shown(np.array([before.get(name, np.nan), own.value]))
        found["measures"][measure.title] = _numbers(
            "held_out new low high", *values, *_ends(measure, own)
        )
    for each in promises:
        figures = each.target, each.expected, each.found.value, each.found.low, each.found.high
        found["promise"][each.title] = _numbers("promised expected new low high", *figures)
        found["promise"][each.title]["status"] = each.status
    for name, (value, rival, gap) in gaps.items():
        measure = held_out_measure(new.run, name)
        changes = np.array([gap.gap, gap.low, gap.high]) * (-1 if measure.is_score else 1)
        figures = measure.shown(value), measure.shown(rival), changes[0], *sorted(changes[1:])
        found["against"][measure.title] = _numbers("new other difference low high", *figures)
    return found | {"drift": None if drift is None else json.loads(drift.to_json(orient="index"))}


def _is(title: str) -> str:
    return f"{title} {'are' if title.startswith(('false alarms', 'missed')) else 'is'}"


def _numbers(names: str, *values: float | None) -> dict[str, Any]:
    known = (None if v is None or not math.isfinite(v) else float(v) for v in values)
    return dict(zip(names.split(), known, strict=True))


def _rule_of(run: Run) -> dict[str, Any]:
    """A detector has one from the start."""
    return run.decision or {"false_alarm_rate": run.model.search_.false_alarm_rate}


def _aim_of(run: Run, figure: Promised) -> str:
    if figure.name == (COVERAGE,):
        return f"intervals that hold {percent(min(USUAL_COVERAGE, figure.expected))} of the values"
    if figure.name[-1] == "cost":
        return f"a cost of at most {figure.text(figure.target)} a row"
    if run.decision is None:
        return f"at most {percent(figure.target or 0)} false alarms"
    return rules.aim_of(run)


def _held_out(run: Run) -> dict[str, float]:
    return run.scores[run.point].measures if run.point in run.scores else {}


def _leading(run: Run, measures: dict[str, Any]) -> str:
    """The RUN's own measure, unless these rows cannot give it."""
    return run.measure if run.measure in measures else next(iter(measures))


def _ends(measure: Measure, found: Measured) -> np.ndarray:
    """Of its interval, as the measure is shown, and within what it can be."""
    if not math.isfinite(found.high - found.low):
        return np.full(2, np.nan)
    least, most = (-math.inf, 1) if measure.name == "r2" else (0, measure.span)
    return np.sort(measure.shown(np.clip([found.low, found.high], least, most)))


def _interval(measure: Measure, found: Measured) -> str:
    ends = _ends(measure, found)
    return "unknown" if np.isnan(ends).any() else " to ".join(map(measure.amount, ends))
