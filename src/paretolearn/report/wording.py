"""A run in sentences, which the terminal and the page both show."""

from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from paretolearn.data.table import counted, listed
from paretolearn.estimators.event_scores import PLAIN_LOOP
from paretolearn.estimators.run import GUESSING, Run
from paretolearn.evaluation.event_curves import FALSE_ALARMS
from paretolearn.evaluation.uncertainty import CONFIDENCE, Difference
from paretolearn.events.counting import EVENT_ERROR
from paretolearn.features.pareto.shopping import ShoppingList
from paretolearn.features.spar.selector import SparSelector
from paretolearn.pareto.costs import BYTES, FEATURES, FLASH, PRICE
from paretolearn.pareto.front import Front, choose, has_few_groups
from paretolearn.report import alarms, rivals, rules
from paretolearn.report.units import Measure

_UNTESTED = "This RUN holds no test of that difference."
_LEARNERS = {
    "DecisionTreeClassifier": "decision tree",
    "HistGradientBoostingClassifier": "gradient boosting",
    "LogisticRegression": "logistic regression",
    "MLkNN": "ML-kNN",
    "RandomForestClassifier": "random forest",
    "SVC": "SVM",
}

_MOST_NAMES = 8
_FEWEST_TO_TELL = 30


def criterion_of(front: Front) -> tuple[Measure, np.ndarray, np.ndarray | None]:
    """The measure by which points are picked, its values, and their standard errors."""
    if not front.criterion:
        return Measure(front.loss), front.objectives[:, 0], front.standard_errors
    name = front.objective_names[front.criterion]
    return Measure(name), front.objectives[:, front.criterion], front.criterion_errors


def loss_title(front: Front, measure: Measure | None = None) -> str:
    """A measure, by default the criterion, with the rows that it was measured on."""
    title = (measure or criterion_of(front)[0]).title
    return f"{'validated' if front.validated else 'training'} {title}"


def held_out_measure(run: Run, name: str | None = None) -> Measure:
    """One of a score's measures: by default, that by which models are compared."""
    name = name or run.measure
    return Measure(run.task.default_measure if name == "error" else name)


def size_of(run: Run, point: int) -> str:
    """Such as "9 learners", "20 of 1,001 features", "15.7 KB" or "a price of 38.29"."""
    front, place = rules.as_picked(run, point)
    size = front.sizes[place]
    if run.cost is FEATURES:
        return f"{size:,} of {counted(len(run.model.encoder_.columns_), 'feature')}"
    return run.cost.phrase(size)


def verdict(run: Run) -> str:
    """The picked point against the best baseline on held-out rows, on one line."""
    return " ".join(filter(None, verdict_on(run, run.point)))


def verdict_on(run: Run, point: int) -> tuple[str, str]:
    """The verdict on any point, and a second sentence if it needs a caveat."""
    model = f"model {run.cost.preposition} {size_of(run, point)}"
    if point not in run.scores:
        return f"The {model} was not scored on held-out rows.", ""
    if alarms.are_of(run):
        return _verdict_on_alarms(run, point, model)
    if run.events:
        return _verdict_on_events(run, point, model)
    if rules.has_rule(run, point) and not rules.is_about_firing(run):
        outcome, shortfall = rules.outcome_of(run)
        return (
            f"On {_rows_under_rule(run)}, a {model}, set for {rules.aim_of(run)}, {outcome}.",
            shortfall,
        )
    rows = counted(run.n_held_out_rows, "held-out row")
    opening = f"On {rows}, a {model} {_result(run, run.scores[point].measures[run.measure])}"
    return _against_baselines(run, point, opening)


def _verdict_on_alarms(run: Run, point: int, model: str) -> tuple[str, str]:
    """What the detector found, and then how its ranking of the rows compares."""
    aim = f", set for {rules.aim_of(run)}," if rules.has_rule(run, point) else ""
    rows = counted(int(alarms.counts_of(run, point).sum()), "held-out row")
    verdict = f"On {rows}, a {model}{aim} {alarms.outcome_of(run, point)}."
    if not run.baselines:
        return verdict, alarms.ABOUT_SYNTHETIC * (not run.scores[point].counts[1].any())
    opening = f"It {_result(run, run.scores[point].measures[run.measure])}"
    return verdict, " ".join(filter(None, _against_baselines(run, point, opening)))


