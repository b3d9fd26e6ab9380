"""The rule that a point decides by: in words, in figures, and on the held-out rows."""

from typing import Any

import numpy as np
from scipy.special import expit

from paretolearn.estimators.run import Run
from paretolearn.evaluation.event_curves import FALSE_ALARMS, place_of
from paretolearn.evaluation.promises import RATES, Promise, row_outcomes
from paretolearn.evaluation.uncertainty import CONFIDENCE
from paretolearn.pareto.front import Front
from paretolearn.program.ops import TwoClasses
from paretolearn.report import alarms
from paretolearn.report.units import NOT_SCORED, Measure, TextTable, percent

ABOUT_PROMISES = "What is expected comes from the validated rows. The held-out rows only check it."

Figure = tuple[str, ...]
"""The name of a row of `expected_`: a measure, after its label if there are several."""


def has_rule(run: Run, point: int) -> bool:
    return run.decision is not None and point == run.point


def as_picked(run: Run, point: int) -> tuple[Front, int]:
    """A front that has the point, and its place there. A rule can add to a point's costs."""
    return (run.picked.front_, 0) if has_rule(run, point) else (run.front, point)


def is_about_firing(run: Run) -> bool:
    """Whether the rule moves what `detect` fires, and not the answer for a window."""
    if run.decision is None or alarms.are_of(run):
        return False
    return run.events is not None or FALSE_ALARMS in run.decision


def threshold_of(run: Run, point: int) -> float:
    """In logits, that at which the point fires: by its rule, if it has one."""
    curve = run.model.search_._summaries[point].events
    if not has_rule(run, point):
        return curve.trigger.threshold
    return Promise(**run.decision or {}).kept_on_stream(curve, run.model.sample_rate_)[0].threshold


def event_counts(run: Run, point: int) -> np.ndarray:
    """For each class, the point's held-out (found, false, missed)."""
    return run.scores[point].curves["counts"][place_of(threshold_of(run, point))]


def event_figures(run: Run, point: int) -> dict[str, float]:
    """As in `expected_`, for the held-out recordings."""
    if run.events is None or point not in run.scores:
        return {}
    found, false, missed = event_counts(run, point).sum(axis=0)
    per_hour = 3600 * (run.model.sample_rate_ or np.nan) / run.events.n_samples
    return {
        FALSE_ALARMS: false * per_hour,
        "recall": found / (found + missed or np.nan),
        "precision": found / (found + false or np.nan),
    }


def aim_of(run: Run) -> str:
    """Such as "a precision of at least 80% for 'yes'"."""
    rule = run.decision or {}
    if "false_alarm_rate" in rule:
        return f"at most {percent(rule['false_alarm_rate'])} false alarms"
    if FALSE_ALARMS in rule:
        return f"at most {rule[FALSE_ALARMS]:g} false alarms an hour"
    if "costs" in rule:
        return "the lowest expected cost"
    if "max_error" in rule:
        return f"an error of at most {percent(rule['max_error'])} among its answers"
    named = rule.get("positive")
    names = named if isinstance(named, list) else [named]
    about = (
        "its events"
        if run.events
        else (
            f"each {run.task.noun}"
            if named is None
            else ", ".join(repr(str(name)) for name in names)
        )
    )
    if "threshold" in rule:
        return f"a threshold of {rule['threshold']:g} on the probability of {about}"
    name = "precision" if "precision" in rule else "recall"
    return f"a {name} of at least {percent(rule[name])} for {about}"


def promise_of(run: Run) -> str:
    """The rule that the picked point decides by, in a sentence or two."""
    if alarms.are_of(run):
        return alarms.promise_of(run, aim_of(run))
    if "threshold" in (run.decision or {}):
        return f"Point {run.point} has {aim_of(run)}, and gives that answer from there on."
    said = f"Point {run.point} decides for {aim_of(run)}."
    decision = run.picked._compact.models_[0].decision
    if is_about_firing(run):
        odds = np.exp(threshold_of(run, run.point))
        lead = f"{odds:,.1f} times as likely as" if odds > 1 else "likelier than"
        return f"{said} It fires where a class is {lead} any other."
    if isinstance(decision, TwoClasses):
        first, second = run.model.classes_.tolist()
        chance = expit(decision.scale * decision.threshold)
        if decision.abstains:
            said += f" It answers from a probability of {chance:.3g} on."
        elif (run.decision or {}).get("positive", run.positive_class) == first:
            said += f" It says {str(first)!r} from a probability of {1 - chance:.3g} on."
        else:
            said += f" It says {str(second)!r} above a probability of {chance:.3g}."
    return said + " Where it is unsure, it gives no answer." * decision.abstains


