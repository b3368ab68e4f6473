"""Shifts that change the values of signals on an edge."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.options import one_or_many
from robustrl_ros.core.selection import select
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.shifts.base import NotApplicable, Shift


@dataclass(frozen=True, eq=False)
class Target:
    """The elements of one signal that a shift acts on. An orientation has three: those of a rotation vector."""

    name: str
    signal: Signal
    columns: np.ndarray | slice

    @property
    def width(self) -> int:
        return 3 if self.signal.kind == "orientation" else self.signal.size

    def pick(self, values: np.ndarray | float) -> np.ndarray:
        """These elements of something that is given for the whole signal, such as its `center`."""
        return np.broadcast_to(np.ravel(values), self.width)[self.columns]


def find_targets(
    signals: Mapping[str, Signal], reached: frozenset[str], param: str | None, joints: list[str | int] | None,
    kinds: tuple[str, ...],
) -> list[Target]:  # fmt: skip
    """The signal named by `param`, or else every one that is `reached` and of one of `kinds`."""
    suited = {name: s for name, s in signals.items() if s.disturbable and s.kind in kinds}
    if param is not None:
        with within("param"):
            short = {name.partition("/")[2]: name for name in signals if "/" in name}  # the keys of a Dict space
            name = choose("signal", param, [*signals, *short])
            name = name if name in signals else short[name]
            if name not in suited:
                why = f"it is {signals[name].kind}" if signals[name].disturbable else "it is not sensed or actuated"
                raise NotApplicable(f"this cannot act on {name}: {why}. It suits {', '.join(suited) or 'nothing here'}")
            if name not in reached:
                raise NotApplicable(f"the policy never reads {name}; it reads {', '.join(sorted(reached))}")
        suited = {name: suited[name]}
    suited = {name: signal for name, signal in suited.items() if name in reached}
    if joints is not None and param is None and any(signal.unit == "rad" for signal in suited.values()):
        suited = {name: signal for name, signal in suited.items() if name.startswith("joint_")}
    if not suited:
        raise NotApplicable(f"it acts on {' or '.join(kinds)} signals, and reaches none here", "mode")
    if joints is None:
        return [Target(name, signal, slice(None)) for name, signal in suited.items()]
    with within("joints"):
        if not joints or any(signal.kind == "orientation" for signal in suited.values()):
            raise InputError("an orientation has no joints to pick" if joints else "the list is empty")
        return [Target(name, s, select("joint", joints, s.labels or [""] * s.size)) for name, s in suited.items()]


def _less_switches(target: Target) -> Target:
    switches = target.signal.switches
    return Target(target.name, target.signal, np.delete(np.arange(target.width), switches)) if switches else target


def picked_joints(targets: list[Target]) -> list[str | int]:
    """By name, or by index where they have none."""
    columns = [(t.signal.labels, column) for t in targets for column in np.arange(t.width)[t.columns].tolist()]
    return list(dict.fromkeys(labels[column] if labels else column for labels, column in columns))


class SignalShift(Shift):
    """A subclass writes `perturb`. This picks signals and joints, keeps values within bounds, and measures the dose."""

    kinds: ClassVar[tuple[str, ...]] = ("vector", "orientation")
    additive: ClassVar[bool] = False  # it adds something that does not depend on the value
    dose_power = 2

    joints: Annotated[list[str | int], one_or_many] | None = None

    _targets: list[Target]

    @property
    def targets(self) -> list[Target]:
        return self._targets

    def perturb(self, x: np.ndarray, target: Target, context: Context) -> np.ndarray:
        """The new value of `x`.

        :param x: The picked elements, in SI units, of shape (batch, elements). An orientation comes as a rotation
            vector, which is zero and in the body's frame if the shift is `additive`.
        :param target: Which signal and elements these are.
        :param context: Gives `severity`, of shape (batch, 1), random numbers and memory.
        """
        raise NotImplementedError

    def measure(self, change: np.ndarray, target: Target, context: Context) -> None:
        """Record the dose of a change that was really made. By default it is the root mean square."""
        context.record("dose", (change * change).sum(axis=1) / change.shape[1], change.shape[1])

    def prepare(self, setup: Setup) -> None:
        channel, interface = self.spec.channel, setup.interface
        signals = {"observation": interface.observations, "action": interface.actions}.get(
            channel, {channel: Signal(())}
        )
        reached = setup.reads if channel == "observation" else frozenset(signals)
        self._targets = find_targets(signals, reached, self.spec.param, self.joints, self.kinds)
        if self.additive and self.joints is None:
            self._targets = [_less_switches(target) for target in self._targets]

    def picked_parts(self) -> dict[str, list[Any]]:
        return {} if self.joints is None else {"joints": picked_joints(self._targets)}

    def units(self) -> tuple[str, ...]:
        units = {target.signal.unit for target in self._targets}
        return (units.pop() if len(units) == 1 else "",)

    def apply(self, frame: Frame, context: Context) -> Frame | None:
        on = context.severity != self._strength.neutral
        return frame.with_signals({t.name: self._shifted(frame.signals[t.name], t, on, context) for t in self._targets})

    def _shifted(self, whole: np.ndarray, target: Target, on: np.ndarray, context: Context) -> np.ndarray:
        signal = target.signal
        if signal.kind == "orientation":
            x = np.zeros((len(whole), 3)) if self.additive else rotations.to_vector(whole)
            y = np.where(on, self.perturb(x, target, context), x)
            turned = rotations.turned(whole, y) if self.additive else rotations.from_vector(y)
            self.measure(y - x, target, context)
            return np.where((y != x).any(axis=1, keepdims=True), rotations.aligned(turned, whole), whole)
        flat = whole.reshape(len(whole), -1)
        x = flat[:, target.columns].astype(float)
        y = self.perturb(x, target, context)
        if signal.low is not None and signal.high is not None:
            low, high = signal.low.reshape(-1)[target.columns], signal.high.reshape(-1)[target.columns]
            y = np.minimum(np.maximum(y, np.minimum(low, x)), np.maximum(high, x))
        shifted = flat.copy()
        shifted[:, target.columns] = np.where(on, y, x)
        self.measure(shifted[:, target.columns] - x, target, context)
        return shifted.reshape(whole.shape)
