"""What a checkpoint of an earlier release needs, so that its fit goes on as it began.

`archives` has already brought the content of each file up to date.
"""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from paretolearn.search.checkpoint import Checkpoint
from paretolearn.search.identity import Identity, describe, fingerprint, is_vague
from paretolearn.storage.migrations import FORMAT_VERSION


@dataclass(frozen=True)
class Conversion:
    """For a method whose settings or stored work mean something else since some format.

    Attributes
    ----------
    identity : callable
        From the stored identity to the one that the same fit has now.
    files : callable
        Brings the stored state and work up to date, or discards them. It runs only once the
        identity has matched, and runs again if the fit is killed before it ends.
    """

    identity: Callable[[Identity], Identity] = dict
    files: Callable[[Checkpoint], None] = Checkpoint.discard


CONVERSIONS: dict[tuple[str, int], Conversion] = {
    # Other teachers teach now, so their work is redone. `format_2_search` carries the state on.
    ("CompactClassifier", 2): Conversion(
        identity=lambda stored: {name: stored[name] for name in stored if name != "cv"},
        files=lambda checkpoint: checkpoint.discard(keep=["state"]),
    ),
}
"""By the estimator's name, and the last format that needs the conversion."""


def adopt(checkpoint: Checkpoint, identity: Identity, estimator: Any) -> None:
    """Refuse a checkpoint of any format unless it is this fit's, and make it ready to resume."""
    method, stored = checkpoint.identity.get("method", ""), checkpoint.identity
    formats = range(checkpoint.format_version, FORMAT_VERSION)
    conversions = [CONVERSIONS[method, n] for n in formats if (method, n) in CONVERSIONS]
    for conversion in conversions:
        stored = conversion.identity(stored)
    if stored:
        checkpoint.refuse_changes(_unrecorded(identity, estimator) | stored, identity)
    for conversion in conversions:
        conversion.files(checkpoint)
    if conversions:
        checkpoint.renew(stored | identity)
    checkpoint.require(identity)


def choice_of_feature(checkpoint: Checkpoint | None, of_feature: np.ndarray) -> np.ndarray:
    """In format 1, a selector chose among a table's encoded features, and not its columns."""
    is_format_1 = checkpoint is not None and checkpoint.format_version == 1
    return np.arange(len(of_feature)) if is_format_1 else of_feature


def restart_on_samples(checkpoint: Checkpoint | None) -> None:
    """Until format 3, a fit on windows knew them by other features. Its work is done again."""
    if checkpoint and checkpoint.format_version <= 3:
        checkpoint.discard()
        checkpoint.renew({k: v for k, v in checkpoint.identity.items() if k != "data (cells)"})


def code_lengths(checkpoint: Checkpoint | None, lengths: np.ndarray) -> np.ndarray:
    """A search keeps a sub-problem for each of its codes, though a release had other lengths."""
    state = checkpoint and checkpoint.load_state()
    if not state or len(state.population) == len(lengths):
        return lengths
    sizes = np.maximum.accumulate(state.population.objectives[:-1, 1]).astype(int)
    return np.r_[sizes, lengths[-1]]


def _unrecorded(identity: Identity, estimator: Any) -> Identity:
    """What a release that did not yet record a thing had for it: no data, and the default."""
    assumed = {name: fingerprint(None) for name in identity if name.startswith("data (")}
    for name, parameter in signature(type(estimator)).parameters.items():
        if name in identity:
            assumed[name] = describe(parameter.default)
            if is_vague(identity[name]):
                assumed[f"{name}: content"] = "unknown"
    return assumed
