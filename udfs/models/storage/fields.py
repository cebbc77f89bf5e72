"""Writes a check's fields as JSON and named arrays, and reads them back by their type hints.

Nothing that is read is executed: a class is chosen among those that the hint names. A field that an older model
lacks takes its default.
"""

import dataclasses
import json
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from oddduck.udfs.arrays import Array, Floats
from oddduck.udfs.detector.columns.feature import Feature


class Writer:
    def __init__(self) -> None:
        self.arrays: dict[str, Floats] = {}
        self._names: dict[int, str] = {}  # checks may share an array

    def written(self, value: Any, name: str = "") -> Any:
        if isinstance(value, Feature):
            return value.index
        if isinstance(value, Enum):
            return value.name
        if isinstance(value, np.ndarray):
            return self._array(value, name)
        if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
            return {"is": type(value).__name__} | self.fields(value)
        if isinstance(value, tuple | list):
            return [self.written(each, name) for each in value]
        return value.item() if isinstance(value, np.generic) else value

    def fields(self, value: Any, without: Sequence[str] = ()) -> dict[str, Any]:
        kind: type = type(value)
        return {name: self.written(getattr(value, name), name) for name in _hints(kind) if name not in without}

    def _array(self, values: Array, name: str) -> dict[str, Any]:
        name = self._names.setdefault(id(values), f"{name}/{len(self._names)}")
        # A double holds half of a 64-bit hash.
        plain = np.ascontiguousarray(values, "<u8").view("<u4") if values.dtype == np.uint64 else values
        self.arrays[name] = plain.astype(np.float64).ravel()
        return {"array": name, "type": values.dtype.name, "shape": list(values.shape)}


class Reader:
    """Reads fields back by their hints. It raises ValueError, TypeError or LookupError for what does not fit."""

    def __init__(self, features: Sequence[Feature], arrays: Callable[[str], Floats]) -> None:
        self._features, self._arrays = features, arrays
        self._known: dict[str, Any] = {}  # checks that shared an axis share it again

    def read(self, written: Any, hint: Any) -> Any:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin in (Union, UnionType):
            return self.one_of(written, arguments)
        if hint is Feature:
            return self._features[range(len(self._features)).index(written)]
        if origin is np.ndarray:
            return self._array(written, get_args(arguments[1])[0])
        if origin in (tuple, list, Sequence):
            hints = arguments if origin is tuple and ... not in arguments else arguments[:1] * len(written)
            return tuple(self.read(*each) for each in zip(list(written), hints, strict=True))
        if issubclass(hint, Enum):
            return hint[written]
        if hint in (bool, int, float, str):
            if not isinstance(written, int | float if hint is float else hint):
                raise TypeError(f"{written!r} is no {hint.__name__}")
            return hint(written)
        key = json.dumps([hint.__name__, written])
        if key not in self._known:
            self._known[key] = hint(**self.fields(written, hint))
        return self._known[key]

    def one_of(self, written: Any, hints: Sequence[Any]) -> Any:
        if written is None and type(None) in hints:
            return None
        named = {getattr(hint, "__name__", ""): hint for hint in hints if hint is not type(None)}
        return self.read(written, named[written["is"]] if len(named) > 1 else next(iter(named.values())))

    def fields(self, written: dict[str, Any], owner: type) -> dict[str, Any]:
        return {name: self.read(written[name], hint) for name, hint in _hints(owner).items() if name in dict(written)}

    def _array(self, written: dict[str, Any], declared: Any) -> Array:
        dtype = np.dtype(str(written["type"]) if declared is Any else declared)
        numbers = self._arrays(written["array"])
        if dtype.kind not in "fiub" or not (dtype.kind == "f" or (np.abs(numbers) <= 2**53).all()):
            raise ValueError(f"the numbers of {written['array']} are out of range")
        values = numbers.astype(np.int64).astype("<u4").view("<u8") if dtype == np.uint64 else numbers
        with np.errstate(over="ignore"):
            return values.astype(dtype).reshape(written["shape"])


@cache
def _hints(owner: type) -> dict[str, Any]:
    hints = get_type_hints(owner)
    names = getattr(owner, "_fields", None) or [each.name for each in dataclasses.fields(owner) if each.init]
    return {name: hints[name] for name in names}
