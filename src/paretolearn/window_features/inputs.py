"""A bank of features as the inputs of a search for programs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from paretolearn.compact.convolutions.signals import Signals
from paretolearn.compact.estimator import CompactEstimator
from paretolearn.compact.inputs import Inputs
from paretolearn.devices import device_named
from paretolearn.program.costs import Prices
from paretolearn.program.ops import Reader
from paretolearn.program.ops.changes import Change
from paretolearn.program.ops.windows import Windows
from paretolearn.window_features.bank import bank_for
from paretolearn.window_features.selection import SharedCosts, Subproblem, evolved
from paretolearn.window_features.separation import Separation, with_spread_of_new_groups

_MOST_ROWS = 20_000
_N_GENERATIONS = 24
# Under `max_time`, choosing the features should take no more than about a tenth of it.
_SECONDS_PER_GENERATION = 5
# What is kept for a model's own code and its vectors.
_MODEL_FLASH, _MODEL_RAM = 350, 160
_AMPLE_FLASH, _AMPLE_RAM = 4096, 2**20


@dataclass(frozen=True)
class Tier:
    """A size of set, and the shares of the user's limits that it may take from the model.

    Its cycles are also at most those of `n_scans` plain scans, so that the tiers span the front.
    """

    n_features: int
    flash: float
    cycles: float
    n_scans: int


_TIERS = (Tier(32, 0.6, 0.8, 128), Tier(18, 0.5, 0.9, 16), Tier(10, 0.5, 0.3, 4))


@dataclass(frozen=True, eq=False, kw_only=True)
class WindowInputs(Inputs):
    """Each fold chooses its features on its own training rows of `X`, the bank's values.

    `limits` are the user's flash, RAM and cycles, or None.
    """

    bank: Windows
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    device: str | None
    limits: tuple[int | None, ...]
    n_generations: int
    _readers: dict[bytes, Windows] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        search: CompactEstimator,
        windows: np.ndarray,
        channels: Sequence[str],
        y: np.ndarray,
        weights: np.ndarray | None = None,
        groups: ArrayLike | None = None,
        bank: Windows | None = None,
        sample_rate: float | None = None,
        hop: int = 0,
        streaming: bool = False,
    ) -> Self:
        """For the device and the limits of `search`. By default the bank is made for `windows`."""
        flash, ram = limits_of(search)
        if bank is None:
            bank = bank_for(windows, channels, thinned=search.device is not None)
            streaming = streaming or is_streamed(search, windows)
            bank = replace(bank, streaming=streaming, sample_rate=sample_rate)
            bank = bank.with_hop(hop) if hop else bank
        # A fit that is resumed with more time must choose the same features.
        seconds = search.max_time if search.checkpoint_dir is None else None
        affordable = (seconds or np.inf) / _SECONDS_PER_GENERATION
        return cls.of_numbers(
            bank.width,
            signals=Signals(windows, bank),
            bank=bank,
            X=bank(windows),
            y=y,
            weights=np.ones(len(y)) if weights is None else weights,
            groups=None if groups is None else np.asarray(groups),
            device=search.device,
            limits=(flash, ram, search.max_cycles),
            n_generations=int(min(_N_GENERATIONS, affordable)),
        )

    def readers(self, features: np.ndarray, fill: np.ndarray) -> tuple[Reader, ...]:
        """A search asks for the same few again and again, and a reader remembers its costs."""
        if (key := features.tobytes()) not in self._readers:
            self._readers[key] = self.bank.only(features)
        return (self._readers[key],)

    def spelling_bytes(self) -> np.ndarray:
        return self._costs.to_add([])[:, 0]

    def orders(self, rows: np.ndarray, rng: Generator) -> list[np.ndarray]:
        problems = self.subproblems(rows, rng)
        sets = evolved(problems, self.n_generations, rng)
        return [problem.ranked(chosen) for problem, chosen in zip(problems, sets, strict=True)]

    def subproblems(self, rows: np.ndarray, rng: Generator) -> list[Subproblem]:
        rows = rows if len(rows) <= _MOST_ROWS else rng.choice(rows, _MOST_ROWS, replace=False)
        X, y = self.X[rows], self.y[rows]
        if self.groups is not None:
            X = with_spread_of_new_groups(X, y, self.groups[rows])
        separation = Separation(X, y, self.weights[rows])
        tiers = _TIERS if self.device else _TIERS[::2]
        return [Subproblem(separation, self._costs, t.n_features, self._limits(t)) for t in tiers]

    def _limits(self, tier: Tier) -> np.ndarray:
        bank, given = self.bank, np.array(self.limits, float)
        spent = np.array(self._prices.total(bank.only([]).work.values())[:3], float)
        if self.device:
            spent[:2] += _MODEL_FLASH, _MODEL_RAM
        plain = Change(0, 0, bank.length)
        scan = self._prices.total(bank.work_for(plain).values()).cycles
        ample = [_AMPLE_FLASH, _AMPLE_RAM, tier.n_scans * scan]
        return np.maximum(np.fmin((given - spent) * (tier.flash, 1, tier.cycles), ample), 1)

    @property
    def _prices(self) -> Prices:
        return Prices(device_named(self.device) if self.device else None)

    @cached_property
    def _costs(self) -> SharedCosts:
        return SharedCosts.of(self.bank, self._prices)


def limits_of(search: CompactEstimator) -> tuple[int | None, int | None]:
    """The most flash and RAM, by the user and by the chip."""
    limits = search.max_bytes, search.max_ram
    return device_named(search.device).limits(*limits) if search.device else limits


def is_streamed(search: CompactEstimator, windows: np.ndarray) -> bool:
    """The cost of a whole window's form leaves out the window, which a chip must hold too."""
    chip = device_named(search.device).chip if search.device else None
    return search.max_ram is not None or (chip is not None and 2 * windows[0].size > chip.ram / 4)
