"""The policy that keeps a real robot standing before and after each episode, where the one under test cannot."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.frame import Frame
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.policies.loading import locate_policy
from robustrl_ros.robots.hardware import LeggedHardware
from robustrl_ros.tasks.base import STANDING_POLICY, Task

STANDING = 5.0  # s of an episode in which it only stands


def standing_runner(plan: Plan) -> Runner | None:
    """Its task is `walk`, with no command, in front of the same gate."""
    hardware, task = plan.driver, plan.task
    if not (plan.real and isinstance(hardware, LeggedHardware) and isinstance(task, Task)):
        return None
    with plan.scenario.document.placing(), within("hardware", "standing_policy"):
        if task.kept_up_by != STANDING_POLICY:
            if hardware.standing_policy:
                raise InputError(f"in {task.name} the robot is kept up by its {task.kept_up_by}, so this has no use")
            return None
        if not (policy := hardware.standing_policy or task.robot.examples.policy):
            raise InputError(f"name a policy for `walk`, which keeps the {task.robot.name} standing between episodes")
        shared = task.model_dump(mode="json", include={"model", "physics_step", "self_collision", "real_motors"})
        keys = {
            "task": "walk", "robot": task.robot.reference, "policy": locate_policy(policy, plan.scenario.folder),
            "task_options": shared | {"command": [0, 0, 0], "duration": STANDING},
            "safety": {key.lower(): x for key, x in plan.scenario.safety.items()} | {"gate": True},
        }  # fmt: skip
        try:
            runner = Runner.load(Scenario.build(keys))
        except InputError as error:
            raise InputError(error.problem) from None
        if runner.plan.interface.period != plan.interface.period:
            raise InputError(f"{policy} must run at {1 / plan.interface.dt:g} Hz, as the policy under test does")
        if lacking := sorted(runner.plan.reads - plan.reads - {"command", *hardware.reports}):
            raise InputError(f"{policy} reads {', '.join(lacking)}, which the robot does not report")
    return runner


def with_no_command(frame: Frame) -> Frame:
    return Frame({**frame.signals, "command": np.zeros((len(frame.due), 3))}, frame.sampled, frame.due)
