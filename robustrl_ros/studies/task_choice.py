"""Which task a policy is tested on, where a command names none."""

from __future__ import annotations

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.plants.loading import task_of_env, tasks_of
from robustrl_ros.policies.base import PolicySource
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.tasks.base import TASKS


def _fits(source: PolicySource, task: str, robot: str | None) -> bool:
    try:
        Runner.load(Scenario(task=task, robot=robot, policy=source))
    except InputError:
        return False
    return True


def task_for(source: PolicySource, env_id: str | None, given_robot: str | None = None) -> str:
    """`env_id` and `given_robot` are what the user said, if anything. The policy says the rest."""
    if not (env_id := env_id or getattr(source, "env", None)):
        with within("robot"):
            robot = load_robot(reference) if (reference := given_robot or source.robot) else None
        prefix = f"{robot.name}/" if robot and robot.name == robot.reference and not given_robot else ""
        names = tasks_of(robot) if robot else []
        names = [name for name in names if name == source.task] or [name for name in names if not TASKS[name].needs]
        own = [prefix + name for name in names]
        own = [name for name in own if len(own) == 1 or _fits(source, name, given_robot)] or own
        if len(own) != 1:
            choices = ", ".join(own) or "a Gymnasium id, such as Hopper-v5"
            raise InputError(f"{source.name} does not say what it is for; give {choices}", "env_id")
        return own[0]
    return task_of_env(env_id)
