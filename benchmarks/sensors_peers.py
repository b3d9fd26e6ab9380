"""What one would use on windows without us: a forest on the usual features, and MiniRocket."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from paretolearn.devices import DEVICES
from paretolearn.devices.emulation.toolchain import compiled, linked, sizes_of

N_KERNELS = 1680  # a sixth of its default, to keep the benchmark short
CALLER = """
#include "forest.h"
int classify(const int16_t *row) {{ return forest_predict(row, {width}); }}
"""
MAIN = "int classify(); int main(void) { return classify((void *)0x100); }"


def forest_error(train, test, seed: int) -> float:
    forest = RandomForestClassifier(random_state=seed).fit(train.X, train.y)
    return float(np.mean(forest.predict(test.X) != test.y))


def forest_flash(train) -> int:
    """On the Cortex-M0, as emlearn's inline int16 trees, with nothing for its features."""
    import emlearn

    X = np.int16((train.X - train.X.mean()) / (train.X.max() - train.X.min()) * 30_000)
    forest = RandomForestClassifier(random_state=0).fit(
        X, np.unique(train.y, return_inverse=True)[1]
    )
    code = emlearn.convert(forest, method="inline", dtype="int16_t").save(name="forest")
    files = {path.name: path.read_text() for path in Path(emlearn.includedir).glob("*.h")}
    files |= {"forest.h": code, "caller.c": CALLER.format(width=X.shape[1])}
    device = DEVICES["cortex-m0"]
    with TemporaryDirectory() as name:
        whole = sizes_of(linked(device, MAIN, compiled(device, files, Path(name)), Path(name)))[0]
        return whole - sizes_of(linked(device, "int main(void) { return 0; }", [], Path(name)))[0]


def minirocket_error(train, test, seed: int, n_kernels: int = N_KERNELS) -> float:
    from aeon.classification.convolution_based import MiniRocketClassifier

    model = MiniRocketClassifier(n_kernels, random_state=seed).fit(
        train.windows, train.y.astype(str)
    )
    return float(np.mean(model.predict(test.windows) != test.y.astype(str)))
