"""A plant with its clock, its queue of commands, and the shifts that act on it. The simulator node runs one too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import RECENT, Interface
from robustrl_ros.core.stage import Severities
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.plan import Condition, Plan
from robustrl_ros.plants.base import Plant
from robustrl_ros.safety.simulated import SimulatedGate
from robustrl_ros.shifts.plant import PlantShifts

_UNSAMPLED = -(2**62)  # the sample time of the command at rest, which answers no sample


def observed(frame: Frame, interface: Interface) -> Frame:
    """The part of a plant's frame that travels on to the policy."""
    signals = {name: x for name, x in frame.signals.items() if name in interface.observations or name == RECENT}
    return Frame(signals, frame.sampled, frame.due)


def _ages_wanted(plan: Plan, condition: Condition, severities: Severities, live: bool) -> frozenset[int]:
    """The samples between control steps that the observation delays may pick. A constant delay picks just one."""
    interface, delays = plan.interface, [s for s in plan.shifts_on("observation", condition) if s.stage.delays]
    if not delays or plan.scenario.clock == "realtime":
        return frozenset()
    lags: list[Any] = [s.stage.constant_lag(severities.get(s.label) or s.stage.stated_range()) for s in delays]
    if live or any(lag is None for lag in lags):
        return frozenset(range(1, interface.substeps))
    return frozenset(np.ravel(sum(lags) % interface.period // interface.physics_step).tolist()) - {0}


class ShiftedPlant:
    def __init__(
        self, plan: Plan, plant: Plant, condition: Condition, seeds: Sequence[int],
        severities: Severities | None = None, live: bool = False,
    ) -> None:  # fmt: skip
        """`live` is for the ROS engine, where a delay's severity can change at any time."""
        self.plant, self.interface = plant, plan.interface
        self.shifts = PlantShifts(plan.shifts_on("plant", condition), self.interface, seeds, severities)
        self._learner = Chain(plan.shifts_on("learner", condition), self.interface, seeds, False, severities)
        self._reports_learner = bool(plan.shifts_on("learner"))
        self._gate = SimulatedGate(plan.gate, len(seeds), self.interface.dt) if plan.gate else None
        self.plant.recent_ages = _ages_wanted(plan, condition, severities or {}, live)
        self.step, self.now = 0, np.zeros(len(seeds), dtype=np.int64)
        rest = self.interface.whole_command({}, len(seeds))
        self._commands = [Frame(rest, self.now + _UNSAMPLED, self.now)]  # oldest first; the first is in force
        self._values = self.shifts.values(0, self.now)
        lasting = {name: x for name, x in self._values.items() if name != "extra_substeps"}
        signals = self.plant.reset(seeds, {n: x for n, x in lasting.items() if not self.plant.parameters[n].momentary})
        self.frame = self._frame(signals, np.full(len(seeds), -1.0))

    def send(self, command: Frame) -> None:
        """Queue a command. At each physics step, the plant applies the last one sent of those that are due."""
        for name, x in command.signals.items():
            if x.dtype.kind == "f" and not self._gate and not np.isfinite(x).all():
                raise RunError(f"a shift or defense on the way to the plant made {name} NaN or infinite")
        self._commands.append(command)

    def overrule(self, action: str, elements: np.ndarray, values: np.ndarray) -> None:
        """Put these elements of an action in force at once, whatever is on its way."""
        self._commands = [
            each.with_signals({action: np.where(elements, values, each.signals[action])}) for each in self._commands
        ]

    def advance(self, force: np.ndarray | None = None) -> Frame:
        """Simulate one control period. `force` is an adversary's, on top of any push."""
        interface = self.interface
        values = self.shifts.values(self.step, self.now) if self.step else self._values
        if force is not None:
            values["force"] = values.get("force", 0.0) + force
        substeps = np.full(len(self.now), interface.substeps)
        if "extra_substeps" in values:
            substeps += values.pop("extra_substeps")[:, 0, 0].astype(int)
        times = self.now[:, None] + interface.physics_step * np.minimum(
            np.arange(substeps.max()), substeps[:, None] - 1
        )
        controls, age = self._controls(times)
        if self._gate:
            controls = self._gate.admit(controls, self.frame.signals)
        signals = self.plant.step(controls, substeps, values)
        self.shifts.read_back(self.plant.present)
        self.step, self.now = self.step + 1, self.now + substeps * interface.physics_step
        self.frame = self._frame(signals, age)
        return self.frame

    def _controls(self, times: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """What is in force at `times`, and the least age in seconds of the samples that it answers (else -1)."""
        commands, rows = self._commands, np.arange(len(times))[:, None]
        due = np.array([command.due for command in commands])[:, :, None] <= times
        newest = len(commands) - 1 - due[::-1].argmax(axis=0)
        first, last = newest.min(), newest.max()
        used, which = commands[first : last + 1], newest - first
        controls = {name: np.array([c.signals[name] for c in used])[which, rows] for name in self.interface.actions}
        age = (times - np.array([command.sampled for command in used])[which, rows]).min(axis=1)
        del commands[: newest[:, -1].min()]
        return controls, np.where(age < -_UNSAMPLED // 2, age / SECOND, -1.0)

    def _frame(self, signals: dict[str, np.ndarray], age: np.ndarray) -> Frame:
        if self._gate:
            signals |= self._gate.judge(signals)
        signals["truncated"] = signals["truncated"] | (self.step >= self.interface.steps)
        signals["done"] = (signals["terminated"] | signals["truncated"]) & (self.step > 0)
        signals["latency"] = age
        if self._reports_learner:
            seen = Frame({name: signals[name] for name in ("reward", "cost", "done")}, self.now, self.now)
            if self.step:
                seen = self._learner.lockstep(seen, self.step - 1, self.now - self.interface.period)
            signals["learner_reward"], signals["learner_cost"] = seen.signals["reward"], seen.signals["cost"]
        return Frame(signals, self.now, self.now)

    def set_severities(self, severities: Severities) -> None:
        self.shifts.set_severities(severities)
        self._learner.set_severities(severities)

    def readings(self) -> dict[str, np.ndarray]:
        return self.shifts.readings() | self._learner.readings() | (self._gate.readings() if self._gate else {})

    def keep(self, rows: np.ndarray) -> None:
        for part in (self.plant, self.shifts, self._learner):
            part.keep(rows)
        if self._gate:
            self._gate.keep(rows)
        self.now, self.frame = self.now[rows], self.frame.take(rows)
        self._commands = [command.take(rows) for command in self._commands]
