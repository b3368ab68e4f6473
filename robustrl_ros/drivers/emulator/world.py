"""A scenario's plant, stepped without end, with the scenario's shifts on it and on the links to and from it."""

from __future__ import annotations

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.documents import Document
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.seeds import episode_seed
from robustrl_ros.core.units import SECOND, nanoseconds
from robustrl_ros.drivers.emulator.defenses import LinkDefenses
from robustrl_ros.drivers.link import Link
from robustrl_ros.engine.plan import Condition, Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import EXPERT, find_scenario, load_scenario, read_scenario
from robustrl_ros.plants.loading import tasks_of
from robustrl_ros.plants.robot import RobotPlant
from robustrl_ros.policies.node import is_node
from robustrl_ros.robots.description import Robot
from robustrl_ros.shifts.binding import BoundShift
from robustrl_ros.shifts.latency import Latency
from robustrl_ros.shifts.plant import PlantShifts
from robustrl_ros.shifts.stand_in import why_not_on_stand_in
from robustrl_ros.simulators.base import Applied
from robustrl_ros.simulators.mujoco_robot import DEFAULT_PHYSICS_STEP
from robustrl_ros.tasks.base import HOIST
from robustrl_ros.tasks.legged import LeggedTask

Report = Callable[..., None]
"""Takes an event's name, and its details as keywords."""


def emulated_runner(robot: Robot, scenario: str | None, overrides: Sequence[str]) -> Runner:
    """The scenario needs no policy. One that it names gives the first pose, and the length of a control step."""
    plain = Document("", {"task": robot.examples.task or tasks_of(robot)[0], "robot": robot.reference})
    keys = [*read_scenario(find_scenario(scenario)).data] if scenario else []
    has_policy = "policy" in (str(key).partition("=")[0].strip().lower() for key in (*keys, *overrides))
    given = [*([] if has_policy else [f"policy={EXPERT}"]), *overrides, "plant=sim", "clock=realtime"]
    loaded = load_scenario(scenario or plain, given)
    if not has_policy or is_node(loaded.policy):
        loaded.policy = loaded.policy_options = None
    loaded.defenses, loaded.require = [], {}
    runner = Runner.load(loaded)
    if runner.plan.kept_up_by == HOIST:  # whose scene holds the base, where a stand-in has a hoist of its own
        options = {key: x for key, x in loaded.task_options.items() if key.lower() in LeggedTask.model_fields}
        changes = {"task": "walk", "robot": runner.plan.interface.robot, "task_options": options}
        runner = Runner.load(loaded.model_copy(update=changes | {"policy": None, "policy_options": None}))
    plan = runner.plan
    runner.plant.warm_up()
    with loaded.document.placing():
        if not plan.robot or list(plan.robot.joints) != list(robot.joints):
            raise InputError(f"{loaded.task} is not a task for the {robot.name}", "task")
        for shift in plan.shifts:
            spec = shift.stage.spec
            reason = why_not_on_stand_in(type(shift.stage), spec, robot.floating)
            if spec.channel == "observation" and spec.param in ("tool_position", "tool_orientation"):
                reason = "the driver has no stream of it that a stack must use"
            if reason:
                raise InputError(f"a stand-in cannot apply {shift.label}: {reason}", "shifts", shift.index)
    runner.plan = on_links(plan, plan.shifted)
    return runner


def on_links(plan: Plan, condition: Condition) -> Plan:
    """The plan for a stand-in: with only the stages that are in force under `condition`."""
    shifts = [_in_seconds(shift, plan.interface.period) for shift in plan.shifts if shift.label in condition.shifts]
    return dataclasses.replace(plan, shifts=shifts, defenses=plan.defenses if condition.defended else ())


def _in_seconds(shift: BoundShift, period: int) -> BoundShift:
    """On a link a step is a message, so what the scenario gives in control steps is restated."""
    stage: Any = shift.stage.model_copy()
    if stage.edge == "plant":
        return shift
    if "duration" in type(stage).model_fields:
        stage.duration = f"{nanoseconds(stage.duration, period) / SECOND} s"
    if stage.strength.unit == "steps" and not isinstance(stage, Latency):
        stage = stage.at([f"{end * period / SECOND} s" for end in (stage.strength.low, stage.strength.high)])
    return dataclasses.replace(shift, stage=stage)


