"""Windows as the inputs of a search for programs: from their samples to the features chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from paretolearn.compact.convolutions.signals import Signals
from paretolearn.compact.distillation.fold import Fold
from paretolearn.compact.distillation.teachers import QUICK_TEACHERS, TEACHERS, Teacher, Teachers
from paretolearn.compact.distillation.tuning import Settings
from paretolearn.compact.estimator import CompactEstimator
from paretolearn.compact.inputs import Inputs
from paretolearn.compact.training_data import Selection, Stream, TrainingData
from paretolearn.devices import device_named
from paretolearn.evaluation.splitting import Fold as Split
from paretolearn.program.costs import Prices
from paretolearn.program.ops import Reader, dense
from paretolearn.program.ops.changes import Change
from paretolearn.program.ops.dilated import FilterCount
from paretolearn.program.ops.windows import Windows
from paretolearn.search.driver import Driver
from paretolearn.window_features.augmentation import STRENGTHS, as_samples
from paretolearn.window_features.bank import bank_for
from paretolearn.window_features.choosing import Choice, Chooser
from paretolearn.window_features.filters import with_filters
from paretolearn.window_features.scanning import Scanner
from paretolearn.window_features.selection import SharedCosts
from paretolearn.window_features.teacher import defaults_of, ladders_for
from paretolearn.window_features.vectors import Vectors, turned

_MOST_FILTERS, _FILTERS_FOR_A_SAMPLE = 900, 9
# A filter's further thresholds cost a chip little, so it gets as many as the fit has time for.
_THRESHOLDS_TIMES_WINDOWS, _FEWEST_THRESHOLDS, _MOST_THRESHOLDS = 33_000, 3, 7
_MOST_COPIES, _COPIES_FOR_A_WINDOW, _MOST_COPIED_VALUES = 4500, 40, 2**23
_ENOUGH_WINDOWS, _COPIES_BESIDE_ENOUGH = 6000, 3000  # real windows take the place of some copies
_MOST_ROWS = 6000
_MOST_GENERATIONS, _ROWS_FOR_A_GENERATION = 40, 20
_FILTERS_IN_A_HURRY, _ROWS_IN_A_HURRY = 60, 400
_TUNING_ENDS, _CHOOSING_ENDS = 0.1, 0.3  # as shares of `max_time`

# What is kept for a model's own code and its vectors.
_MODEL_FLASH, _MODEL_RAM = 350, 160
# A linear model's price for each input: its scale, and a weight for each of up to so many scores.
_INPUT, _WEIGHT, _MOST_SCORES = np.array([2, 2, 30]), np.array([3 / 8, 0, 8]), 32
# A channel that is never read lets its sensor stay off, so reading one is not quite free.
_CHANNEL = np.array([4, 0, 0])
_AMPLE_FLASH, _FLASH_FOR_A_WINDOW, _AMPLE_RAM, _AMPLE_SCANS = 12_288, 48, 2**20, 4096
# The quick set takes at most this share of the cycles, and those of so many plain scans.
_QUICK_SHARE, _QUICK_SCANS, _QUICK_FLASH = 0.25, 6, 1024


@dataclass(frozen=True, eq=False, kw_only=True)
class ChosenFeatures(Inputs):
    """Those that any fold chose, with the `settings` that validation found for the teacher."""

    reader: Windows
    prices: Prices
    settings: Settings
    _readers: dict[bytes, Windows] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_readers": {}}

    def readers(self, features: np.ndarray, fill: np.ndarray) -> tuple[Reader, ...]:
        """A search asks for the same few again and again, and a reader remembers its costs."""
        if (key := features.tobytes()) not in self._readers:
            self._readers[key] = self.reader.only(features)
        return (self._readers[key],)

    def spelling_bytes(self) -> np.ndarray:
        return self._flash

    @cached_property
    def _flash(self) -> np.ndarray:
        return SharedCosts.of(self.reader, self.prices).to_add([])[:, 0]


@dataclass(frozen=True, eq=False)
class WindowInputs:
    """A search takes the samples as its `cells`, and `prepared` turns those into features.

    Attributes
    ----------
    bank : Windows
        The candidates, as yet without filters.
    limits : tuple
        The user's flash, RAM and cycles, or None.
    augmentations : sequence of str
        The kinds that validation may choose.
    chosen : ChosenFeatures, optional
        Those of an earlier fit, whose models are to be trained further.
    """

    bank: Windows
    device: str | None
    limits: tuple[int | None, ...]
    augmentations: Sequence[str]
    chosen: ChosenFeatures | None = None

    @classmethod
    def of(
        cls,
        search: CompactEstimator,
        windows: np.ndarray,
        channels: Sequence[str],
        sample_rate: float | None = None,
        vectors: Vectors = (),
        hop: int = 0,
        streaming: bool = False,
        may_shift: bool = True,
    ) -> Self:
        """For the device and the limits of `search`. Unless `may_shift`, timing is the class."""
        bank = bank_for(windows, channels, search.device is not None, vectors)
        streaming = streaming or is_streamed(search, windows)
        bank = replace(bank, streaming=streaming, sample_rate=sample_rate)
        kinds = [kind for kind in STRENGTHS if may_shift or kind != "shift"]
        limits = *limits_of(search), search.max_cycles
        return cls(bank.with_hop(hop) if hop else bank, search.device, limits, kinds)

    def cells(self, windows: np.ndarray) -> np.ndarray:
        """A row of integer samples for each window."""
        return self.bank.integers(windows).reshape(len(windows), -1).astype(np.float32)

    def of_samples(self, windows: np.ndarray) -> Inputs:
        """What stands for the inputs until they are `prepared`."""
        signals = Signals(windows, self.bank, "shift" in self.augmentations)
        return Inputs.of_numbers(windows[0].size, signals=signals)

    def prepared(
        self, data: TrainingData, teachers: Teachers, splits: Sequence[Split], driver: Driver
    ) -> tuple[TrainingData, Teachers]:
        """`data` with the features that the folds choose, and `teachers` with the whole bank's.

        Each fold chooses on its own training windows, and the stored models get a choice on all.
        With features that are already `chosen`, only the teacher and its copies are made anew.
        """
        chooser = self.chooser(data, splits)
        ladders = ladders_for(self.augmentations if chooser.n_copies else ())
        settings, choices = self.chosen.settings if self.chosen else defaults_of(ladders), []
        memo, numbers = driver.memo("features"), range(len(chooser.splits))
        with driver.stoppable(_TUNING_ENDS):
            if not self.chosen:
                workers, phase = driver.workers(chooser, local=True), "Trying synthetic windows"
                (settings,) = memo.mapped(workers, Chooser.tuned, [ladders], phase, [b"settings"])
        if driver.stop_reason != "n_generations":
            driver.stop_storing()
            memo.on_store = None
        with driver.stoppable(_CHOOSING_ENDS):
            if driver.is_interrupted:
                raise KeyboardInterrupt
            workers, keys = driver.workers(chooser, local=True), [b"%d" % n for n in numbers]
            tasks = [(number, settings) for number in numbers]
            choices = memo.mapped(workers, _choice, tasks, "Choosing features", keys)
        if not choices:
            driver.notes.append("For lack of time, the features are chosen on a few windows.")
            driver.stop_storing()
            chooser = self.chooser(data, splits, is_hurried=True)
            choices = [_choice(chooser, (number, settings)) for number in numbers]
        data = self._with_features(chooser, [Choice(*each) for each in choices], settings)
        built_in = data.recipe.teachers or TEACHERS
        users = teachers[: -len(built_in)]
        if built_in is TEACHERS and data.labelled.n_scores > 1:
            built_in = QUICK_TEACHERS
        return data, (*users, _OF_THE_BANK, *built_in)

    def chooser(
        self, data: TrainingData, splits: Sequence[Split], is_hurried: bool = False
    ) -> Chooser:
        rng, n_rows = data.generator(Stream.COSTLY_INPUTS), len(data.labelled.targets)
        parts = [part for part in (data.labelled.rows, data.unlabelled) if part is not None]
        windows = np.vstack([dense(part).astype(np.int16) for part in parts])
        windows = windows.reshape(-1, *self.bank.shape)
        n_copies = min(_COPIES_FOR_A_WINDOW * n_rows, _MOST_COPIED_VALUES // windows[0].size)
        n_copies = min(n_copies, _MOST_COPIES, max(_ENOUGH_WINDOWS - n_rows, _COPIES_BESIDE_ENOUGH))
        n_filters = min(_MOST_FILTERS, _FILTERS_FOR_A_SAMPLE * self.bank.length)
        n_thresholds = min(_THRESHOLDS_TIMES_WINDOWS // (n_rows + n_copies), _MOST_THRESHOLDS)
        n_thresholds = max(n_thresholds, _FEWEST_THRESHOLDS)
        if is_hurried:
            n_filters, n_thresholds, n_copies = _FILTERS_IN_A_HURRY, _FEWEST_THRESHOLDS, 0
        bank, signals = self.bank, data.inputs.signals
        if signals and signals.are_long:  # a sound's, which convolutions serve far better
            n_copies = 0
        else:
            bank = with_filters(bank, n_filters, n_thresholds, self.device is not None, rng)
        if bank.vectors:  # or validation would prefer a model that relies on the mounting
            windows = as_samples(turned(windows, bank.vectors, rng))
        of_input = _INPUT + _WEIGHT * min(data.labelled.n_scores, _MOST_SCORES)
        if self.device is None:  # only bytes count, and a scale takes just a few bits
            of_input = np.array([of_input[0] - 1.5, 0, 0])
        return Chooser(
            data,
            windows,
            [*splits, (np.arange(n_rows), np.arange(0))],
            bank,
            SharedCosts.of(bank, self._prices).plus(of_input).plus(_CHANNEL, _channels_read(bank)),
            np.zeros((0, 3)) if self.chosen else self._limits(n_rows),
            n_copies,
            _ROWS_IN_A_HURRY if is_hurried else _MOST_ROWS,
            0 if is_hurried else min(n_rows // _ROWS_FOR_A_GENERATION, _MOST_GENERATIONS),
        )

    def _limits(self, n_rows: int) -> np.ndarray:
        """For an ample set of features and, on a device, for a quick one."""
        bank, given = self.bank, np.array(self.limits, float)
        spent = np.array(self._prices.total(bank.only([]).work.values())[:3], float)
        if self.device:
            spent[:2] += _MODEL_FLASH, _MODEL_RAM
        scan = self._prices.total(bank.work_for(Change(0, 0, bank.length)).values()).cycles
        flash = min(_AMPLE_FLASH, _FLASH_FOR_A_WINDOW * n_rows + _QUICK_FLASH * bool(self.device))
        ample = np.fmin(given - spent, [flash, _AMPLE_RAM, _AMPLE_SCANS * scan])
        quick = np.fmin(ample * [1, 1, _QUICK_SHARE], [_QUICK_FLASH, np.inf, _QUICK_SCANS * scan])
        return np.maximum([ample, quick] if self.device else [ample], 1)

    def _with_features(
        self, chooser: Chooser, choices: list[Choice], settings: Settings
    ) -> TrainingData:
        inputs, orders = self.chosen, [[np.arange(len(self.chosen or ()))]]
        if inputs is None:
            reader, orders = _union(chooser.bank, choices)
            inputs = ChosenFeatures.of_numbers(
                reader.width, reader=reader, prices=self._prices, settings=settings
            )
        data, scanner, selections = chooser.data, Scanner.of(inputs.reader), []
        for number, choice in enumerate(choices):
            windows, sources, _, n_training = chooser.copies(number, settings)
            logits = choice.real_logits, choice.synthetic_logits
            selections.append(
                Selection(orders[number], scanner(windows), sources, n_training, *logits)
            )
        cells, more = np.split(scanner(chooser.windows), [len(data.labelled.targets)])
        signals, bank = data.inputs.signals, self.bank
        if signals and bank.vectors:  # convolutions get the turned windows too
            scales, offsets = np.array([bank.scales, bank.offsets], np.float32)[:, :, None]
            signals = replace(signals, windows=chooser.windows[: len(cells)] / scales + offsets)
        return replace(
            data,
            inputs=replace(inputs, signals=signals),
            labelled=replace(data.labelled, rows=cells),
            unlabelled=more if len(more) else None,
            selections=tuple(selections),
        )

    @property
    def _prices(self) -> Prices:
        return Prices(device_named(self.device) if self.device else None)


def limits_of(search: CompactEstimator) -> tuple[int | None, int | None]:
    """The most flash and RAM, by the user and by the chip."""
    limits = search.max_bytes, search.max_ram
    return device_named(search.device).limits(*limits) if search.device else limits


def is_streamed(search: CompactEstimator, windows: np.ndarray) -> bool:
    """The cost of a whole window's form leaves out the window, which a chip must hold too."""
    chip = device_named(search.device).chip if search.device else None
    return search.max_ram is not None or (chip is not None and 2 * windows[0].size > chip.ram / 4)