def _against_baselines(run: Run, point: int, opening: str) -> tuple[str, str]:
    if (best := rivals.best_baseline(run)) is None:
        return f"{opening}.", ""
    differences = rivals.differences(run, point)
    if best not in differences:
        return f"{opening}, beside {_rival(run, best)}.", _UNTESTED

    # Beating a poor baseline is no news unless the point beats guessing too.
    found = {name: rivals.finding(run, differences[name]) for name in differences}
    name = GUESSING if found.get(GUESSING, rivals.BETTER) != rivals.BETTER else best
    if found[name] == rivals.TOO_FEW and found[best] != rivals.WORSE:
        beside = ", and ".join(_rival(run, own) for own in dict.fromkeys([best, name]))
        return f"{opening}, beside {beside}.", _too_few(run, name, differences[name])
    if found[name] == rivals.TOO_FEW:
        return f"{opening}: worse than {_rival(run, best)}.", _too_few(run, name, differences[name])
    if name == GUESSING and found[name] != rivals.BETTER:
        sentence = f"{opening}: as far as they show, no better than {_rival(run, GUESSING)}"
        if found[best] == rivals.WORSE and best != GUESSING:
            return f"{sentence}, and worse than {_rival(run, best)}.", ""
        return f"{sentence}.", _interval(run, differences[GUESSING])
    if found[best] == rivals.ALIKE:
        sentence = f"{opening}: {rivals.ALIKE} from {_rival(run, best)}."
        return sentence, _interval(run, differences[best])
    return f"{opening}: {found[best]} than {_rival(run, best)}.", ""


def _verdict_on_events(run: Run, point: int, model: str) -> tuple[str, str]:
    """What the `model` at `point` did on the held-out recordings, and any caveat."""
    assert run.events is not None
    found, false, missed = rules.event_counts(run, point).sum(axis=0)
    subject = f"a {model}" + (
        f", set for {rules.aim_of(run)}," if rules.has_rule(run, point) else ""
    )
    score = 2 * found / max(2 * found + missed + false, 1)
    verdict = (
        f"In {duration_of(run, run.events.n_samples)} of held-out recordings, {subject} finds "
        f"{found:,} of {counted(found + missed, 'event')} and raises "
        f"{counted(false, 'false alarm')}: an event F1 of {score:.2f}"
    )
    if point == run.model.point_index_ and PLAIN_LOOP in run.baselines:
        plain = 1 - run.baselines[PLAIN_LOOP].measures[EVENT_ERROR]
        verdict += f", against {plain:.2f} in a plain loop"
    rule = (run.decision or {}) if rules.has_rule(run, point) else {}
    figures = rules.event_figures(run, point)
    misses = (
        figures[n] > rule[n] if n == FALSE_ALARMS else figures[n] < rule[n]
        for n in rule
        if n in figures
    )
    if any(misses):
        caveat = "That misses the target, by chance or because these recordings are unusual."
    else:
        caveat = "So few events give only a rough score." * bool(found + missed < _FEWEST_TO_TELL)
    return f"{verdict}.", caveat


def duration_of(run: Run, n_samples: int) -> str:
    if not (rate := run.model.sample_rate_):
        return counted(n_samples, "sample")
    seconds = n_samples / rate
    if seconds > 5400:
        return f"{seconds / 3600:.1f} hours"
    return f"{seconds / 60:.0f} minutes" if seconds > 120 else f"{seconds:.3g} seconds"


def scope_of_mistakes(run: Run, point: int) -> str:
    """What the page says above the point's mistakes, or in their place."""
    if point not in run.scores:
        return "This point was not scored on held-out rows. It can still be picked and used."
    if not rules.has_rule(run, point):
        return "This point is shown as it was fitted, with no rule." * (run.decision is not None)
    if rules.is_about_firing(run):
        return (
            "With its rule." if run.events else "Its rule is for a stream, and changes no window."
        )
    if run.scores[point].outputs is None:
        return "This RUN is too old to count the mistakes of a rule. Fit it again to see them."
    return f"With its rule, on {_rows_under_rule(run)}."


def _rows_under_rule(run: Run) -> str:
    return counted(
        run.n_held_out_rows if run.held_out_y is None else len(run.held_out_y), "held-out row"
    )


def why_picked(run: Run) -> str:
    """Why the picked point was picked."""
    if len(run.front) == 1:
        return "It is the only point." if run.was_searched else "This method fits one model."
    if run.point == (default := run.model.point_index_):
        return _why_default(run)
    return f"It is your own choice. The search chose point {default}."


def why_this_point(run: Run, point: int) -> str:
    """Why any point is picked, or how it differs from the one that is."""
    if point == run.point:
        return why_picked(run)
    if point == run.model.point_index_:
        return f"The search chose it, and you picked point {run.point}. {_why_default(run)}"
    front, (loss, losses, _) = run.front, criterion_of(run.front)
    own, picked = (loss.text(losses[index]) for index in (point, run.point))
    return (
        f"It is not picked. Its {loss_title(front)} is {own}, against {picked} for the picked "
        f"{_named(run, run.point)}."
    )


