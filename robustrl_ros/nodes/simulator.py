"""The simulator node. It owns the clock, and leads the other nodes through the episodes."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rosgraph_msgs.msg import Clock

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.shifted_plant import ShiftedPlant
from robustrl_ros.messages import cdr
from robustrl_ros.nodes.base import DEPTH, first
from robustrl_ros.nodes.graph import OUTPUTS, POLICY, RECORDER, SIMULATOR
from robustrl_ros.nodes.leader import LeaderNode
from robustrl_ros.nodes.model_publisher import ModelPublisher, PosePublisher, frame_prefix
from robustrl_ros.nodes.process import Process
from robustrl_ros.nodes.severity import SeverityParameters
from robustrl_ros.nodes.timers import Alarm
from robustrl_ros.nodes.wire import Tick
from robustrl_ros.runs.viewing import Watcher, check_watching
from robustrl_ros.tasks.base import Task

LEAD = DEPTH // 2  # steps that it may run ahead of the recorder
LATE = 0.01  # the share of late steps beyond which its diagnostics warn
ANSWERING = (
    "your node must answer each frame with a companion and all the parts in its layout, under that frame's stamp"
)


class SimulatorNode(LeaderNode):
    role = SIMULATOR

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        commands, sensors = self.edges()
        view, video = self.setting("view", False, "open MuJoCo's viewer"), self.setting("video", "", "an .mp4 to write")
        check_watching(self.runner, view, bool(video))
        self.runner.plant.warm_up()
        for slot in self.runner.plan.shifts_on("plant"):
            slot.stage.warm_up()
        self.watcher = Watcher(self.runner, view, Path(video) if video else None)
        self.send = self.publish_edge(sensors, self.interface.observations, self.readers())
        self.subscribe_edge(commands, self.interface.actions, self._hear_command)
        self._clock_publisher = self.create_publisher(Clock, "/clock", 10)
        task, prefix = self.plan.task, frame_prefix(self)
        self._model = ModelPublisher(self, self.plan.robot, prefix)
        self._poses = PosePublisher(self, task, prefix) if isinstance(task, Task) else None
        self._alarm = Alarm(self, self.guarded(self._tick))
        self._severities = SeverityParameters(self, ("plant", "learner"), lambda new: self.plant.set_severities(new))
        self._orders, self._held, self._answered = self._programme(), False, False
        self._next_order()

    def _programme(self) -> Iterator[tuple[str, dict[str, object]]]:
        """Twins follow each other, so that a run which is cut short still has pairs."""
        trial = 0
        for episode, seed in enumerate(self.plan.seeds(range(self.plan.scenario.episodes))):
            for condition in self.plan.conditions:
                yield "reset", {"trial": trial, "condition": condition.name, "episode": episode, "seed": seed}
                yield "end", {"trial": trial}
                trial += 1
        yield "stop", {}

    def _next_order(self) -> None:
        order, details = next(self._orders)
        self.give(order, **details)

    def heard(self, role: str, message: DiagnosticArray) -> None:
        if (completed := self.completed()) == "reset":
            self._began = time.monotonic_ns()
            self._publish()
        elif completed == "end":
            self._next_order()
        elif self._held and role == RECORDER:
            self._advance()

    def reset(self, condition: Condition, seed: int) -> None:
        self.seed, severities = seed, self._severities.current
        self.plant = ShiftedPlant(self.plan, self.runner.plant, condition, [seed], severities, live=True)
        self._origin, self._overruns = (self.stamp // SECOND + 1) * SECOND, 0

    def readings(self) -> dict[str, float]:
        late = {} if self.lockstep else {"overruns": self._overruns / max(self.plant.step, 1)}
        return first(self.plant.readings()) | late

    def concern(self) -> str:
        late = self.readings().get("overruns", 0) if self.running else 0
        return f"it is behind the wall clock in {late:.0%} of steps" if late > LATE else ""

    def _publish(self) -> None:
        frame, now = self.plant.frame, int(self.plant.now[0])
        self.step, self.stamp, self.waited = self.plant.step, self._origin + now, 0.0
        last = bool(frame.signals["done"][0])
        if last and not self._answered and POLICY not in self.peers:
            raise RunError(f"no command has come in a whole episode; {ANSWERING}")
        self._clock_publisher.publish(cdr.LITTLE_ENDIAN + cdr.STAMP.pack(*divmod(self.stamp, SECOND)))
        tick = Tick(self.trial, self.condition.name, self.episode, self.seed, self.step, now, self.stamp, last)
        self.send(frame, tick, self.readings())
        if simulation := self.runner.plant.mujoco():
            self._model.publish(*simulation, self.stamp)
        if self._poses:
            self._poses.publish(frame.signals, self.stamp)
        self.watcher.see(self.condition.name, self.episode, now)
        if last:
            self._next_order()
        elif not self.lockstep:
            self._alarm.set(self._began + now + self.interface.period)

    def _hear_command(self, frame: Frame, tick: Tick) -> None:
        if self.asked or tick.trial != self.trial or (self.lockstep and (tick.step != self.step or self._held)):
            return
        frame, self._answered = self.checked_command(frame, tick), True
        if flaw := self.interface.flaw_of(frame.signals):
            raise RunError(flaw)
        due = frame.due if self.lockstep else np.array([time.monotonic_ns() - self._began])
        self.plant.send(Frame(self.interface.whole_command(frame.signals, 1), frame.sampled, due))
        if self.lockstep:
            self._advance()

    def _advance(self) -> None:
        recorder = self.reports.get(RECORDER) if RECORDER in self.peers else None
        self._held = recorder is not None and self.step - int(recorder["step"]) > LEAD
        if not self._held:
            self.plant.advance()
            self._publish()

    def _tick(self) -> None:
        """Real time: simulate the period that has just passed, with each command from the moment that it arrived."""
        if self.plant.step == self.step:
            elapsed = time.monotonic_ns() - self._began
            self._overruns += elapsed - int(self.plant.now[0]) > 1.5 * self.interface.period
            self.plant.advance()
        if (when := self._began + int(self.plant.now[0])) > time.monotonic_ns():  # a period that a shift made longer
            self._alarm.set(when)
        else:
            self._publish()

    def beat(self) -> None:
        super().beat()
        timeout = self.plan.scenario.timeout
        if not self.asked and self.lockstep and self.waited > 2 * timeout:
            behind = [r for r in (*OUTPUTS, RECORDER) if r in self.peers and int(self.reports[r]["step"]) < self.step]
            where = f"; it got no further than {behind[0]}" if behind else ""
            where = where if POLICY in self.peers else f"; {ANSWERING}"
            raise RunError(f"no command has come for step {self.step} in {2 * timeout:g} s{where}")

    def close(self) -> None:
        self.watcher.close()
        self._model.close()
