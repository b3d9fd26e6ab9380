"""Which takes a detector is validated on. Folds are drawn before any takes are joined."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from paretolearn.data.signals.cutting import copies_linked
from paretolearn.data.signals.takes import Take
from paretolearn.data.table import listed
from paretolearn.evaluation.splitting import Fold, folds_of
from paretolearn.events.streams import Source, events_among

N_FOLDS = 3

_SHORTEST_TO_SPLIT = 6  # windows


@dataclass(frozen=True, eq=False)
class Grouped:
    """Takes, and for each the group that no fold may split, from 0.

    Attributes
    ----------
    origins : ndarray
        For each take, the given one that it is, or is a part of.
    """

    source: Source
    groups: np.ndarray
    origins: np.ndarray
    notes: list[str]

    @classmethod
    def of(cls, source: Source, *, may_split: bool = True) -> Self:
        """By the user's groups, or else by file or recording.

        The takes of a class that has only one such group are groups by themselves. If those are
        fewer than three, and it `may_split`, their thirds are.
        """
        takes, holds = source.takes, source.holds
        levels = [_codes(take.group for take in takes), _codes(take.file for take in takes)]
        levels += [_codes((take.file, take.recording) for take in takes), np.arange(len(takes))]
        groups, *finer = [level for level in levels if level.any()] or levels[-1:]
        groups = copies_linked(takes, groups)
        lesser = _n_groups(holds, groups) == 1
        for level in finer if may_split else ():
            is_split = holds[:, lesser & (_n_groups(holds, groups) < N_FOLDS)].any(axis=1)
            groups = copies_linked(takes, _codes(zip(groups, level * is_split, strict=True)))
        timed = lesser & (_n_groups(holds, groups) < N_FOLDS) & may_split
        are_timed: Any = holds[:, timed].any(axis=1)
        pieces = [
            (piece, number, (groups[number], place))
            for number, is_timed in enumerate(are_timed)
            for place, piece in enumerate(_thirds(source, number) if is_timed else [takes[number]])
        ]
        notes = []
        if lesser.any() and may_split:
            notes.append(
                f"All samples of {listed(source.classes[lesser].tolist())} come from one group or "
                "recording, which is therefore split. The scores cannot show how a model does on a "
                "new one. Add recordings."
            )
        parts, origins, keys = zip(*pieces, strict=True)
        if len(parts) > len(takes):
            source = source.of(parts, source.background, source.length, source.classes)
        return cls(source, _codes(keys), np.array(origins), notes)

    def folds(self, cv: Any, seed: int) -> tuple[Fold, ...]:
        """Of the takes. By default there are three, which share out each class's takes."""
        if not self.groups.any() and (cv is None or isinstance(cv, Integral)):
            raise ValueError(
                "The recordings are too few and too short to validate on. Add recordings, or give "
                "a shorter `window`."
            )
        holds = self.source.holds
        # A take counts as the rarest class that it holds.
        y = np.where(holds, holds.sum(axis=0), len(holds) + 1).argmin(axis=1)
        return folds_of(N_FOLDS if cv is None else cv, y[:, None], y, self.groups, seed)


def parts_of(folds: Sequence[Fold], n_takes: int) -> list[np.ndarray]:
    """The sets of takes that no fold separates, and which may therefore be joined."""
    sides = np.column_stack([np.isin(np.arange(n_takes), side) for fold in folds for side in fold])
    kinds = np.unique(sides, axis=0, return_inverse=True)[1].ravel()
    return [np.flatnonzero(kinds == kind) for kind in range(kinds.max() + 1)]


def _codes(values: Any) -> np.ndarray:
    return pd.factorize(pd.Series(list(values), dtype=object), use_na_sentinel=False)[0]


def _n_groups(holds: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.array([len(np.unique(groups[own])) for own in holds.T])


def _thirds(source: Source, number: int) -> list[Take]:
    """With about as many events in each, and no event cut in two."""
    take, runs = source.takes[number], source.runs[number]
    if len(take) < _SHORTEST_TO_SPLIT * source.length:
        return [take]
    events = events_among(runs, source.is_event)
    cuts = np.arange(1, N_FOLDS) * len(take) // N_FOLDS
    if len(events) > 1:
        firsts = np.unique((np.arange(1, N_FOLDS) * len(events) // N_FOLDS).clip(1))
        cuts = (events["stop"][firsts - 1] + events["start"][firsts]) // 2
    elif len(events):
        cuts = cuts[(cuts <= events["start"]) | (cuts >= events["stop"])]
    return [_part(take, *ends) for ends in pairwise([0, *cuts, len(take)])]


def _part(take: Take, start: int, stop: int) -> Take:
    first, last = take.rows_at(np.array([start, stop - 1])).tolist()
    target = take.target[start:stop] if take.is_by_sample else take.target
    return replace(take, samples=take.samples[:, start:stop], target=target, rows=(first, last))
