"""`robot:NAME`: a robot that has a file in `config/robots/` and no simulator, so it runs only as `plant: real`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, NoReturn

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control, Interface, Signal
from robustrl_ros.core.state import State
from robustrl_ros.core.units import SECOND, Seconds, measured_in
from robustrl_ros.plants.base import Plant, Task, Values
from robustrl_ros.robots.hardware import driver_of
from robustrl_ros.robots.robot_file import load_robot, robot_file

Angle = Annotated[float, measured_in("rad")]


class BareTask(Task):
    """End with every joint within `tolerance` of `goal`. Without a goal, the operator marks each episode."""

    metrics: ClassVar[dict[str, str]] = {"goal_error": "rad", "peak_joint_speed": "", "energy": "J"}

    duration: Seconds = Field(10.0, ge=0.1)
    goal: list[Angle] | None = None
    tolerance: Angle = Field(0.02, gt=0)

    def files(self) -> list[Path]:
        return [robot_file(str(self.robot))]

    def plant(self, control: Control | None, needs: frozenset[str]) -> Bare:
        return Bare(self, control)

    def kinematic_signals(self, position: np.ndarray, command: Signals) -> dict[str, np.ndarray]:
        """The observations besides the joints', as far as they follow from the joints and the command."""
        return {"goal": np.tile(self.goal, (len(position), 1))} if self.goal else {}

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        shares = np.abs(signals["joint_velocity"]) / load_robot(str(self.robot)).column("max_speed")
        state["peak_joint_speed"] = np.maximum(state.get("peak_joint_speed", 0.0), shares.max(axis=1))
        state["energy"] = state.get("energy", 0.0) + signals["work"]

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        error = np.abs(signals["joint_position"] - (self.goal or np.nan)).max(axis=1)
        return {"success": np.where(np.isnan(error), np.nan, error < self.tolerance), "goal_error": error, **state}


class Bare(Plant):
    """Only the interface."""

    def __init__(self, task: BareTask, control: Control | None) -> None:
        self.name, self.parameters = str(task.robot), {}
        robot = load_robot(self.name)
        self.control = control = control or robot.rest
        joints, each, period = tuple(robot.joints), (len(robot.joints),), round(SECOND / control.rate)
        if task.goal is not None and len(task.goal) != len(joints):
            raise InputError(f"expected an angle for each of {len(joints)} joints, not {len(task.goal)}", "goal")
        substeps = max(period // 100_000, 1)  # delays are timers, so they need not be whole periods
        self.interface = Interface(
            {
                "joint_position": Signal(each, "rad", labels=joints, scale=0.1),
                "joint_velocity": Signal(each, "rad/s", labels=joints, scale=1.0),
                **({"goal": Signal(each, "rad", labels=joints, disturbable=False)} if task.goal else {}),
            },
            {
                "joint_target": Signal(each, "rad", labels=joints, center=control.pose),
                "kp": Signal(each, labels=joints, disturbable=False, center=control.kp),
                "kd": Signal(each, labels=joints, disturbable=False, center=control.kd),
            },
            period // substeps, substeps, max(round(task.duration * control.rate), 1), self.name,
        )  # fmt: skip

    def _refuse(self) -> NoReturn:
        raise InputError(f"this needs simulated episodes, and {self.name} has no simulator")

    def reset(self, seeds: Sequence[int], values: Values) -> NoReturn:
        self._refuse()

    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> NoReturn:
        self._refuse()

    def keep(self, rows: np.ndarray) -> NoReturn:
        self._refuse()

    def render(self) -> NoReturn:
        self._refuse()


def bare_task(typed: str, options: dict[str, Any]) -> Task:
    with within("task"):
        name = robot_file(typed).stem
        if driver_of(load_robot(name)) != "joint_trajectory":
            raise InputError(f"{name} has tasks of its own; `robustrl list tasks` names them")
    named: Any = type("BareTask", (BareTask,), {"robot": name, "__module__": __name__})
    with within("task_options"):
        task: Task = named.build(options)
    return task
