"""What a robot's motors and links go through in an episode, for `preflight`."""

from __future__ import annotations

import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np

from robustrl_ros.core.units import SECOND
from robustrl_ros.diagnosis.diagnoser import failed
from robustrl_ros.diagnosis.traces import Trace
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.runner import Runner
from robustrl_ros.plants.robot import RobotPlant
from robustrl_ros.robots.description import Robot
from robustrl_ros.simulators.motors import Motors
from robustrl_ros.simulators.mujoco_robot import MujocoSimulator
from robustrl_ros.simulators.self_collision import NEIGHBOURS, joints_between

SETTLED = 0.6  # the share of an episode after which tracking is judged
SATURATED = 0.98  # of the torque that a motor has at its speed
UNITS = {
    "forward_error": "m/s", "left_error": "m/s", "turning_error": "rad/s", "saturation": "ratio", "peak_speed": "ratio",
    "chatter": "rad", "self_collisions": "",
}  # fmt: skip


class SelfContact:
    """Tests a pose for links that touch, by all their shapes, even those that the simulation lets pass.

    Shapes that overlap in the robot's rest pose, or are two joints apart or fewer, are neighbours and do not count.
    Nor do meshes that touch nothing: their convex hulls may be far larger than they look.
    """

    def __init__(self, simulator: MujocoSimulator) -> None:
        layout = simulator.layout
        model = self.model = copy.copy(layout.model)
        self.data = mujoco.MjData(model)
        own = model.body_rootid[model.geom_bodyid] == model.body_rootid[layout.trunk]
        touches = (model.geom_contype | model.geom_conaffinity) != 0
        solid = np.flatnonzero(own & (touches | (model.geom_type != int(mujoco.mjtGeom.mjGEOM_MESH))))
        pairs = list(itertools.combinations(solid, 2))
        pairs = [pair for pair in pairs if joints_between(model, *model.geom_bodyid[list(pair)]) > NEIGHBOURS]
        self.pairs = np.array(pairs).reshape(-1, 2)
        rest = model.qpos0.copy()
        rest[simulator.viewed.positions] = simulator.robot.rest.pose
        self.pairs = np.delete(self.pairs, self._touching(rest), axis=0)

    def _touching(self, qpos: np.ndarray) -> list[int]:
        model, data = self.model, self.data
        data.qpos[:] = qpos
        mujoco.mj_kinematics(model, data)
        gaps = np.linalg.norm(np.subtract(*data.geom_xpos[self.pairs.T]), axis=1)
        near = np.flatnonzero(gaps < model.geom_rbound[self.pairs].sum(axis=1)).tolist()
        return [i for i in near if mujoco.mj_geomDistance(model, data, *self.pairs[i], 0.01, None) < 0]

    def touches(self, qpos: np.ndarray) -> bool:
        return bool(self._touching(qpos))


def chatter(targets: np.ndarray) -> float:
    """The worst joint's root mean square of to-and-fro: the smaller of each two successive steps of opposite sign."""
    steps = np.diff(targets, axis=0)
    reversed_ = np.where(steps[1:] * steps[:-1] < 0, np.minimum(np.abs(steps[1:]), np.abs(steps[:-1])), 0)
    return float(np.sqrt((reversed_**2).mean(axis=0)).max()) if len(reversed_) else 0.0


def saturated(motors: Motors) -> np.ndarray:
    """Which motors gave all that they had in the last physics step."""
    low, high = SATURATED * motors.force_range.T
    at_limit: np.ndarray = (motors.force <= low) | (motors.force >= high)
    return at_limit


def top_speeds(robot: Robot) -> np.ndarray:
    """Each joint's rated speed, or its motor's no-load speed where that is lower."""
    motors = map(robot.motor_of, robot.joints)
    return np.minimum(robot.column("max_speed"), [m.no_load_speed / m.ratio if m else np.inf for m in motors])


def run_probed(runner: Runner, seeds: Sequence[int], nominal: Callable[[], Trace | None]) -> list[Row]:
    """One batch, with the columns of `UNITS` beside the scores. They are sampled once a control step."""
    assert isinstance(runner.plant, RobotPlant)
    plan, simulator = runner.plan, runner.plant.physics
    rollout, contact = runner.rollout(plan.shifted, seeds), SelfContact(simulator)
    traces = rollout.keep_traces()
    histories = [defaultdict[str, list[Any]](list) for _ in seeds]
    for step in rollout:
        for at, episode in enumerate(step.episodes):
            history = histories[episode]
            for name in {"joint_velocity", "applied_target", "velocity_error"} & step.sensors.signals.keys():
                history[name].append(step.sensors.signals[name][at])
            history["time"].append(step.sensors.sampled[at] / SECOND)
            history["touching"].append(contact.touches(simulator.running[at].qpos))
            history["saturated"].append(saturated(simulator.running[at]))
    speeds, rows = top_speeds(simulator.robot), []
    for index, history in enumerate(histories):
        series = {name: np.array(values) for name, values in history.items()}
        row = rollout.rows[index] | {
            "saturation": float(series["saturated"].mean(axis=0).max()),
            "peak_speed": float((np.abs(series["joint_velocity"]) / speeds).max()),
            "chatter": chatter(series["applied_target"]),
            "self_collisions": int(series["touching"].sum()),
        }
        settled = series["time"] >= SETTLED * plan.interface.duration / SECOND
        if "velocity_error" in series and settled.any():
            errors = np.abs(series["velocity_error"][settled].mean(axis=0)).tolist()
            row |= dict(zip(("forward_error", "left_error", "turning_error"), errors, strict=True))
        rows.append(row | (runner.diagnoser.columns(row, traces.trace(index), nominal()) if failed(row) else {}))
    return rows