def outcome_of(run: Run) -> tuple[str, str]:
    """What the rule did on the held-out rows, to end a sentence, and any miss of its target."""
    figures, rule, said = held_out_figures(run), run.decision or {}, run.held_out_answers()
    overall = {name[0]: value for name, value in figures.items() if len(name) == 1}
    if said is not None:
        overall |= {name: _held_out(run, (name,), said) for name in ("error", "answered")}
    texts = {name: figure_text(name, value) for name, value in overall.items()}
    labels = run.task.share_phrase
    if texts.get("precision") == NOT_SCORED:
        return "never gives that class", _shortfall(figures, rule)
    clauses = {
        "cost": "costs {cost} a row",
        "precision": "has a precision of {precision} at a recall of {recall}",
        "error": f"answers {{answered}}{labels} and gets {{error}} of those wrong"
        if "max_error" in rule
        else f"gets {{error}}{labels} wrong",
    }
    outcome = ", and ".join(clauses[name].format(**texts) for name in clauses if name in texts)
    return outcome or "has the figures below", _shortfall(figures, rule)


def _shortfall(figures: dict[Figure, float], rule: dict[str, Any]) -> str:
    rate = next((rate for rate in RATES if rate in rule), None)
    if rate is None:
        return ""
    measure, sign = ("error", -1) if rate == "max_error" else (rate, 1)
    found = [value for name, value in figures.items() if name[-1] == measure]
    if not (n_short := sum(sign * value < sign * rule[rate] for value in found)):
        return ""
    which = f" for {n_short:,} of {len(found):,} labels" * (len(found) > 1)
    return f"That misses the target{which}, by chance or because these rows are unlike the others."


def promise_table(run: Run) -> TextTable:
    """What the validated rows lead it to expect, beside what the held-out ones gave."""
    expected, held_out = run.picked.expected_, held_out_figures(run)
    header = ["measure", "expected", f"{CONFIDENCE:.0%} interval", "held out"]
    rows = []
    for name, values in zip(figures_of(run), expected.to_numpy(), strict=True):
        value, low, high, found = (figure_text(name[-1], v) for v in (*values, held_out.get(name)))
        title = ": ".join(
            [*name[:-1], "cost of a row" if name[-1] == "cost" else Measure(name[-1]).title]
        )
        rows.append([title, value, f"{low} to {high}", found])
    return TextTable(header, rows)


def figure_text(measure: str, value: float | None) -> str:
    if value is None or np.isnan(value):
        return NOT_SCORED
    return f"{value:,.4g}" if measure in ("cost", FALSE_ALARMS) else f"{value:.1%}"


def held_out_figures(run: Run) -> dict[Figure, float]:
    """What the picked point's rule gave on the held-out rows, if that is known."""
    if alarms.are_of(run):
        return {(name,): value for name, value in alarms.figures_of(run).items()}
    if is_about_firing(run):
        return {(name,): value for name, value in event_figures(run, run.point).items()}
    if (said := run.held_out_answers()) is None:
        stored = run.held_out_figures()
        return {} if stored is None else dict(zip(figures_of(run), stored["expected"], strict=True))
    return {name: _held_out(run, name, said) for name in figures_of(run)}


def figures_of(run: Run) -> list[Figure]:
    return [key if isinstance(key, tuple) else (key,) for key in run.picked.expected_.index]


def _held_out(run: Run, figure: Figure, said: np.ndarray) -> float:
    y = np.asarray(run.held_out_y)
    values, counts = row_outcomes(figure, y, said, run.model._targets, run.decision or {})
    return float(values[counts].mean()) if counts.any() else np.nan
