"""Reading a pickle without running it. Every class and function that it names becomes an inert `Record`."""

from __future__ import annotations

import io
import pickle
import pickletools
import re
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from robustrl_ros.core.errors import InputError

if TYPE_CHECKING:
    from gymnasium import Space

MAX_BYTES = 64_000_000
MAX_OPERATIONS = 200_000
MAX_TUPLES = 5_000  # hashing nested tuples recurses in C, without a guard


class Record:
    """What a pickle would have passed to `module.name`, and then put into the result."""

    module: ClassVar[str] = ""
    name: ClassVar[str] = ""
    arguments: tuple[Any, ...]
    entries: dict[Any, Any]
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> Record:
        record = super().__new__(cls)
        record.arguments, record.entries = arguments, {}
        return record

    def __call__(self, *arguments: Any) -> Record:
        return type(self)(*arguments)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, value: Any) -> None:
        self.entries[len(self.entries)] = value


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Record]:
        return type("Record", (Record,), {"module": module, "name": name})


def read_pickle(content: bytes) -> Any:
    try:
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
        tuples = 0
        for count, (operation, argument, _) in enumerate(pickletools.genops(content)):
            tuples += operation.name.startswith("TUPLE")
            slot = argument if operation.name.endswith("PUT") else 0  # the unpickler allocates every slot up to it
            if max(count, slot or 0) > MAX_OPERATIONS or tuples > MAX_TUPLES:
                raise ValueError(f"it is past the limit of {MAX_OPERATIONS:,} operations or {MAX_TUPLES:,} tuples")
        return _Unpickler(io.BytesIO(content)).load()
    except Exception as error:
        raise InputError(f"not a readable pickle: {error}") from None


def named(value: Any) -> str:
    """The full name of the class or function behind a record."""
    is_record = isinstance(value, Record) or (isinstance(value, type) and issubclass(value, Record))
    return f"{value.module}.{value.name}"[:120] if is_record else type(value).__name__


def fields(value: Any, what: str, *classes: str) -> dict[str, Any]:
    """The attributes of an instance of one of `classes`."""
    if not isinstance(value, Record) or value.name not in classes or not isinstance(value.state, dict):
        raise InputError(f"expected {what}, but the pickle holds {named(value)}; nothing in it was run")
    return value.state


def mapping(value: Any) -> dict[Any, Any]:
    """A dict or an OrderedDict."""
    return value.entries if isinstance(value, Record) else dict(value)


def _dtype(record: Record) -> np.dtype[Any]:
    if not re.fullmatch(r"[biuf][1248]", record.arguments[0]):
        raise InputError(f"expected an array of numbers, not of {record.arguments[0]!r}")
    return np.dtype(record.arguments[0]).newbyteorder(record.state[1])


def array(value: Any) -> np.ndarray:
    """A number or an array, in any of the forms that NumPy 1 and 2 pickle."""
    if isinstance(value, int | float):
        return np.array(value)
    name = value.name if isinstance(value, Record) else ""
    order: Any = "C"
    axes = None
    if name == "_reconstruct":
        _, shape, dtype, fortran, content = value.state
        order = "F" if fortran else "C"
    elif name == "_frombuffer":
        content, dtype, shape, order, axes = (*value.arguments, None)[:5]
        order = "C" if axes else order
    elif name == "scalar":
        (dtype, content), shape = value.arguments, ()
    else:
        raise InputError(f"expected an array, but the pickle holds {named(value)}; nothing in it was run")
    if isinstance(content, Record):  # protocol 2 has no bytes, and spells them as _codecs.encode(text, "latin1")
        content = content.arguments[0].encode("latin1")
    return np.frombuffer(content, _dtype(dtype)).reshape(shape, order=order).transpose(axes or range(len(shape))).copy()


def space(value: Any) -> Space[Any]:
    """A space of Gymnasium's or of `gym`'s."""
    from gymnasium import spaces

    kinds = ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict")
    state = fields(value, f"a space ({', '.join(kinds)})", *kinds)
    if value.name == "Dict":  # as pairs, which keeps the order in which the network joins them
        return spaces.Dict([(key, space(part)) for key, part in mapping(state["spaces"]).items()])
    if value.name == "Box":
        low, high = array(state["low"]), array(state["high"])
        return spaces.Box(low, high, dtype=low.dtype.type)
    if value.name == "Discrete":
        return spaces.Discrete(int(array(state["n"])), start=int(array(state.get("start", 0))))
    if value.name == "MultiDiscrete":
        return spaces.MultiDiscrete(array(state["nvec"]), start=array(state["start"]) if "start" in state else None)
    return spaces.MultiBinary(int(array(state["n"])))