def _why_default(run: Run) -> str:
    """Why the search chose the point that it did."""
    front, point, limit = run.front, run.model.point_index_, run.settings.get("max_size")
    tolerance = run.model.search_.tolerance
    within = ""
    if limit is not None and front.sizes.min() <= limit < front.sizes.max():
        within = f" within your limit of {run.cost.phrase(limit)}"
    best, (loss, losses, _) = choose(front, limit if within else None), criterion_of(front)
    if losses[point] <= losses[best]:
        return f"It has the {loss.best} {loss_title(front)}{within}."
    if tolerance is None and isinstance(run.model.search_, SparSelector):
        return f"It is the knee of the front, past which the {loss_title(front)} falls slowly."
    rival = f"the best{within}, {_named(run, best)}"
    if tolerance is None:
        near = ", and is at most a tenth" if has_few_groups(front) else ""
        return (
            f"It is the cheapest that cannot be told from {rival}: the difference in "
            f"{loss_title(front)} could be chance{near}."
        )
    return (
        f"It is the cheapest whose {loss_title(front)} is within {100 * tolerance:g}% of {rival}."
    )


def teacher_note(run: Run) -> str:
    """The size and the validated loss of the user's teacher, if there is one."""
    if (teacher := getattr(run.model.search_, "teacher_", None)) is None:
        return ""
    loss = Measure(run.front.loss)
    return (
        f"The teacher, {teacher.name}, takes {BYTES.format(teacher.n_bytes)}, and its "
        f"{loss_title(run.front, loss)} is {loss.text(teacher.loss)}. No point needs it to predict."
    )


def refit_note(run: Run) -> str:
    if run.n_refitted_rows is None:
        return ""
    return (
        f"After scoring, the stored models were trained again on {run.n_refitted_rows:,} "
        f"{run.row_noun}s, held-out ones included. The scores are from before, on "
        f"{run.n_training_rows:,} training {run.row_noun}s."
    )


def model_of(run: Run, point: int) -> str:
    """What kind of model the point is, as a phrase."""
    search = run.model.search_
    if run.cost.is_for_programs:
        return search.descriptions_[point]
    if run.cost.is_for_codes:
        name = _learner_name(search.estimator_)
        return f"an output code over {counted(int(run.front.sizes[point]), f'{name} learner')}"
    n_columns = int(run.front.solutions[point].sum())
    return f"{_learner_name(run.model.classifier_)} on {counted(n_columns, 'column')}"


def _learner_name(learner: Any) -> str:
    if isinstance(learner, Pipeline):
        return _learner_name(learner[-1])
    name = type(learner).__name__
    if name not in _LEARNERS and hasattr(learner, "estimator"):
        return _learner_name(learner.estimator)
    return _LEARNERS.get(name, name)


def _named(run: Run, point: int) -> str:
    return f"point {point} ({run.cost.phrase(run.front.sizes[point])})"


def _result(run: Run, loss: float) -> str:
    measure = held_out_measure(run)
    if run.measure == "error":
        return f"gets {measure.text(loss)}{run.task.share_phrase} wrong"
    if measure.is_score:
        return f"scores {measure.text(loss)} in {measure.title}"
    return f"has {measure.with_article} of {measure.text(loss)}"


def _rival(run: Run, name: str) -> str:
    """Such as "one-vs-one with 45 learners, at 2.04%"."""
    score = run.baselines[name]
    if score.size and run.cost is not FEATURES:
        size = run.cost.phrase(score.size) + " before any code" * (run.cost is FLASH)
        name += f" with {size}" if run.cost.is_for_codes else f" ({size})"
    return f"{name}, at {held_out_measure(run).text(score.measures[run.measure])}"


def _too_few(run: Run, name: str, difference: Difference) -> str:
    question = f"too few to tell whether it is better than {name}"
    if n_groups := rivals.few_groups(run, difference):
        return f"Those rows come from {counted(n_groups, 'group')}, which is {question}."
    return f"Those rows, or the groups among them, are {question}. {_interval(run, difference)}"


def _interval(run: Run, difference: Difference) -> str:
    measure = held_out_measure(run)
    if (interval := measure.interval(difference)) == "unknown":
        return "They give no interval."
    gap = measure.change(difference.gap) + (" percentage points" if measure.is_share else "")
    return f"The difference is {gap}, with a {CONFIDENCE:.0%} interval of {interval}."


def bills_of(shopping: ShoppingList) -> list[tuple[tuple[str, ...], float]]:
    """The columns that are paid for together, with their price: the dearest first."""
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
