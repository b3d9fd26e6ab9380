"""A run as one HTML page that needs nothing else."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from paretolearn import __version__
from paretolearn.data.table import counted
from paretolearn.estimators.run import GUESSING, Run
from paretolearn.evaluation.promises import RATES
from paretolearn.report import (
    alarm_rates,
    devices,
    events,
    offers,
    plot_data,
    reasons,
    rivals,
    rules,
    tables,
    windows,
    wording,
)
from paretolearn.report.charts import front_charts, lines_chart
from paretolearn.report.details import details_of
from paretolearn.report.glossary import TERMS
from paretolearn.report.residuals import residuals_of
from paretolearn.report.units import Measure

_DIGITS_OF_A_DIGEST = 12
_STOP_REASONS = {
    "converged": "when it stopped improving",
    "interrupted": "by Ctrl-C",
    "max_time": "at the time limit",
}


@dataclass(frozen=True)
class Shell:
    """How the command line says things, which the page only repeats.

    Attributes
    ----------
    commands : callable
        For a point: the commands that can work, among ``"predict"`` and the exports, such as
        ``"c"``. They are run in the page's folder.
    pick : callable
        The `pick` command with some settings, such as ``{"index": 3, "recall": 0.9}``.
    spelled : callable
        A notice, with the settings in it spelled as flags.
    """

    commands: Callable[[int], dict[str, str]]
    pick: Callable[[dict[str, Any]], str]
    spelled: Callable[[str], str]


def render_report(run: Run, shell: Shell) -> str:
    """The page of `run`. It is written on the picked point, and its script can show any other."""
    details = details_of(run)
    for index, point in enumerate(details["points"]):
        point |= _in_words(run, index, shell)
    points = range(len(run.front))
    return (
        _templates()
        .get_template("report.html")
        .render(
            run=run,
            version=__version__,
            shell=shell,
            details=details,
            picked=details["points"][run.point],
            comparison=tables.comparison_table(run, run.point),
            measure=wording.held_out_measure(run),
            baseline=rivals.best_baseline(run),
            guessing=GUESSING,
            teacher_note=wording.teacher_note(run),
            refit_note=wording.refit_note(run),
            search=_search(run) if run.was_searched else None,
            limits=devices.limits_section(run),
            rules=rules,
            rule_form=_rule_form(run, shell) if offers.takes_rules(run) else None,
            reasons=[reasons.section_of(run, point) for point in points if run.model._has_programs],
            drawings=windows.drawings_of(run),
            filters=windows.main_filters(run),
            spectrograms=windows.spectrograms_of(run),
            events=events.section_of(run),
            residuals_of=residuals_of,
            alarms_of=alarm_rates.section_of,
            terms=TERMS,
        )
    )


def render_card(run: Run) -> str:
    """How the picked point decides, on a page of its own to print and to sign."""
    part, explainer = reasons.section_of(run, run.point), reasons.explainer_of(run, run.point)
    if not part["title"]:
        raise ValueError(
            "Only a scorecard, rules, a tree or a linear model can be printed as a card, and this "
            f"point has {wording.model_of(run, run.point)}. Pick another, or fit with "
            "`families=scorecard`."
        )
    found = run.scores[run.point].measures if run.point in run.scores else {}
    if run.decision is not None:  # which changes the answers, and not the order of the scores
        found = {name: value for name, value in found.items() if name == "1 - roc_auc"}
    scores = ", ".join(f"{Measure(name).title} {Measure(name).text(found[name])}" for name in found)
    program = json.dumps(explainer.program.to_dict(), default=int)
    return (
        _templates()
        .get_template("card.html")
        .render(
            run=run,
            version=__version__,
            title=f"{part['title']} for {', '.join(run.model.schema_.target_columns) or 'y'}",
            model=wording.model_of(run, run.point),
            scores=scores and f"On {counted(run.n_held_out_rows, 'held-out row')}: {scores}.",
            part=part,
            rules=rules,
            digest=sha256(program.encode()).hexdigest()[:_DIGITS_OF_A_DIGEST],
        )
    )


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("paretolearn.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"counted": counted, "whole": "{:,}".format}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return templates


def _in_words(run: Run, point: int, shell: Shell) -> dict[str, Any]:
    """`texts` fills each element whose ``data-text`` has that key."""
    verdict, caveat = wording.verdict_on(run, point)
    differences = rivals.differences(run, point)
    own, *others = tables.comparison_table(run, point).rows
    texts = {
        "verdict": verdict,
        "caveat": caveat,
        "model": wording.model_of(run, point),
        "size": wording.size_of(run, point),
        "cost": devices.cost_of(run, point),
        "why": wording.why_this_point(run, point),
        "scope": wording.scope_of_mistakes(run, point),
    }
    if run.was_searched:
        texts |= _pick(run, point, shell)
    return {
        "texts": texts | windows.texts_of(run, point) | shell.commands(point),
        "scores": own,
        "gaps": [
            [rivals.finding(run, differences[name]), row[-1]] if name in differences else ["", "-"]
            for name, row in zip(run.baselines, others, strict=True)
        ],
    }


def _pick(run: Run, point: int, shell: Shell) -> dict[str, str]:
    """The command that picks the point, with the RUN's rule if the point can keep it."""
    settings: dict[str, Any] = {"index": point}
    purpose = "Make it the point that commands use when they name none"
    if run.decision is not None and not offers.refusal_of(run, point, run.decision):
        settings, purpose = settings | run.decision, f"{purpose}, with the same rule"
    elif rules.has_rule(run, point):  # it needs the higher limits that it was picked within
        settings, purpose = run.limits | (run.decision or {}), f"{purpose}, with the same rule"
    elif run.decision is not None:
        purpose += ". It cannot keep the rule, which this removes"
    return {"pick": shell.pick(settings), "picking": f"{purpose}. Then reload this page."}


def _rule_form(run: Run, shell: Shell) -> dict[str, Any]:
    """The parts of the commands that the form writes, its answers, and what it starts with."""

    def flags(**settings: Any) -> str:
        return shell.pick(settings).removeprefix(shell.pick({}))

    targets, rule = run.model._targets, run.decision or {}
    rate = next((rate for rate in RATES if rate in rule), None)
    named = rule.get("positive", run.positive_class)
    return {
        "rate": rate,
        "target": f"{round(100 * rule[rate], 6):g}" if rate else "",
        "names": [str(target) for target in targets],
        "named": [str(name) for name in (named if isinstance(named, list) else [named])],
        "script": {
            "picks": [shell.pick({"index": point}) for point in range(len(run.front))],
            "rates": {rate: flags(**{rate: ""}).removesuffix("''") for rate in RATES},
            "positives": [flags(positive=target) for target in targets],
            "eachAnswers": len(run.model.search_._summaries[0].answers) == len(targets),
            "offers": offers.packed_offers(run, shell.spelled),
        },
    }


def _search(run: Run) -> dict[str, Any]:
    found = plot_data.front_scatter(run.front, run.point)
    charts, history = front_charts(found, plot_data.held_out_scatter(run)), run.model.history_
    if run.model.n_generations_:
        charts["progress"] = lines_chart(plot_data.progress_lines(history))
        charts["growth"] = lines_chart(plot_data.front_size_lines(history))
    return charts | {
        "shade": None if run.cost.is_for_programs else found.shade,
        "points": tables.points_table(run),
        "ending": _STOP_REASONS.get(run.model.stop_reason_, "as planned"),
    }
