"""A bounded cache of costly results."""

import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from joblib import wrap_non_picklable_objects

from paretolearn.runtime.workers import Workers

Value = TypeVar("Value")

MAX_BYTES = 256 * 2**20
_BYTES_PER_ENTRY = 200


class Memo(Generic[Value]):
    """Keeps results by key, and forgets the least recently used past `MAX_BYTES`.

    A result must depend on its key alone. Then forgetting costs time and changes nothing.
    """

    def __init__(self) -> None:
        self.n_stored = 0
        self.on_store: Callable[[bytes, Value], None] | None = None
        self._entries: OrderedDict[bytes, tuple[Value, int]] = OrderedDict()
        self._n_bytes = 0

    def __contains__(self, key: bytes) -> bool:
        return key in self._entries

    def store(self, key: bytes, value: Value) -> None:
        if key in self._entries:
            return
        size = len(key) + _size_of(value) + _BYTES_PER_ENTRY
        self._entries[key] = value, size
        self._n_bytes += size
        self.n_stored += 1
        while self._n_bytes > MAX_BYTES:
            self._n_bytes -= self._entries.popitem(last=False)[1][1]
        if self.on_store:
            self.on_store(key, value)

    def fetch(
        self, keys: Sequence[bytes], compute: Callable[[list[int]], Iterable[Value]]
    ) -> list[Value]:
        """The value of each key. `compute` gets the position of each distinct unknown key."""
        found: dict[bytes, Value] = {}
        unknown: dict[bytes, int] = {}
        for position, key in enumerate(keys):
            if key in self._entries:
                self._entries.move_to_end(key)
                found[key] = self._entries[key][0]
            else:
                unknown.setdefault(key, position)
        for key, value in zip(unknown, compute(list(unknown.values())), strict=True):
            found[key] = value
            self.store(key, value)
        return [found[key] for key in keys]

    def mapped(
        self,
        workers: Workers,
        function: Callable[[Any, Any], Value],
        tasks: Sequence[Any],
        phase: str,
        keys: Sequence[bytes] | None = None,
    ) -> list[Value]:
        """`workers.map` for the unknown tasks. With no `keys`, a task is a tuple of integers."""
        keys = keys or [repr(tuple(map(int, task))).encode() for task in tasks]
        return self.fetch(keys, lambda new: workers.map(function, [tasks[i] for i in new], phase))


def _size_of(value: Any) -> int:
    if hasattr(value, "nbytes"):
        return value.nbytes
    return len(pickle.dumps(wrap_non_picklable_objects(value)))  # a learner may hold a lambda
