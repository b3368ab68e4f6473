"""Success as a scenario declares it: rules on where bodies, sites and joints are."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.options import Options
from robustrl_ros.core.units import Seconds, Typed, parse, show
from robustrl_ros.robots.description import Angle, Length, Point
from robustrl_ros.tasks.base import Extremes
from robustrl_ros.tasks.user_scene import UserScene

_UP = np.array([0.0, 0.0, 1.0])
_WIDEST_MISS = {"m": 1.0, "rad": math.pi}  # by which a failure is taken to break a rule

Finder = Callable[[str, tuple[str, ...]], str]
"""From a name as it was typed, and the kinds of part that it may be, to the key under which that part is reported."""


def _length_or_angle(typed: object) -> Typed:
    """Which of the two it must be is known only with the scene."""
    value, unit = parse(typed, "m", "rad")
    return f"{value!r} {unit}" if unit else value


_Bound = Annotated[Typed, BeforeValidator(_length_or_angle)]


def _element(name: str, index: int, signals: Signals) -> np.ndarray:
    return signals[name][:, index]


def _distance(name: str, other: str | np.ndarray, signals: Signals) -> np.ndarray:
    return np.linalg.norm(signals[name] - (signals[other] if isinstance(other, str) else other), axis=1)


def _tilt(name: str, up: np.ndarray, signals: Signals) -> np.ndarray:
    return np.arccos(np.clip(rotations.to_world(signals[name], up)[:, 2], -1, 1))


@dataclass(frozen=True)
class Check:
    """A rule, in terms of signals: a quantity must lie between two values."""

    metric: str
    unit: str
    measure: Callable[[Signals], np.ndarray]
    low: float
    high: float
    time: float  # s for which it must have held
    extremes: Extremes  # that a failure can give it

    def holds(self, signals: Signals) -> np.ndarray:
        value = self.measure(signals)
        return (value > self.low) & (value < self.high)

    def closeness(self, signals: Signals) -> np.ndarray:
        """1 where it holds, and less with each 0.1 m or 0.5 rad by which it does not."""
        value = self.measure(signals)
        miss = np.maximum(np.maximum(self.low - value, value - self.high), 0)
        return np.exp(-miss / (0.1 if self.unit == "m" else 0.5))


class Rule(Options):
    model_config = ConfigDict(serialize_by_alias=True)

    body: str | None = None
    site: str | None = None
    joint: str | None = None
    within: Annotated[Length, Field(gt=0)] | None = None
    beyond: Annotated[Length, Field(gt=0)] | None = None
    of: str | Point | None = None
    above: _Bound | None = None
    below: _Bound | None = None
    max_tilt: Annotated[Angle, Field(gt=0, lt=np.pi)] | None = None
    time: Seconds = Field(0.0, alias="for")

    @model_validator(mode="after")
    def _says_one_thing(self) -> Rule:
        def given(*keys: str) -> list[str]:
            return [key for key in keys if getattr(self, key) is not None]

        if len(subjects := given("body", "site", "joint")) != 1:
            problem = f"this rule names a {' and a '.join(subjects)}" if subjects else "this rule names no body"
            raise InputError(f"{problem}; give it one of `body`, `site` and `joint`")
        tests = [keys[0] for keys in (given("within", "beyond"), given("above", "below"), given("max_tilt")) if keys]
        if not tests:
            raise InputError("say what must hold, with `within` or `beyond`, `above` or `below`, or `max_tilt`")
        if len(tests) > 1:
            raise InputError(f"`{tests[0]}` and `{tests[1]}` each need a rule of their own", tests[1])
        if (self.joint is not None and tests[0] not in ("above", "below")) or (self.site and self.max_tilt):
            raise InputError(f"this is no test for a {subjects[0]}", tests[0])
        if (self.of is None) == (tests[0] in ("within", "beyond")):
            raise InputError("`within` and `beyond` take `of`: a site, a body, `tool` or [x, y, z]", "of")
        return self

    def check(self, scene: UserScene, find: Finder) -> Check:
        """It also turns `above` and `below` into plain numbers, so that results do not depend on their spelling."""
        if self.joint is not None:
            return self._of_joint(scene, self.joint)
        kind = "body" if self.body is not None else "site"
        with within(kind):
            key = find(str(self.body if kind == "body" else self.site), (kind,))
        position = f"{key}_position"
        if self.max_tilt:
            tilt = partial(_tilt, f"{key}_orientation", self._up(scene, key))
            return self._between(f"{key}_tilt", "rad", None, self.max_tilt, tilt, (0, math.pi))
        if self.of is None:
            return self._between(f"{key}_height", "m", *self._bounds("m"), partial(_element, position, 2))
        with within("of"):
            other = f"{find(self.of, ('site', 'body'))}_position" if isinstance(self.of, str) else ""
            if other == position:
                raise InputError(f"this is the rule's own {kind}")
        distance = partial(_distance, position, other or np.array(self.of))
        return self._between(f"{key}_distance", "m", self.beyond, self.within, distance, (0, math.inf))

    @staticmethod
    def _up(scene: UserScene, key: str) -> np.ndarray:
        """The direction in a body that points up where the scene's file puts it."""
        name = next((name for (kind, name), own in scene.keys.items() if (kind, own) == ("body", key)), None)
        if name is None:
            raise InputError("this is for a body of the scene", "max_tilt")
        return rotations.to_body(scene.file.orientation(name), _UP)

    def _of_joint(self, scene: UserScene, typed: str) -> Check:
        with within("joint"):
            name = choose("hinge or slide joint", typed, scene.file.joints)
        key, unit, joint = scene.keys["joint", name], scene.file.joints[name], scene.file.model.joint(name)
        metric = f"{key}_{'angle' if unit == 'rad' else 'travel'}"
        possible = joint.range if joint.limited[0] else (-math.inf, math.inf)
        check = self._between(metric, unit, *self._bounds(unit), partial(_element, key, 0), possible)
        if joint.limited[0] and (check.low >= joint.range[1] or check.high <= joint.range[0]):
            ends = " to ".join(show(end, unit) for end in joint.range)
            key = "above" if check.low >= joint.range[1] else "below"
            raise InputError(f"this can never hold, since {name} goes from {ends}", key)
        return check

    def _bounds(self, unit: str) -> tuple[Any, Any]:
        for key in ("above", "below"):
            if (typed := getattr(self, key)) is not None:
                value, stated = parse(typed, "m", "rad")
                if stated not in ("", unit):
                    raise InputError(
                        f"expected {'a length' if unit == 'm' else 'an angle'}, not {show(value, stated)}", key
                    )
                setattr(self, key, value)
        return self.above, self.below

    def _between(
        self, metric: str, unit: str, low: float | None, high: float | None, measure: Callable[[Signals], np.ndarray],
        possible: Sequence[float] = (-math.inf, math.inf),
    ) -> Check:  # fmt: skip
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        if low >= high:
            raise InputError(f"this can never hold: nothing is over {show(low, unit)} and under {show(high, unit)}")
        least, most = max(low - _WIDEST_MISS[unit], possible[0]), min(high + _WIDEST_MISS[unit], possible[1])
        extremes = float(least) if math.isfinite(least) else 0.0, float(most) if math.isfinite(most) else None
        return Check(metric, unit, measure, low, high, self.time, extremes)
