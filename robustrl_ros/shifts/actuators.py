"""What happens to a command between the policy and the motor."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.units import SECOND
from robustrl_ros.shifts.base import NotApplicable, register_shift
from robustrl_ros.shifts.signal import SignalShift, Target


class ActuatorShift(SignalShift):
    kinds = ("vector",)


@register_shift("oppose", "action")
class Oppose(ActuatorShift):
    """Subtracts this length along the action's own direction, which for a robot is from its default pose."""

    dose_power = 1

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        reach = x - target.pick(target.signal.center)
        length = np.linalg.norm(reach, axis=1, keepdims=True)
        return x - context.severity * reach / np.where(length > 0, length, 1.0)

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        context.record("dose", np.linalg.norm(change, axis=1))


@register_shift("rotate", "action")
class Rotate(ActuatorShift):
    """Turns a 2-D action, or two picked `joints`, anticlockwise by this angle."""

    unit = "rad"
    limits = (-np.pi, np.pi)
    test_severity = 0.5
    dose_power = 1

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        sizes = [target.pick(0.0).size for target in self._targets]
        self._targets = [target for target, size in zip(self._targets, sizes, strict=True) if size == 2]
        if not self._targets:
            raise NotApplicable(f"it turns two elements, and this action has {sizes[0]}; pick two `joints`", "mode")

    def units(self) -> tuple[str, ...]:
        return ("rad",)

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        center = target.pick(target.signal.center)
        reach = x - center
        context.record("dose", context.severity, reach.any(axis=1))
        return center + np.cos(context.severity) * reach + np.sin(context.severity) * reach[:, ::-1] * [-1, 1]

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        """`perturb` has recorded it."""


class Slack(ActuatorShift):
    """Swallows up to its severity, so the dose is the most that it swallowed."""

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        context.state["most"] = np.maximum(context.state.get("most", 0.0), np.abs(change).max(axis=1))

    def reading(self, name: str, context: Context) -> np.ndarray:
        most: np.ndarray = context.state.get("most", np.zeros(len(context.now)))
        return most


@register_shift("deadband", "action")
class Deadband(Slack):
    """An element within ± this of rest (zero, or a robot's default pose) stays at rest."""

    test_severity = 0.8

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        center = target.pick(target.signal.center)
        return np.where(np.abs(x - center) < context.severity, center, x)


@register_shift("backlash", "action")
class Backlash(Slack):
    """Play of ± this: after a reversal, the output waits until the command has crossed the gap."""

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        last = context.state.get(target.name, target.pick(target.signal.center))
        moved: np.ndarray = np.minimum(np.maximum(last, x - context.severity), x + context.severity)
        context.state[target.name] = moved
        return moved


@register_shift("lag", "action")
class Lag(ActuatorShift):
    """Motor lag: a first-order response with this time constant, taken once a control step."""

    unit = "s or steps"
    test_severity = "50 ms"
    dose_power = 1

    def units(self) -> tuple[str, ...]:
        return ("steps", "s")

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        steps = context.severity * (SECOND / context.interface.period if context.range.unit == "s" else 1)
        kept = np.exp(-1 / np.maximum(steps, 1e-3))
        last = context.state.get(target.name, target.pick(target.signal.center))
        followed: np.ndarray = x + kept * (last - x)
        context.state[target.name] = followed
        return followed

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        context.record("dose", context.severity, change.any(axis=1))


@register_shift("flip", "observation", "action")
class Flip(SignalShift):
    """A discrete value is replaced by another, at random; the severity is the share replaced."""

    unit = "share"
    kinds = ("discrete",)
    limits = (0.0, 1.0)
    test_severity = 0.3
    dose_power = 1

    def units(self) -> tuple[str, ...]:
        return ("ratio",)

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        low, high = (target.pick(np.asarray(bound)) for bound in (target.signal.low, target.signal.high))
        whether, which = context.random(target.name).uniform(2, target.width)[..., target.columns].transpose(1, 0, 2)
        other = low + (x - low + 1 + np.floor(which * (high - low))) % (high - low + 1)
        return np.where(whether < context.severity, other, x)

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        context.record("dose", (change != 0).mean(axis=1), change.shape[1])
