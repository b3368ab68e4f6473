"""The stand-in's FrankaRobotState."""

from __future__ import annotations

import functools
from typing import Any

import mujoco
import numpy as np
from franka_msgs.msg import FrankaRobotState
from geometry_msgs.msg import Inertia, Point, Pose, Quaternion, Vector3

from robustrl_ros.core import rotations
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.units import SECOND
from robustrl_ros.drivers.franka.firmware import Reading
from robustrl_ros.messages.frames import axes
from robustrl_ros.messages.franka.franka_msgs import ERRORS
from robustrl_ros.messages.serialised import Template
from robustrl_ros.robots.description import Robot

BASE, FLANGE, TOOL = "fr3_link0", "fr3_link8", "fr3_hand_tcp"
FLANGE_OFFSET = 0.107  # m, along the last joint's axis
ELBOW_FLIP = -0.467002423653011  # rad, of the fourth joint

_JOINT_STATES = ("measured_joint_state", "desired_joint_state", "measured_joint_motor_state", "tau_ext_hat_filtered")
_FRAMES = {
    **dict.fromkeys((*_JOINT_STATES, "o_f_ext_hat_k", "o_t_ee", "o_t_ee_d", "o_t_ee_c"), BASE),
    **dict.fromkeys(("o_dp_ee_d", "o_dp_ee_c", "o_ddp_ee_c"), BASE),
    **dict.fromkeys(("k_f_ext_hat_k", "ee_t_k", "inertia_ee", "inertia_total"), TOOL),
    **dict.fromkeys(("f_t_ee", "inertia_load"), FLANGE),
}
_MODES = {
    "idle": FrankaRobotState.ROBOT_MODE_IDLE,
    "move": FrankaRobotState.ROBOT_MODE_MOVE,
    "reflex": FrankaRobotState.ROBOT_MODE_REFLEX,
}


def _wrench(name: str) -> list[str]:
    return axes(f"{name}.wrench.force") + axes(f"{name}.wrench.torque")


def _pose(name: str) -> list[str]:
    return axes(f"{name}.pose.position") + axes(f"{name}.pose.orientation", "wxyz")


def _indicators(level: str) -> list[str]:
    cartesian = [f"collision_indicators.is_cartesian_{part}_{level}" for part in ("linear", "angular")]
    return [*axes(cartesian[0]), *axes(cartesian[1]), f"collision_indicators.is_joint_{level}"]


_PATHS = [
    *(f"measured_joint_state.{field}" for field in ("position", "velocity", "effort")),
    "measured_joint_motor_state.position", "measured_joint_motor_state.velocity",
    "desired_joint_state.position", "desired_joint_state.effort", "dtau_j", "tau_ext_hat_filtered.effort",
    "elbow.position", "elbow.desired_position", "elbow.commanded_position",
    *_wrench("o_f_ext_hat_k"), *_wrench("k_f_ext_hat_k"), *_pose("o_t_ee"), *_pose("o_t_ee_d"), *_pose("o_t_ee_c"),
    *_indicators("collision"), *_indicators("contact"), "time", "control_command_success_rate",
]  # fmt: skip
_FLAGS = ["robot_mode", *(f"{when}_errors.{name}" for when in ("current", "last_motion") for name in ERRORS)]


class RobotState:
    """Under torque control the robot is told no pose, so its desired one is where the controller was activated."""

    def __init__(self, robot: Robot, model: mujoco.MjModel) -> None:
        """The robot knows its hand from its settings, so `model` is the one that no shift has changed."""
        message, zeros = FrankaRobotState(), [0.0] * len(robot.joints)
        for name, frame in _FRAMES.items():
            getattr(message, name).header.frame_id = frame
        for name in _JOINT_STATES:
            state = getattr(message, name)
            state.name, state.position, state.velocity, state.effort = list(robot.joints), zeros, zeros, zeros
        message.f_t_ee.pose, hand = _end_effector(robot, model)
        message.inertia_ee.inertia = message.inertia_total.inertia = hand
        self._template = Template(message, _PATHS)
        self._set_flags = self._template.setter(_FLAGS)
        self._set_stamps = self._template.time_setter([f"{name}.header.stamp" for name in _FRAMES])

    def write(self, signals: Signals, reading: Reading, stamp: int) -> bytes:
        q, dq, orientation = signals["joint_position"][0], signals["joint_velocity"][0], signals["tool_orientation"][0]
        held, held_tool = reading.held
        numbers = (
            q, dq, reading.torque, q, dq, held, reading.commanded_torque,
            (reading.torque - reading.torque_before) * (SECOND / reading.period), reading.external_torque,
            _elbow(q), _elbow(held), _elbow(held),
            reading.wrench, rotations.to_body(orientation, reading.wrench.reshape(2, 3)),
            signals["tool_position"], orientation, held_tool, held_tool,
            reading.collided, np.abs(np.append(reading.wrench, reading.external_torque)) > reading.contact_thresholds,
            (reading.time / SECOND, reading.mode == "move"),
        )  # fmt: skip
        self._set_flags(_flags(reading.mode, reading.last_reflex))
        self._set_stamps(stamp)
        return self._template.write(np.concatenate(numbers, axis=None), stamp)


def _elbow(joints: np.ndarray) -> tuple[float, float]:
    return joints[2], np.sign(joints[3] - ELBOW_FLIP)


@functools.lru_cache(maxsize=8)
def _flags(mode: str, last_reflex: str | None) -> np.ndarray:
    errors = np.array([name == last_reflex for name in ERRORS])
    return np.concatenate([[_MODES[mode]], errors & (mode == "reflex"), errors])


def _end_effector(robot: Robot, model: mujoco.MjModel) -> tuple[Any, Any]:
    """The tool point's pose, and the inertia of the hand about its centre of mass, both in the flange's frame."""
    assert robot.tool
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    link, hand = data.body(model.joint([*robot.joints][-1]).bodyid[0]), data.body(robot.tool.body)
    to_flange = link.xmat.reshape(3, 3).T

    def in_flange(point: np.ndarray) -> np.ndarray:
        return np.asarray(to_flange @ (point - link.xpos) - (0, 0, FLANGE_OFFSET))

    x, y, z = in_flange(hand.xpos + rotations.to_world(hand.xquat, np.array(robot.tool.position))).tolist()
    turn = rotations.multiply(rotations.inverse(link.xquat), hand.xquat).tolist()
    pose = Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(**dict(zip("wxyz", turn, strict=True))))

    parts = [hand.id]
    for body in range(hand.id, model.nbody):  # a body comes after its parent
        parts += [body] * (model.body_parentid[body] in parts)
    masses, centres = model.body_mass[parts], np.array([in_flange(data.xipos[part]) for part in parts])
    centre, tensor = masses @ centres / masses.sum(), np.zeros((3, 3))
    for part, mass, arm in zip(parts, masses, centres - centre, strict=True):
        turned = to_flange @ data.ximat[part].reshape(3, 3)
        tensor += (turned * model.body_inertia[part]) @ turned.T + mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    moments = {f"i{'xyz'[a]}{'xyz'[b]}": float(tensor[a, b]) for a in range(3) for b in range(a, 3)}
    x, y, z = centre.tolist()
    return pose, Inertia(m=float(masses.sum()), com=Vector3(x=x, y=y, z=z), **moments)