class World(ABC):
    """Times are nanoseconds on the steady clock. Schedules and pushes count from `begin`, when the robot sets off."""

    def __init__(self, runner: Runner, period: int, report: Report) -> None:
        assert isinstance(runner.plant, RobotPlant)
        self.plan, self.plant, self.report = runner.plan, runner.plant, report
        self.simulator, self.task = runner.plant.physics, runner.plant.task
        self.substeps = math.ceil(period / (self.simulator.scene.physics_step or DEFAULT_PHYSICS_STEP) / SECOND - 1e-6)
        self.step = period // self.substeps
        self.time = self.episode = 0
        self.lost: Callable[[int], None] = lambda _: None  # is told when each sample was taken that a shift loses

    def reset(self, episode: int, seed: int | None = None) -> None:
        plan = self.plan
        seed = episode_seed(plan.scenario.seed, episode) if seed is None else seed
        self.episode, self.elapsed, self.begun, self._control_steps = episode, 0, False, 0
        self.sensors = Link(
            plan.shifts_on("observation"), plan.interface, seed, lambda reading: self.lost(reading.time)
        )
        self.commands = Link(plan.shifts_on("action"), plan.interface, seed)
        self._defenses = LinkDefenses(plan, seed, self.step * self.substeps)
        self.commanded: Signals = {}  # the last command, as it was sent
        self.command_delay = 0  # ns, of the last that arrived
        self._shifts, self._applied = (
            PlantShifts(plan.shifts_on("plant"), plan.interface, [seed]),
            Applied(self.simulator.parameters),
        )
        self._values = self._shifts.values(0, self._now())
        lasting = {name: x for name, x in self._values.items() if not self.plant.parameters[name].momentary}
        self._applied.changes(lasting)
        self.plant.reset([seed], lasting)
        self.physics = self.simulator.running[0]
        self.physics.model.opt.timestep = self.step / SECOND
        self._trace: list[np.ndarray] | None = None  # the snapshots since `judge` was last called
        self.place()

    def begin(self) -> None:
        if not self.begun:
            self.begun = True
            self.report("begin", episode=self.episode)

    def advance(self, moving: bool = True) -> None:
        """Go on by one period of the state, and put a sample on the link."""
        for _ in range(self.substeps):
            self.tick(moving)
        self.sense()

    def tick(self, moving: bool) -> None:
        """Go on by one physics step."""
        for signals, (cargo, sent) in self.commands.take(self.time):
            self.command_delay = self.time - sent
            self.obey(signals, cargo)
        if moving:
            if self.begun:
                self._shift_plant()
                self.elapsed += self.step
            self.drive()
            if self._trace is not None:
                self._trace.append(np.concatenate(self.physics.snapshot))
        self.time += self.step

    def sense(self) -> None:
        self.physics.check()
        self.truth = self.sample()
        self.sensors.put(*self.truth, self.time, self.elapsed)

    def states(self, now: int) -> Iterator[tuple[Signals, Any]]:
        """The samples that are due, as the shifts and defenses leave them."""
        for signals, reading in self.sensors.take(now):
            yield self._defenses.state(signals, reading.time, self.time), reading

    def command(self, signals: Signals, cargo: Any, sent: int) -> None:
        """Put a command on the link. `cargo` is what `obey` needs besides."""
        self.commanded = signals
        arrives = sent + round(self.task.robot.command_delay * SECOND)
        self.commands.put(self._defenses.command(signals, sent), (cargo, sent), arrives, self.elapsed)

    def judge(self) -> dict[str, np.ndarray]:
        """The plant's own signals, to score from. Ask as the episode begins, and then after each control period."""
        begun, trace = self._trace is not None, np.array(self._trace or [np.concatenate(self.physics.snapshot)])
        self._trace = []
        if begun:
            self._shifts.read_back(self.plant.present)
        return dict(self.plant.follow(trace, self.step, self._values if begun else {}, self.target()[None], begun))

    def doses(self) -> dict[str, float]:
        readings = self._shifts.readings() | self._defenses.readings()
        return {column: float(x[0]) for column, x in readings.items()} | self.sensors.doses() | self.commands.doses()

    def _now(self) -> np.ndarray:
        return np.array([self.elapsed])

    def _shift_plant(self) -> None:
        if self.elapsed >= self._control_steps * self.plan.interface.period:
            if self._control_steps:
                self._values = self._shifts.values(self._control_steps, self._now())
            self._control_steps += 1
            for changes in self._applied.changes(self._values).values():
                self.physics.apply(changes)
                self.shifted()

    def shifted(self) -> None:  # noqa: B027 - only what caches the plant's parameters needs it
        """A shift has changed the plant."""

    @abstractmethod
    def place(self) -> None:
        """Finish a reset."""

    @abstractmethod
    def obey(self, signals: Signals, cargo: Any) -> None:
        """Put a command in force, until the next."""

    @abstractmethod
    def drive(self) -> None:
        """Take one physics step."""

    @abstractmethod
    def target(self) -> np.ndarray:
        """The joint angles that its motors now follow."""

    @abstractmethod
    def sample(self) -> tuple[Signals, Any]:
        """The signals that shifts may act on, and whatever else a message of this moment needs."""

    @abstractmethod
    def status(self) -> dict[str, Any]:
        """The true state, for people and tests."""
