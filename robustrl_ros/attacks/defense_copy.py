"""The attacker's copy of the defenses, which goes on from the state that the victim published."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from robustrl_ros.core.errors import blaming
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.stage import Context, Slot
from robustrl_ros.core.state import State, mapped


class _CopyContext(Context):
    def __init__(self, defenses: DefenseCopy, label: str, candidates: int) -> None:
        self._defenses, self._label, self._candidates = defenses, label, candidates
        self._drawn = Counter[str]()
        self.interface, self.step = defenses.context.interface, defenses.context.step
        self.now = defenses.rows(defenses.context.now, candidates)
        self.severity, self.victim = np.zeros((len(self.now), 1)), {}

    def random(self, use: str = "") -> Any:
        """Stands in for a defense's `Streams`."""

        def draw(method: str, *shape: int) -> np.ndarray:
            self._drawn[use] += 1
            noise = self._defenses.noise(f"{self._label}/{use}", method, self._drawn[use], shape)
            return np.concatenate([noise] * self._candidates)

        return SimpleNamespace(normal=partial(draw, "normal"), uniform=partial(draw, "uniform"))

    def record(self, name: str, values: Any, weight: Any = 1.0) -> None:
        """The attacker's trials are no part of the results."""


class DefenseCopy:
    """For one step. Its rows are ordered by candidate perturbation, then by sample of the noise, then by episode.

    The attacker knows a defense's distribution, never its draws. Within a step every candidate meets the same
    `samples` draws, from the attacker's own streams, so that their losses can be compared.
    """

    def __init__(self, slots: list[Slot], frame: Frame, context: Context, samples: int) -> None:
        self.slots, self.context, self._frame = slots, context, frame
        self._states: State = context.victim.get("defenses", {})
        self._noise: dict[tuple[Any, ...], np.ndarray] = {}
        self._max_samples, self.samples = samples, 1
        if slots:
            self.defended(mapped(frame.signals, np.copy), 1)
            self.samples = samples if self._noise else 1

    def rows(self, x: np.ndarray, candidates: int = 1) -> np.ndarray:
        """A copy of each episode's value for each row."""
        return np.concatenate([x] * (candidates * self.samples))

    def noise(self, use: str, method: str, index: int, shape: tuple[int, ...]) -> np.ndarray:
        key = (use, method, index, shape)
        if key not in self._noise:
            self._noise[key] = getattr(self.context.random(f"replica/{use}"), method)(self._max_samples, *shape)
        return self._noise[key][:, : self.samples].swapaxes(0, 1).reshape(-1, *shape)

    def apply(
        self, slot: Slot, signals: Signals, candidates: int, convert: Callable[[Any], Any] = np.asarray
    ) -> Signals:
        context = _CopyContext(self, slot.label, candidates)
        context.state = mapped(self._states.get(slot.label, {}), lambda x: convert(self.rows(x, candidates)))
        slot.stage.begin(context)
        frame = Frame(signals, self.rows(self._frame.sampled, candidates), self.rows(self._frame.due, candidates))
        return (slot.stage.apply(frame, context) or frame).signals

    def defended(self, signals: Signals, candidates: int) -> Signals:
        for slot in self.slots:
            with blaming(slot.label):
                signals = self.apply(slot, signals, candidates)
        return signals
