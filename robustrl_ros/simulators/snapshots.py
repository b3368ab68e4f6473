"""Where a robot's signals lie in the rows that `Motors.snapshot` gives."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import choose, within
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.model import body_id
from robustrl_ros.simulators.base import Scene
from robustrl_ros.simulators.mujoco_parameters import Layout


class SnapshotReader:
    """A floating robot's pose begins at the column `base`, and its velocity at `base_velocity`."""

    def __init__(self, layout: Layout, robot: Robot, scene: Scene) -> None:
        model, driven, self._robot = layout.model, layout.driven, robot
        efforts = model.nq + model.nv
        mocap = efforts + len(driven)
        columns = {"joint_position": model.jnt_qposadr[driven], "joint_velocity": model.nq + model.jnt_dofadr[driven]}
        self.efforts = slice(efforts, mocap)
        if layout.lift is not None:
            self.base, self.base_velocity = layout.lift - 2, model.nq + int(layout.movers[0])
        if robot.tool:
            tool = mocap + 3 * model.nmocap + np.arange(7)
            columns |= {"tool_position": tool[:3], "tool_orientation": tool[3:]}
        joints = [model.joint(each).name for each in range(model.njnt)]
        with within("model"):
            fingers = robot.gripper.fingers if robot.gripper else []
            self.fingers = [model.joint(choose("joint", name, joints)).qposadr[0] for name in fingers]
            columns |= {name: model.joint(choose("joint", name, joints)).qposadr for name in scene.joints}
        for name in scene.bodies:
            body = body_id(model, name)
            if model.body_mocapid[body] >= 0:
                columns[f"{name}_position"] = mocap + 3 * model.body_mocapid[body] + np.arange(3)
            else:
                pose = model.jnt_qposadr[model.body_jntadr[body]] + np.arange(7)
                columns |= {f"{name}_position": pose[:3], f"{name}_orientation": pose[3:]}
        positions = mocap + 3 * model.nmocap + 7 * bool(robot.tool)
        orientations, sites = positions + 3 * model.nbody, positions + 7 * model.nbody
        for key, (kind, name) in scene.parts.items():
            part = getattr(model, kind)(name)
            if kind == "joint":
                columns[key] = part.qposadr
            else:
                columns[f"{key}_position"] = (sites if kind == "site" else positions) + 3 * part.id + np.arange(3)
            if kind == "body":
                columns[f"{key}_orientation"] = orientations + 4 * part.id + np.arange(4)
        self.columns = columns

    def read(self, snapshots: np.ndarray) -> dict[str, np.ndarray]:
        signals = {name: snapshots[:, columns] for name, columns in self.columns.items()}
        if self.fingers:
            signals["gripper_width"] = snapshots[:, self.fingers].sum(axis=1, keepdims=True)
        if self._robot.floating:
            pose, velocity = snapshots[:, self.base :], snapshots[:, self.base_velocity :]
            signals["base_position"], signals["orientation"] = pose[:, :3], pose[:, 3:7]
            rate = signals["angular_velocity"] = velocity[:, 3:6]
            linear = rotations.to_body(pose[:, 3:7], velocity[:, :3])
            signals["linear_velocity"] = linear + rotations.cross(rate, np.array(self._robot.imu))
        return signals
