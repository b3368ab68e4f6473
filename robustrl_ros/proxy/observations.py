"""The images, numbers and words in an observation of either protocol, as signals."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import INSTRUCTION, Signal
from robustrl_ros.messages.model_servers import Fields

_WORDS = ("task_description", "prompt")
_DEPTH = 3  # of the maps that are looked into
Keys = tuple[Any, ...]


def _leaves(fields: Fields, above: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in fields.items():
        if isinstance(value, dict) and len(above) < _DEPTH:
            yield from _leaves(value, (*above, key))
        else:
            yield (*above, key), value


def _channels_first(x: np.ndarray) -> bool:
    return x.ndim == 3 and x.shape[0] == 3 and x.shape[2] > 4


def _as_signal(value: Any) -> np.ndarray | None:
    if isinstance(value, list) and value and all(isinstance(each, float) for each in value):
        return np.array(value)
    if not isinstance(value, np.ndarray) or not value.size:
        return None
    x = np.moveaxis(value, 0, 2) if _channels_first(value) else value
    is_image = x.dtype == np.uint8 and x.ndim == 3 and x.shape[2] in (1, 3)
    return x if is_image or (x.dtype.kind == "f" and x.ndim == 1) else None


class Observation:
    """A signal is named by its keys, less a leading `images`. Whatever is no signal is passed on as it is."""

    def __init__(self, fields: Fields, prompt: str) -> None:
        self.fields, self.signals, self._keys = fields, dict[str, np.ndarray](), dict[str, Keys]()
        for keys, value in _leaves(fields):
            if isinstance(value, str) and keys in [(key,) for key in (*_WORDS, prompt)]:
                self.signals["instruction"], self._keys["instruction"] = np.array([value]), keys
            elif (x := _as_signal(value)) is not None:
                name = "/".join(map(str, keys)).removeprefix("images/")
                self.signals[name], self._keys[name] = x[None], keys

    def described(self) -> dict[str, Signal]:
        return {
            name: INSTRUCTION
            if name == "instruction"
            else Signal(x.shape[1:], kind="image" if x.ndim > 2 else "vector", dtype=x.dtype.name)
            for name, x in self.signals.items()
        }

    def digest(self) -> str:
        """Of its numbers and words. Its images may differ with the GL driver."""
        parts = [x.tobytes() for x in self.signals.values() if x.ndim < 3]
        return hashlib.blake2b(b"".join(parts), digest_size=8).hexdigest()

    def with_signals(self, signals: Signals) -> Fields:
        """Its very own `fields`, if no signal differs."""
        fields = self.fields
        for name, x in self.signals.items():
            if signals[name] is not x and not np.array_equal(signals[name], x):
                fields = _replaced(fields, self._keys[name], signals[name][0])
        return fields


def _replaced(old: Any, keys: Keys, x: np.ndarray) -> Any:
    if keys:
        return old | {keys[0]: _replaced(old[keys[0]], keys[1:], x)}
    return in_the_form_of(old, np.moveaxis(x, 2, 0) if isinstance(old, np.ndarray) and _channels_first(old) else x)


def in_the_form_of(old: Any, x: np.ndarray) -> Any:
    return x.astype(old.dtype, copy=False) if isinstance(old, np.ndarray) else x.tolist()
