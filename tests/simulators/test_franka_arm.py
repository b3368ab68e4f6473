"""The FR3's model against its maker's data, and its controller against closed forms."""

import json

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robustrl_ros.core.resources import resource
from robustrl_ros.plants.loading import build_plant, load_task
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.simulators.nominal_arm import NominalArm

REST = load_robot("franka").rest
LIMITS = np.array([87, 87, 87, 87, 12, 12, 12])


@pytest.fixture(scope="module")
def maker(shared):
    return json.loads((shared / "robots" / "fr3.json").read_text())


@pytest.fixture(scope="module")
def model():
    return mujoco.MjModel.from_xml_path(str(resource("sim", "franka", "fr3.xml")))


@pytest.fixture(scope="module")
def plant():
    return build_plant(load_task("franka/reach", {"initial_noise": 0}), None)


def hold(plant, periods, target=REST.pose, gripper=0.0, substeps=9, **gains):
    """The signals after each of `periods` under one command."""
    command = {"joint_target": target, "gripper": [gripper], "kp": REST.kp, "kd": REST.kd} | gains
    controls = {name: np.tile(x, (1, substeps, 1)) for name, x in command.items()}
    frames = [plant.step(controls, np.array([substeps]), {}) for _ in range(periods)]
    return {name: np.array([frame[name][0] for frame in frames]) for name in frames[0]}


def gravity_torque(model, joints):
    data = mujoco.MjData(model)
    data.qpos[:7] = joints
    mujoco.mj_forward(model, data)
    return data.qfrc_bias[:7]


def test_model_agrees_with_the_makers_checks(model, maker):
    data, arm = mujoco.MjData(model), NominalArm(load_robot("franka"))
    assert model.body_mass.sum() == pytest.approx(maker["total_mass"], abs=1e-5)
    assert len(maker["checks"]) == 5
    for check in maker["checks"]:
        data.qpos[:] = check["q"]
        mujoco.mj_forward(model, data)
        arm.move(data.qpos[:7])
        inertia = np.zeros((9, 9))
        for row, unit in zip(inertia, np.eye(9), strict=True):
            mujoco.mj_mulM(model, data, row, unit)
        for ours, theirs in [
            (data.site("flange").xpos, check["link_positions"]["link8"]),
            (data.site("tool").xpos, check["link_positions"]["hand_tcp"]),
            (arm.position, check["link_positions"]["hand_tcp"]),
            (data.qfrc_bias, check["gravity_torque"]),
            (inertia.diagonal() - model.dof_armature, check["inertia_diagonal"]),
        ]:
            np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=0)


def test_limits_are_the_makers(model, maker):
    robot = load_robot("franka")
    joints = [link["joint"] for link in maker["links"] if "joint" in link]
    assert list(robot.joints) == [joint["name"] for joint in joints[:7]]
    assert REST.pose.tolist() == maker["ready_pose"]
    for joint in joints:
        assert model.joint(joint["name"]).range.tolist() == joint["range"]
    assert robot.column("max_speed").tolist() == [joint["max_speed"] for joint in joints[:7]]
    assert model.jnt_actfrcrange[:7, 1].tolist() == robot.column("max_effort").tolist() == LIMITS.tolist()


@given(st.lists(st.floats(-2.5, 2.5), min_size=7, max_size=7))
def test_jacobian_is_the_derivative_of_the_tool_position(joints):
    arm, joints = NominalArm(load_robot("franka")), np.array(joints)

    def tool(at):
        arm.move(at)
        return arm.position.copy()

    differences = np.array([tool(joints + step) - tool(joints - step) for step in 1e-6 * np.eye(7)]).T / 2e-6
    np.testing.assert_allclose(arm.jacobians(joints[None])[0, :3], differences, atol=1e-7)


