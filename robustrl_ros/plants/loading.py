"""From what a scenario calls its task and its robot to the task, and its plant."""

from __future__ import annotations

import re
from typing import Any

from robustrl_ros.core.errors import InputError, choose, unknown, within
from robustrl_ros.core.interface import Control
from robustrl_ros.core.resources import gymnasium_names
from robustrl_ros.plants.base import Plant
from robustrl_ros.plants.libero.task import LiberoTask, libero_task
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.robot_file import bundled_robots, load_robot, robot_files
from robustrl_ros.tasks.base import HOIST, TASKS, Scoring, Task


def tasks_of(robot: Robot) -> list[str]:
    """The tasks that it can do. Those that run with no options come first, and those for a hoist last."""
    suited = [name for name, kind in TASKS.items() if not kind.why_unsuited(robot)]
    return sorted(suited, key=lambda name: (TASKS[name].kept_up_by == HOIST, bool(TASKS[name].needs)))


def task_names() -> list[str]:
    """Those of the bundled robots, as `ROBOT/TASK`."""
    return [f"{robot.name}/{task}" for robot in bundled_robots() for task in tasks_of(robot)]


def task_of_env(env_id: str) -> str:
    """From a Gymnasium id, or the name of a robot's task."""
    env_id = re.sub(r"(?i)^gym\s*:\s*", "", env_id.strip())
    return env_id.lower() if names_a_robot_task(env_id) else gymnasium_names()["ids"].get(env_id, f"gym:{env_id}")


def names_a_robot_task(typed: str) -> bool:
    robot, _, task = typed.strip().lower().rpartition("/")
    return task in TASKS and robot in ("", *map(str.lower, robot_files()))


def load_task(typed: str, options: dict[str, Any], robot: str | None = None, of_policy: str | None = None) -> Scoring:
    """`robot` is the scenario's. `of_policy` is the policy's, which serves where nothing else names one."""
    prefix, colon, rest = (part.strip() for part in typed.partition(":"))
    ours = gymnasium_names()["ids"]
    if colon and prefix.lower() == "gym" and rest not in ours:
        from robustrl_ros.plants.gym.task import gym_task

        if robot:
            raise InputError("a Gymnasium environment brings its own", "robot")
        return gym_task(rest, options)
    if colon and prefix.lower() == "libero":
        if robot:
            raise InputError("LIBERO brings its own", "robot")
        return libero_task(rest, options)
    name = f"{rest}/pose" if colon and prefix.lower() == "robot" else ours.get(rest, typed.strip())
    named, _, name = name.rpartition("/")
    if not names_a_robot_task(f"{named}/{name}") and not (colon and prefix.lower() == "robot"):
        raise InputError(
            unknown("task", typed, [*task_names(), *TASKS, "gym:ID", "libero:SUITE/N", "robot:NAME"]), "task"
        )
    if not (reference := robot or named or of_policy):
        raise InputError(f"say which robot is to do it, with `robot:` or as ROBOT/{name}", "task")
    with within("robot" if robot else "task"):
        loaded = load_robot(reference)
    if robot and named and load_robot(named).file not in loaded.files:  # one that is `like` it will do
        raise InputError(f"{typed} names its robot; with `robot:`, write `task: {name}`", "task")
    name = choose("task", name, TASKS)
    if reason := TASKS[name].why_unsuited(loaded):
        others = f"; choose from {', '.join(tasks_of(loaded))}" * bool(tasks_of(loaded))
        raise InputError(f"{name} is no task for {loaded.name}: {reason}{others}", "task")
    with within("task_options"):
        task = TASKS[name].build(options)
        loaded = loaded.with_real_motors(task.real_motors) if task.real_motors else loaded
    task._robot, task._name = loaded, name
    return task


def build_plant(task: Scoring, control: Control | None, needs: frozenset[str] = frozenset()) -> Plant:
    """At the policy's rate and pose, if it has them. Shifts will set the parameters in `needs`."""
    if isinstance(task, Task):
        from robustrl_ros.plants.robot import RobotPlant

        return RobotPlant(task, control, needs)
    if isinstance(task, LiberoTask):
        return task.plant()
    from robustrl_ros.plants.gym.task import GymTask

    assert isinstance(task, GymTask)
    return task.plant()
