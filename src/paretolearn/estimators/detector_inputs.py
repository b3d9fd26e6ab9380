"""What a detector reads: a number for each column of a table, or chosen features of windows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from paretolearn.compact.detectors.synthetic import Synthetic
from paretolearn.compact.inputs import Inputs
from paretolearn.data.encoding.codings import MAX_CATEGORIES, Coding
from paretolearn.data.encoding.encoder import Encoder
from paretolearn.data.table import Table, listed
from paretolearn.devices import device_named
from paretolearn.estimators.detector_fitting import OfWindows
from paretolearn.estimators.window_inputs import TrainingWindows
from paretolearn.program.costs import Prices
from paretolearn.program.kernels import LARGEST
from paretolearn.program.ops import Reader
from paretolearn.program.ops.windows import Windows
from paretolearn.tasks.anomaly import Anomaly
from paretolearn.window_features import faults
from paretolearn.window_features.bank import bank_for
from paretolearn.window_features.folds import GAP, Units, overlaps_in
from paretolearn.window_features.selection import SharedCosts

# If more of the rows than this have a category of their own, a new category is nothing strange.
_SHARE_OF_SINGLETONS = 0.003
# With fewer, each recording may be the only one of some state of the machine.
_FEWEST_RECORDINGS = 5
# What is kept for a model's own code and vectors, and the share of the rest that features take.
_MODEL_FLASH, _MODEL_RAM, _MODEL_BYTES, _SHARE_FOR_FEATURES = 450, 100, 8, 0.9
_AMPLE_FLASH, _AMPLE_RAM, _AMPLE_CYCLES_FOR_A_SAMPLE = 3072, 2**20, 400
_STEPS_OF_A_FLAT_CHANNEL = 2**10
_SHUFFLED = (
    "The windows were shuffled into folds. If several come from one recording, say so with "
    "`groups`. Otherwise new recordings will raise more false alarms than were asked for."
)


def encoder_of(normal: Table) -> Encoder:
    """It gives each column of numbers as it is, and a category as its rank by frequency."""
    codings, open_ended = [], []
    for position, column in enumerate(normal.columns):
        if column.kind == "number":
            codings.append(Coding(column.name, "number"))
        elif column.kind == "category":
            codings.append(coding := _ranks(column.name, normal.series(position)))
            open_ended += [column.name] * (coding.unseen != LARGEST)
    notices = []
    if left_out := [c.name for c in normal.columns if c.kind not in ("number", "category")]:
        notices.append(
            f"A detector reads no dates or free text, so it leaves out {listed(left_out)}."
        )
    if not codings:
        raise ValueError(" ".join(["There is no column to learn from.", *notices]))
    if open_ended:
        notices.append(
            f"There are so many rare categories in {listed(open_ended)} that a new one counts as "
            "one more of those, and raises no alarm by itself."
        )
    return Encoder.of_codings(codings, notices)


def _ranks(name: str, cells: pd.Series) -> Coding:
    counts = cells.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    kept, unseen = counts[counts > 0], LARGEST
    if (kept == 1).sum() > max(_SHARE_OF_SINGLETONS * len(cells), 2):
        kept = kept.iloc[: np.clip((kept > 1).sum(), 1, MAX_CATEGORIES)]
        unseen = len(kept)
    values = tuple(map(str, kept.index if len(kept) else counts.index[:1]))
    return Coding(name, "ordinal", values, tuple(map(float, range(len(values)))), float(unseen))


@dataclass(frozen=True, eq=False, kw_only=True)
class BankInputs(Inputs):
    """The features of `bank`, of which each candidate reads some."""

    bank: Windows

    def readers(self, features: np.ndarray, fill: np.ndarray) -> tuple[Reader, ...]:
        return (self.bank.only(features),)


def in_recordings(data: TrainingWindows) -> TrainingWindows:
    """With the groups that no fold may split, and as `items` any recordings that the rate counts.

    Fewer than five recordings are each split by time, unless they are the `groups` of an array.
    """
    is_normal = Anomaly().encode(data.y) == 0

    def count(level: np.ndarray) -> int:
        return len(np.unique(level[is_normal]))

    if data.starts is not None and data.levels is not None:
        starts, levels = data.starts, [*data.levels.T]
    elif data.groups is not None and count(given := pd.factorize(np.asarray(data.groups))[0]) > 1:
        return replace(data, items=given if count(given) >= _FEWEST_RECORDINGS else None)
    else:
        chained, starts = overlaps_in(data.windows)
        levels = [chained]
    if enough := [level for level in levels if count(level) >= _FEWEST_RECORDINGS]:
        are_windows = count(enough[-1]) == is_normal.sum()
        notes = [_SHUFFLED] * bool(are_windows and data.levels is None)
        recordings = None if are_windows else enough[-1]
        return replace(data, groups=enough[0], items=recordings, notes=[*data.notes, *notes])
    units = Units.of(levels[-1], levels[-1:], starts, data.windows.shape[2])
    weights = np.ones(len(starts)) if data.weights is None else data.weights
    note = (
        f"There are fewer than {_FEWEST_RECORDINGS} normal recordings, so each is split by time, "
        "and the false alarm rate counts windows. That cannot show how often a new recording "
        "raises one, as it may if the sensor is mounted anew. Add recordings."
    )
    # The same part of every recording is held out together, so each fold learns every state.
    groups = np.where(units.parts < 0, units.parts.max() + 1 + levels[-1], units.parts)
    weights = weights * ~((units.numbers == GAP) & is_normal)
    return replace(data, groups=groups, weights=weights, items=None, notes=[*data.notes, note])


def features_of(search: Any, data: TrainingWindows) -> tuple[BankInputs, OfWindows]:
    """Chosen on the normal windows, for the device and within the limits of `search`."""
    # The seed is not known yet, and a fit that is resumed must choose the same features.
    rng, normal = np.random.default_rng(0), np.flatnonzero(Anomaly().encode(data.y) == 0)
    windows, device = data.windows[normal], search.device and device_named(search.device)
    flash, ram, is_streamed = search.max_bytes, search.max_ram, search.max_ram is not None
    if device:
        flash, ram = device.limits(flash, ram)
        is_streamed |= device.chip is not None and 2 * windows[0].size > device.chip.ram / 4
    bank = _with_fine_flat_channels(bank_for(windows, data.channels, bool(device)), windows)
    bank = replace(bank, streaming=is_streamed, sample_rate=data.sample_rate)

    prices = Prices(device or None)
    spent = np.array(prices.total(bank.only([]).work.values())[:3], float)
    spent[:2] += (_MODEL_FLASH, _MODEL_RAM) if device else (_MODEL_BYTES, 0)
    left = _SHARE_FOR_FEATURES * (np.array([flash, ram, search.max_cycles], float) - spent)
    ample = _AMPLE_FLASH, _AMPLE_RAM, _AMPLE_CYCLES_FOR_A_SAMPLE * windows[0].size
    limits = np.fmin(left, ample).clip(1)
    sets = faults.feature_sets(bank, windows, SharedCosts.of(bank, prices), limits, rng)

    bank = bank.only(used := np.unique(np.concatenate(sets)))
    copies, sources = faults.faulty(data.windows, normal, rng)
    synthetic = Synthetic(bank(copies).astype(float), sources)
    sets = [np.searchsorted(used, own) for own in sets]
    return BankInputs.of_numbers(bank.width, bank=bank), OfWindows(sets, synthetic, data.items)


def _with_fine_flat_channels(bank: Windows, windows: np.ndarray) -> Windows:
    """Among channels of fractions, one that never varied may later change by less than 1."""
    low, high = windows.min(axis=(0, 2)), windows.max(axis=(0, 2))
    if not ((is_flat := low == high).any() and (windows % 1).any()):
        return bank
    scales = _STEPS_OF_A_FLAT_CHANNEL / 2 ** np.ceil(np.log2(np.maximum(np.abs(low), 1)))
    return replace(
        bank,
        offsets=tuple(np.where(is_flat, low.astype(np.float32), bank.offsets).tolist()),
        scales=tuple(np.where(is_flat, scales, bank.scales).tolist()),
    )
