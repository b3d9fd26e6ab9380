"""A run in tables of text, which the terminal and the page both show."""

from paretolearn.estimators.run import Run, Score
from paretolearn.evaluation.uncertainty import CONFIDENCE
from paretolearn.pareto.costs import FLASH
from paretolearn.report import devices, rivals, rules
from paretolearn.report.plot_data import has_three_measures
from paretolearn.report.units import NOT_SCORED, Measure, TextTable
from paretolearn.report.wording import criterion_of, held_out_measure, loss_title


def comparison_table(run: Run, point: int) -> TextTable:
    """The point and then the baselines, with all their held-out measures."""
    ours = f"point {point}" if run.was_searched else run.settings["method"]
    ours += ", without its rule" * rules.has_rule(run, point)
    unscored = Score(size=run.front.sizes[point], measures={}, counts=run.front.sizes[:0])
    scores = {ours: run.scores.get(point, unscored)} | run.baselines
    columns = {
        "held out": list(scores),
        run.front.cost: [
            NOT_SCORED if score.size is None else run.cost.format(score.size)
            for score in scores.values()
        ],
    }
    if run.cost is FLASH:  # a baseline's size leaves out its code
        own, *others = columns[FLASH.name]
        columns[FLASH.name] = [
            own,
            *(size if size == NOT_SCORED else f"> {size}" for size in others),
        ]
    some = next(iter([*run.scores.values(), *run.baselines.values()]), unscored)
    for name in sorted(some.measures, key=lambda name: name != run.measure):
        measure = held_out_measure(run, name)
        cells = [
            measure.text(score.measures[name]) if name in score.measures else NOT_SCORED
            for score in scores.values()
        ]
        columns.setdefault(measure.title, cells)
    if any(score.differences for score in run.scores.values()):
        differences, measure = rivals.differences(run, point), held_out_measure(run)
        columns[f"difference, {CONFIDENCE:.0%} interval"] = [""] + [
            measure.interval(differences[name]) if name in differences else NOT_SCORED
            for name in run.baselines
        ]
    return TextTable.of(columns)


def points_table(run: Run) -> TextTable:
    """A row for each point: its size, the search's objectives and, last, its held-out score."""
    front, first, held_out = run.front, Measure(run.front.loss), held_out_measure(run)
    criterion, losses, errors = criterion_of(front)
    columns = {
        "point": [str(point) for point in range(len(front))],
        front.cost: [run.cost.format(size) for size in front.sizes],
    }
    if front.bins is not None:
        columns["bins"] = [f"{count:,}" if count else NOT_SCORED for count in front.bins]
    columns |= devices.columns_of(run)
    columns[loss_title(front, first)] = [first.text(value) for value in front.objectives[:, 0]]
    columns[loss_title(front)] = [criterion.text(value) for value in losses]
    if errors is not None:
        columns["standard error"] = [criterion.amount(error) for error in errors]
    for name, values in (front.details or {}).items():
        columns[Measure(name).title] = [Measure(name).text(value) for value in values]
    if has_three_measures(front):
        for name, values in zip(front.objective_names[1:], front.objectives.T[1:], strict=True):
            columns[Measure(name).title] = [Measure(name).text(value) for value in values]
    columns[f"held-out {held_out.title}"] = [
        held_out.text(run.scores[point].measures[run.measure])
        if point in run.scores
        else NOT_SCORED
        for point in range(len(front))
    ]
    return TextTable.of(columns)
