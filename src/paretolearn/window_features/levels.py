"""For a numeric target, one more set of features: only the means of channels and of their parts.

A slow process, such as wear or heating, shows in where the channels lie and which way they move. A
linear teacher would use the noisier features of the bank to follow its curve. A student with
hidden units does better with means alone, and they share one kernel.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from paretolearn.compact.distillation.ranking import unit_weights
from paretolearn.compact.examples import Examples
from paretolearn.program.ops.levels import Mean
from paretolearn.program.ops.windows import Windows
from paretolearn.search.stepwise import Gram
from paretolearn.window_features.reconstruction import Reconstruction, Standard
from paretolearn.window_features.scanning import Scanner

# These are strong, since overlapping windows are few independent ones, and means are much alike.
_N_STEPS, _DECAY, _NOISE, _RIDGE = 1500, 1.0, 0.5, 0.05


def gram_of_levels(bank: Windows, windows: Examples, rng: Generator) -> Gram:
    """What it takes to reconstruct the sums that reach the units of a network on all means."""
    pool = np.flatnonzero([isinstance(f, Mean) and f.step == 1 for f in bank.features])
    values = Scanner.of(bank.only(pool))(windows.rows)
    rows = Standard.of(values)(values).astype(np.float32)
    reach = unit_weights(replace(windows, rows=rows), _N_STEPS, _DECAY, _NOISE, rng)
    gram = Reconstruction.of(values, rows @ reach, windows.weights, _RIDGE).gram()
    return replace(gram, features=pool)
