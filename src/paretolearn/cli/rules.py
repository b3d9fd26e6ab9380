"""The flags of `pick` that say how a point is to decide."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from paretolearn.cli.console import notify

if TYPE_CHECKING:
    from paretolearn.estimators.run import Run


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="A rule for its answers")


Precision = Annotated[float | None, _option("P", "The minimum precision, such as 0.8.")]
Recall = Annotated[float | None, _option("R", "The minimum recall, such as 0.9.")]
Costs = Annotated[
    Path | None,
    _option("FILE", "A table of what mistakes cost, with the header true,predicted,cost."),
]
MaxError = Annotated[
    float | None, _option("E", "The maximum error rate. To meet it, unsure rows get no answer.")
]
Threshold = Annotated[
    float | None, _option("P", "Your own cut: answer positive from this probability on.")
]
FalseAlarms = Annotated[
    str | None,
    _option("RATE", "The most false alarms: a share such as 1%, or so many an hour, as in 2/h."),
]
Positives = Annotated[
    list[str] | None,
    _option("NAME", "The class or label that the rule is about. Repeat for more labels."),
]


def given(positive: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The flags that were given, by their names in `decide`."""
    rule = {name: value for name, value in flags.items() if value is not None}
    if len(rule) > 1 or (positive and not rule):
        *others, last = (f"--{name.replace('_', '-')}" for name in flags)
        raise ValueError(f"Give one of {', '.join(others)} and {last}.")
    if "false_alarms" in rule:
        rule = _false_alarms(rule["false_alarms"])
    return rule | {"positive": positive} if positive else rule


def _false_alarms(rate: str) -> dict[str, float]:
    found = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+|\de-\d+)\s*(%|/h|/hour|)\s*", rate)
    if not found or (found[2] in ("", "%") and float(found[1]) >= (100 if found[2] else 1)):
        raise ValueError(
            f"--false-alarms takes a share such as 1% or 0.01, or a rate such as 2/h; got {rate!r}."
        )
    if found[2].startswith("/"):
        return {"false_alarms_per_hour": float(found[1])}
    return {"false_alarm_rate": round(float(found[1]) / (100 if found[2] else 1), 12)}


def applied(run: "Run", rule: dict[str, Any], *, may_move: bool = False) -> "Run":
    """`run` with the `given` rule in the place of its own."""
    from paretolearn.data.prices import load_costs
    from paretolearn.tasks.positive import positive_among

    if not rule:
        if run.decision is not None:
            notify(f"Point {run.point} now decides without a rule: the earlier one is dropped.")
        return replace(run, decision=None)
    if not run.task.takes_rules:
        raise ValueError(
            f"This RUN predicts {run.task.plural}, and has no threshold for a rule to move."
        )
    if hasattr(run.model, "false_alarm_rate"):
        if not rule.keys() <= {"false_alarm_rate", "false_alarms_per_hour"}:
            raise ValueError("A detector's only rule is its rate of false alarms: --false-alarms.")
        return run.deciding(rule, move=False)
    if "false_alarm_rate" in rule:
        raise ValueError(
            "--false-alarms takes a share only for a detector, from `task=anomaly`. For events, "
            "give a rate such as 2/h. For classes, use --precision."
        )
    rule = dict(rule)
    if "costs" in rule:
        rule["costs"] = load_costs(rule["costs"])
    if not (run.model.label_names_ or run.events):  # labels are passed on by their names
        named, *others = rule.get("positive") or [run.settings.get("positive")]
        if others:
            raise ValueError("--positive names one class.")
        is_cut = "threshold" in rule and len(run.task.names) == 2  # with more, it is refused
        if named is not None or is_cut or rule.keys() & {"precision", "recall"}:
            classes = run.model.classes_.tolist()
            rule["positive"] = classes[positive_among(classes, named, "This rule")]
    decided = run.deciding(rule, move=may_move)
    if decided.point != run.point:
        notify(f"With this rule point {run.point} would exceed a limit, so another is picked.")
    return decided