def test_arm_floats_without_gains(plant, model):
    plant.reset([0], {})
    signals = hold(plant, 60, kp=np.zeros(7), kd=np.zeros(7))
    np.testing.assert_allclose(signals["joint_position"][-1], REST.pose, atol=1e-6)
    np.testing.assert_allclose(signals["tool_position"][-1], [0.30689, 0, 0.48688], atol=1e-5)
    np.testing.assert_allclose(signals["joint_effort"][-1], gravity_torque(model, REST.pose), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "factor", "excess", "stiffness"),
    [("gravity", 1.3, 0.3, 1), ("mass", 0.7, -0.3, 1), ("gear", 0.8, 0.2, 0.8)],
)
def test_compensation_does_not_know_of_a_shift(plant, model, name, factor, excess, stiffness):
    plant.reset([0], {name: plant.parameters[name].nominal[None] * factor})
    joints = hold(plant, 120)["joint_position"][-1]
    sag = excess * gravity_torque(model, joints) / (stiffness * REST.kp)
    assert np.abs(sag).max() > 0.005
    np.testing.assert_allclose(REST.pose - joints, sag, atol=1e-5)


def test_a_dead_motor_gives_no_torque(plant):
    plant.reset([0], {"gear": np.array([1.0, 1, 1, 0, 1, 1, 1])[None, :, None]})
    signals = hold(plant, 30)
    assert not signals["joint_effort"][:, 3].any()
    assert signals["joint_position"][-1, 3] < REST.pose[3] - 0.3


def test_torque_rises_at_its_rate_limit_to_its_limit(plant, model):
    start = plant.reset([0], {})["joint_position"]
    signals = hold(plant, 200, REST.pose + 0.6, substeps=1)
    before = np.concatenate([start, signals["joint_position"][:-1]])
    commanded = signals["joint_effort"] - [gravity_torque(model, joints) for joints in before]
    stride = 1000 * plant.interface.physics_step / 1e9
    np.testing.assert_allclose(commanded[:20, :4], np.outer(np.arange(1, 21), [stride] * 4), atol=1e-4)
    unsaturated = np.abs(signals["joint_effort"]) < LIMITS
    assert np.abs(np.diff(commanded, axis=0))[unsaturated[1:] & unsaturated[:-1]].max() <= stride + 1e-4
    peaks = np.abs(signals["joint_effort"]).max(axis=0)
    assert (peaks <= LIMITS).all()
    np.testing.assert_allclose(peaks[[0, 4, 6]], [87, 12, 12], atol=0.01)


def test_small_errors_follow_the_vendors_gains(plant, model):
    plant.reset([0], {})
    signals = hold(plant, 20, REST.pose + 0.001, substeps=1)
    joints, speeds = signals["joint_position"][-2], signals["joint_velocity"][-2]
    law = [600, 600, 600, 600, 250, 150, 50] * (REST.pose + 0.001 - joints) - [30, 30, 30, 30, 10, 10, 5] * speeds
    np.testing.assert_allclose(signals["joint_effort"][-1], law + gravity_torque(model, joints), atol=1e-6)


@pytest.mark.parametrize(("command", "width"), [(1, 0), (0.5, 0.04), (7, 0), (-1, 0.08)])
def test_hand_moves_at_a_tenth_of_a_metre_a_second(plant, command, width):
    plant.reset([0], {})
    widths = hold(plant, 60, gripper=command)["gripper_width"][:, 0]
    np.testing.assert_allclose(widths, np.maximum(0.08 - 0.1 * np.arange(1, 61) / 60, width), atol=1e-3)


def test_max_lead_tames_a_step_that_the_rate_limit_makes_unstable(plant):
    tamed = build_plant(load_task("franka/reach", {"initial_noise": 0, "max_lead": "0.1 rad"}), None)
    speeds = load_robot("franka").column("max_speed")
    for arm in (plant, tamed):
        arm.reset([0], {})
    assert (np.abs(hold(plant, 30, REST.pose + 0.6)["joint_velocity"]) > 2 * speeds).any()
    signals = hold(tamed, 90, REST.pose + 0.6)
    assert (np.abs(signals["joint_velocity"]) < speeds).all()
    np.testing.assert_allclose(signals["joint_position"][-1], REST.pose + 0.6, atol=1e-4)
