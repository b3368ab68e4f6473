"""Whether a robot's file fits its model: the simulated robot is told to hold its rest pose."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.errors import InputError, some
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.plants.loading import tasks_of
from robustrl_ros.plants.robot import RobotPlant
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.hardware import load_hardware, load_limits

SECONDS = 2.0


def check_robot(robot: Robot) -> list[str]:
    """What is found, a sentence each. Raises `InputError` or `RunError` if the robot cannot be simulated."""
    tasks = tasks_of(robot)
    found = [f"{robot.name} has {len(robot.joints)} joints. Its tasks: {', '.join(tasks) or 'none'}"]
    found += [f"Assumed: {sentence}" for sentence in robot.assumptions]
    load_limits(robot, {})
    if robot.hardware:
        found.append(f"Its driver is {load_hardware(robot, {}).driver}")
    if not robot.model or not tasks:
        return [*found, "It has no `model`, so it runs only as `plant: real`"]
    rest = robot.rest.pose
    scenario = Scenario(task=tasks[0], robot=robot.reference, task_options={"duration": SECONDS}, policy=lambda _: rest)
    runner = Runner.load(scenario)
    assert isinstance(runner.plant, RobotPlant)
    narrower = np.abs(runner.plant.simulator.ranges - robot.column("range")).max(axis=1) > 1e-3
    if names := [name for name, differs in zip(robot.joints, narrower, strict=True) if differs]:
        found.append(f"The model stops {some(names)} short of the file's `range`, which is in radians")
    rollout = runner.rollout(NOMINAL, [0])
    if robot.fall and (height := rollout.loop.frame.signals["base_position"][0, 2]) < robot.fall.height:
        with robot.document.placing():
            raise InputError(f"the robot stands only {height:.3g} m high, so it would start fallen", "fall", "height")
    (row,), last = rollout.finish(), rollout.loop.frame.signals
    if row["terminated"]:
        fell = f"Held at its rest pose, it falls after {row['steps'] / robot.rate:.2g} s."
        return [*found, f"{fell} A biped does so without a policy; for any other robot, check the pose and the gains"]
    errors = np.abs(last["joint_position"][0] - rest)
    height = f" it stands {last['base_position'][0, 2]:.3g} m high, and" if robot.floating else ""
    worst = f"{list(robot.joints)[errors.argmax()]} is furthest from that pose, by {errors.max():.2g} rad"
    return [*found, f"After {SECONDS:g} s at its rest pose,{height} {worst}"]