def _channels_read(bank: Windows) -> np.ndarray:
    """Whether each feature reads each channel."""
    is_read = np.zeros((bank.width, len(bank.channels)), np.float32)
    for row, feature in zip(is_read, bank.features, strict=True):
        row[[channel for signal in feature.channels for channel in bank.sources[signal]]] = 1
    return is_read


def _choice(chooser: Chooser, task: tuple[int, Settings]) -> tuple:
    return tuple(chooser.choice(*task))


def _union(bank: Windows, choices: list[Choice]) -> tuple[Windows, list[list[np.ndarray]]]:
    """A reader of all that the folds chose, and their orders as positions in it."""
    firsts: dict[Any, int] = {}  # a filter's thresholds must be adjacent
    places = [
        firsts.setdefault(feature.scan, place) if isinstance(feature, FilterCount) else place
        for place, feature in enumerate(bank.features)
    ]
    keys = [
        [
            dict.fromkeys((places[i], int(each.thresholds[i])) for i in order)
            for order in each.orders
        ]
        for each in choices
    ]
    union = sorted({key for of_fold in keys for order in of_fold for key in order})
    features = [
        replace(feature, threshold=threshold) if isinstance(feature, FilterCount) else feature
        for feature, threshold in ((bank.features[place], threshold) for place, threshold in union)
    ]
    positions = {key: position for position, key in enumerate(union)}
    orders = [[np.array([positions[key] for key in order]) for order in own] for own in keys]
    return replace(bank, features=tuple(features)), orders


def _whole_bank(fold: Fold, rng: Generator, gain: float) -> np.ndarray:
    return gain * fold.selection_logits


# With a setting it competes with the others, so that those far behind it are dropped untuned.
_OF_THE_BANK = Teacher(_whole_bank, {"gain": (1.0,)})
