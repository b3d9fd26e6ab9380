"""What has been computed of a solution, for as long as that solution lives on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from paretolearn.runtime.memory import available_bytes

Value = TypeVar("Value")

_SHARE_OF_MEMORY = 0.25


@dataclass
class Kept(Generic[Value]):
    """A value for each solution, as far as `room` bytes allow.

    A parent mostly stays for many generations. Each takes its turn in every one, so a cache that
    forgets the least recently used would have none of them ready once it was too small for all.
    """

    room: float = field(default_factory=lambda: _SHARE_OF_MEMORY * available_bytes())
    # By `id`, since hashing the weights is slow. An entry holds its solution, so no id is reused.
    _entries: dict[int, tuple[np.ndarray, Value]] = field(default_factory=dict)

    def keep_only(self, solutions: Iterable[np.ndarray]) -> None:
        for key in self._entries.keys() - set(map(id, solutions)):
            del self._entries[key]

    def of(
        self,
        solutions: list[np.ndarray] | np.ndarray,
        compute: Callable[[list[np.ndarray]], Iterable[Value]],
    ) -> list[Value]:
        kept = self._entries
        unknown = {id(solution): solution for solution in solutions if id(solution) not in kept}
        new = dict(zip(unknown, compute([*unknown.values()]), strict=True))
        for key, value in new.items():
            if (len(kept) + 1) * getattr(value, "nbytes", 0) <= self.room:
                kept[key] = unknown[key], value
        return [new[key] if key in new else kept[key][1] for key in map(id, solutions)]
