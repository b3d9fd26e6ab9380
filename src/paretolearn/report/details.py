"""What the page's script needs to show any point: plain data, packed where it is large."""

from base64 import b64encode
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from paretolearn.estimators.run import Run, Score
from paretolearn.pareto.costs import PRICE
from paretolearn.report import plot_data, rivals, rules, wording

_MOST_TERMS = 6


def details_of(run: Run) -> dict[str, Any]:
    """The names that all points share, and under ``"points"`` what each has of its own."""
    points: list[dict[str, Any]] = [{} for _ in range(len(run.front))]
    shared: dict[str, Any] = {}
    if run.recordings is None:
        shared |= (_add_codes if run.cost.is_for_codes else _add_columns)(run, points)
        shared |= _add_terms(run, points)
    views = {"confusion": _add_confusions, "label_scores": _add_labels}
    shared |= views.get("events" if run.events else run.task.outcome_view, _mark_scored)(
        run, points
    )
    if run.cost.is_for_columns:
        shared |= _add_shopping_lists(run, points)
    return shared | {"targets": run.target_names, "points": points}


def _add_codes(run: Run, points: list[dict[str, Any]]) -> dict[str, Any]:
    for point, solution in zip(points, run.front.solutions, strict=True):
        code = np.asarray(solution)
        point["code"] = {"shape": code.shape, "yes": _bits(code > 0), "no": _bits(code < 0)}
    return {}


def _add_columns(run: Run, points: list[dict[str, Any]]) -> dict[str, Any]:
    """Only the columns that some point uses, the most used first."""
    shares, names = run.front.solutions.mean(axis=0), run.model.encoder_.columns_
    used = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    for point, mask in zip(points, run.front.solutions, strict=True):
        point["columns"] = _bits(mask[used])
    return {"columns": [names[column] for column in used], "shares": shares[used].round(4).tolist()}


def _add_shopping_lists(run: Run, points: list[dict[str, Any]]) -> dict[str, Any]:
    """Points share most of their lines, so each line is held once, and a point has a mask."""
    lists = [run.model.shopping_list(index) for index in range(len(points))]
    for index, (point, own) in enumerate(zip(points, lists, strict=True)):
        point["next"] = wording.next_step(run, index, own)
    pairs = [[(name, *others) for name, others in own.substitutes.items()] for own in lists]
    shared: dict[str, Any] = {"substitutes": _pool(points, "substitutes", pairs)}
    if run.cost is PRICE:
        # Two prices may fall on the same columns, so a bill is numbered among its equals.
        bills = [
            [(-price, names, n) for (names, price), times in counts.items() for n in range(times)]
            for counts in (Counter(wording.bills_of(own)) for own in lists)
        ]
        pool = _pool(points, "bills", bills)
        shared["bills"] = [(names, PRICE.format(-price)) for price, names, _ in pool]
        for point, own in zip(points, lists, strict=True):
            point["total"] = PRICE.format(own.size)
    return shared


def _pool(points: list[dict[str, Any]], key: str, lines: list[list[Any]]) -> list[Any]:
    """The distinct lines, sorted. Each point gets the mask of its own."""
    pool = sorted(set().union(*lines))
    for point, own in zip(points, map(set, lines), strict=True):
        point[key] = _bits(np.array([line in own for line in pool], dtype=bool))
    return pool


def _add_terms(run: Run, points: list[dict[str, Any]]) -> dict[str, Any]:
    """For each class or label, the positions of its strongest terms in one list for all points."""
    positions: dict[str, int] = {}
    for index, point in enumerate(points):
        strongest = run.model.strongest_terms(index if run.was_searched else None, _MOST_TERMS)
        if any(strongest.values()):
            by_name = {str(target): terms for target, terms in strongest.items()}
            point["terms"] = [
                [positions.setdefault(term, len(positions)) for term in by_name.get(name, [])]
                for name in run.target_names
            ]
    return {"terms": list(positions)}


def _add_confusions(run: Run, points: list[dict[str, Any]]) -> dict[str, Any]:
    """Of each matrix, row by row: the steps from one filled cell to the next, and their counts.

    It has a last column for the rows that get no answer.
    """
    n_classes = len(run.target_names)
    for point, score in _as_picked(run).items():
        cells = plot_data.confusion_matrix(score, n_classes + 1)[:n_classes]
        filled = np.flatnonzero(cells)
        steps, counts = np.diff(filled, prepend=0), cells.ravel()[filled]
        points[point]["confusion"] = {"steps": steps.tolist(), "counts": counts.tolist()}
    return {}


def _add_labels(run: Run, points: list[dict[str, Any]]) -> dict[str, Any]:
    """Each label's precision, recall and F1 in hundredths, and -1 where there is none."""
    shared: dict[str, Any] = {}
    for point, score in _as_picked(run).items():
        measures = plot_data.label_measures(score)
        rows = {"rows": measures.pop("rows").tolist()}
        points[point]["labels"] = rows | {name: _hundredths(measures[name]) for name in measures}
    if best := rivals.best_baseline(run):
        shared["baselineF1"] = _hundredths(plot_data.label_measures(run.baselines[best])["f1"])
    return shared


def _mark_scored(run: Run, points: list[dict[str, Any]]) -> dict[str, Any]:
    """For a view that its template draws whole, in a ``data-of-point`` element for each point."""
    for point in run.scores:
        points[point]["scored"] = True
    return {}


def _as_picked(run: Run) -> dict[int, Score]:
    """The scores whose counts are known. Those of a point with a rule are under that rule."""
    scores = {point: score for point, score in run.scores.items() if not rules.has_rule(run, point)}
    if run.decision is not None and (said := run.held_out_answers()) is not None:
        counts = run.task.outcomes(np.asarray(run.held_out_y), said)
        scores[run.point] = replace(run.scores[run.point], counts=counts)
    return scores


def _hundredths(shares: np.ndarray) -> list[int]:
    return np.nan_to_num(np.rint(100 * shares), nan=-1).astype(int).tolist()


def _bits(mask: np.ndarray) -> str:
    return b64encode(np.packbits(mask).tobytes()).decode()
