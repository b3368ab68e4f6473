"""Finding a task by name."""

from __future__ import annotations

import importlib
from typing import Any

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.plants.base import TASKS, Task

ENVIRONMENTS = {
    "robustrl/G1Walk-v0": "g1/walk",
    "robustrl/FrankaReach-v0": "franka/reach",
    "robustrl/FrankaDrawer-v0": "franka/drawer",
    "robustrl/FrankaPick-v0": "franka/pick",
}
"""Our tasks under the ids with which Gymnasium knows them."""

_MODULES = ("g1", "franka")


def task_names() -> list[str]:
    for module in _MODULES:
        importlib.import_module(f"robustrl_ros.plants.{module}")
    return list(TASKS)


def load_task(name: str, options: dict[str, Any]) -> Task:
    prefix, colon, env_id = (part.strip() for part in name.partition(":"))
    if colon and prefix.lower() == "gym" and env_id not in ENVIRONMENTS:
        from robustrl_ros.plants.gym.task import gym_task

        return gym_task(env_id, options)
    if colon and prefix.lower() == "robot":
        from robustrl_ros.plants.bare import bare_task

        return bare_task(env_id, options)
    with within("task"):
        name = choose("task", ENVIRONMENTS.get(env_id, name), [*task_names(), "gym:ID", "robot:NAME"])
        if name not in TASKS:
            raise InputError("put an environment's id after gym:, as in gym:Hopper-v5")
    with within("task_options"):
        return TASKS[name].build(options)
