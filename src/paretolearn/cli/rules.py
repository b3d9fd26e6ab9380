"""The flags of `pick` that say how a point is to decide."""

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
    return rule | {"positive": positive} if positive else rule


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
    rule = dict(rule)
    if "costs" in rule:
        rule["costs"] = load_costs(rule["costs"])
    if not (run.model.label_names_ or run.events):  # labels are passed on by their names
        named, *others = rule.get("positive") or [run.settings.get("positive")]
        if others:
            raise ValueError("--positive names one class.")
        if named is not None or rule.keys() & {"precision", "recall", "threshold"}:
            classes = run.model.classes_.tolist()
            rule["positive"] = classes[positive_among(classes, named, "This rule")]
    decided = run.deciding(rule, move=may_move)
    if decided.point != run.point:
        notify(f"With this rule point {run.point} would exceed a limit, so another is picked.")
    return decided
