"""How much of a shift's severity is in force at a time: 0 is neutral, and 1 is all of it."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
from pydantic import model_validator

from robustrl_ros.core.errors import InputError, unknown
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.options import Options, one_of
from robustrl_ros.core.stage import Context
from robustrl_ros.core.units import Span, nanoseconds

_KEYS = {
    "constant": (),
    "linear": ("start", "end"),
    "step": ("at",),
    "sine": ("period",),
    "drift": ("wander",),
    "intermittent": ("every", "duration"),
}


class Schedule(Options):
    """A name alone takes its times from the episode's length. A time without a unit counts control steps."""

    name: Annotated[str, one_of("schedule", *_KEYS)]
    start: Span | None = None
    end: Span | None = None
    at: Span | None = None
    period: Span | None = None
    every: Span | None = None
    duration: Span | None = None
    wander: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _keys_suit_name(self) -> Schedule:
        for key in self.model_fields_set - {"name", *_KEYS[self.name]}:
            raise InputError(unknown(f"key for a {self.name} schedule", key, _KEYS[self.name]), key)
        return self

    def times(self, interface: Interface) -> dict[str, int]:
        """Its times in nanoseconds. Refuses those that would leave the shift off for a whole episode."""
        last = interface.duration - interface.period
        half, quarter = (max(interface.steps // n, 2) * interface.period for n in (2, 4))
        times = {"start": 0, "end": max(last, 1), "at": half, "period": 2 * quarter, "every": quarter}
        for key in self.model_fields_set - {"name", "wander"}:
            times[key] = nanoseconds(getattr(self, key), interface.period)
        times.setdefault("duration", max(times["every"] // 2, interface.period))
        problems = {
            "start": times["start"] >= min(times["end"], max(last, 1)) and "must come before the end",
            "at": times["at"] > last and "comes after the episode's last step",
            "period": times["period"] < 2 * interface.period and "must be two control steps or more",
            "duration": not interface.period <= times["duration"] <= times["every"]
            and "must lie between one control step and `every`",
            "every": times["every"] - times["duration"] > last and "leaves the shift off for the whole episode",
        }
        for key in _KEYS[self.name]:
            if problem := problems.get(key):
                raise InputError(problem, key)
        return times

    def settings(self, times: dict[str, int]) -> dict[str, int]:
        """Those of `times` that this kind of schedule follows."""
        return {key: times[key] for key in (_KEYS["linear"] if self.name == "drift" else _KEYS[self.name])}

    def share(self, times: dict[str, int], context: Context) -> np.ndarray:
        now = context.now
        if self.name == "step":
            return (now >= times["at"]).astype(float)
        if self.name == "sine":
            return (1 - np.cos(2 * np.pi * now / times["period"])) / 2
        if self.name == "intermittent":
            return (now % times["every"] >= times["every"] - times["duration"]).astype(float)
        ramp = np.minimum(np.maximum((now - times["start"]) / (times["end"] - times["start"]), 0.0), 1.0)
        return np.clip(ramp + self.wander * _bridge(ramp, context), 0, 1) if self.wander else ramp


def _bridge(ramp: np.ndarray, context: Context) -> np.ndarray:
    """A Brownian bridge, from the first terms of its sine series: it wanders, and is zero at both ends."""
    if "bridge" not in context.state:
        context.state["bridge"] = context.random("schedule").normal(8)
    harmonics = np.pi * np.arange(1, 9)
    return (context.state["bridge"] * np.sqrt(2) * np.sin(ramp[:, None] * harmonics) / harmonics).sum(axis=1)
