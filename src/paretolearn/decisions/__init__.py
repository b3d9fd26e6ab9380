"""From a model's probabilities to its answers: tuned for a measure, or bound by a promise."""
