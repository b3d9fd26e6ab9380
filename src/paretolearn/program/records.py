"""Frozen dataclasses of arrays, such as ops: the count of their bytes, and their form in JSON."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass, fields
from importlib import import_module
from pkgutil import walk_packages
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from scipy import sparse

R = TypeVar("R", bound="Record")

_CLASSES: dict[str, type["Record"]] = {}


@dataclass(frozen=True, eq=False)
class Record:
    """A frozen dataclass of arrays, plain values and other records.

    Stored files hold the names of its class and its fields, so those stay for good: a class that
    is renamed passes its old name as `stored_as`. A field that is added needs a default.
    """

    stored_name: ClassVar[str]
    derived: ClassVar[tuple[str, ...]] = ()
    """The properties that JavaScript is given besides its fields, and need not compute again."""

    def __init_subclass__(cls, stored_as: str = "") -> None:
        cls.stored_name = stored_as or cls.__name__
        if _CLASSES.setdefault(cls.stored_name, cls).__module__ != cls.__module__:
            raise TypeError(f"Two records are stored as {cls.stored_name}.")

    @property
    def n_bytes(self) -> int:
        """What its arrays take. A single number is a literal in the code, and is not counted."""
        return bytes_of(tuple(self.__getstate__().values()))

    def __getstate__(self) -> dict[str, Any]:
        """Without what it has cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restored(cls, **state: Any) -> Self:
        return cls(**state)


def stored_classes(base: type[R]) -> list[type[R]]:
    """The subclasses of `base` among our ops and among those imported, in order of their names."""
    for module in walk_packages(import_module(__package__).__path__, f"{__package__}."):
        import_module(module.name)
    return [kind for _, kind in sorted(_CLASSES.items()) if issubclass(kind, base)]


def stored_class(name: str) -> type[Record]:
    if name not in _CLASSES:
        stored_classes(Record)
    return _CLASSES[name]


def bytes_of(value: Any) -> int:
    if isinstance(value, Record):
        return value.n_bytes
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, tuple):
        return sum(map(bytes_of, value))
    if isinstance(value, sparse.csr_array):
        return bytes_of((value.data, value.indices, value.indptr))
    return 0


def spelling_bytes(words: Iterable[str]) -> int:
    """As UTF-8, each ended by a NUL."""
    return sum(len(word.encode()) + 1 for word in words)


def as_json(value: Any) -> Any:
    if isinstance(value, Record):
        state = {key: as_json(item) for key, item in value.__getstate__().items()}
        return {"part": value.stored_name} | state
    if isinstance(value, np.ndarray):
        data = b64encode(value.tobytes()).decode()
        return {"dtype": value.dtype.str, "shape": value.shape, "data": data}
    if isinstance(value, tuple):
        return [as_json(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def from_json(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(from_json, value))
    if not isinstance(value, dict):
        return value
    if "part" not in value:
        return np.frombuffer(b64decode(value["data"]), value["dtype"]).reshape(value["shape"])
    state = {key: from_json(item) for key, item in value.items() if key != "part"}
    return stored_class(value["part"]).restored(**state)
