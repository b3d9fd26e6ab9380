"""How the user's teacher did on the validated rows, and how closely each point follows it."""

from dataclasses import dataclass, replace

import numpy as np

from paretolearn.compact.distillation.supervision import Supervision
from paretolearn.compact.fitting import Outcome
from paretolearn.compact.front import Point
from paretolearn.evaluation.scoring import Scorer
from paretolearn.evaluation.tuning import predictions_of, tuned_decision
from paretolearn.evaluation.uncertainty import Estimate, of_mean
from paretolearn.pareto.front import Front
from paretolearn.tasks.predictions import Predictions


@dataclass(frozen=True)
class TeacherScore:
    """The user's teacher, by the measure and on the rows that validated the front.

    Attributes
    ----------
    name : str
    n_bytes : int
        Of a sentence encoder's ONNX files, or of a fitted classifier's pickle.
    loss : float
    """

    name: str
    n_bytes: int
    loss: float


class ImitationScorer(Scorer):
    """The log loss against a teacher's probabilities. Against its classes, doubt would not pay."""

    def __init__(self, scorer: Scorer, targets: np.ndarray) -> None:
        vars(self).update(vars(scorer))
        self._targets = targets

    def loss(self, predictions: Predictions) -> float:
        return self.estimate(predictions).loss

    def estimate(self, predictions: Predictions) -> Estimate:
        predicted = self.task.probabilities(predictions)[:, -self.task.n_scores :]
        losses = self.task.loss.of_probabilities(self._targets, predicted)
        return of_mean(losses, self.weights, self.units)


def with_teacher_score(
    found: Outcome, supervision: Supervision, has_y: bool
) -> tuple[Front, TeacherScore | None]:
    """The score is None with no teacher, or if there was no time for it."""
    front, rows = found.trained.front, found.rows
    if not has_y and front.loss == "error":
        names = "disagreement", *front.objective_names[1:]
        front = replace(front, objective_names=names, loss=names[0])
    if found.sets[0].own_teacher_logits is None:
        return front, None
    plain, scorer = rows.data.task.decision, rows.scorers[0]
    logits = np.vstack([each.own_teacher_logits for each in found.sets])  # type: ignore[misc]
    loss = scorer.loss(predictions_of(tuned_decision(logits, scorer), logits))
    score = TeacherScore(supervision.name, supervision.n_bytes or 0, loss)
    if not (has_y and supervision.came_fitted and scorer.task.names):
        return front, score

    def agreement(point: Point) -> float:
        are_same = plain(rows.logits(point.of_folds)) == plain(logits)
        are_same = are_same.reshape(len(logits), -1).mean(axis=1)
        return float(np.average(are_same, weights=scorer.weights))

    return replace(front, agreement=np.array([agreement(point) for point in found.points])), score
