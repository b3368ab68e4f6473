"""A VLA's delta moves the arm as far as it moved the one that the VLA was trained on."""

import mujoco
import numpy as np
import pytest
from runs import runner_of
from vlas import card, pick

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import resource
from robustrl_ros.plants.loading import build_plant, load_task
from robustrl_ros.policies.loading import describe_policy, locate_policy
from robustrl_ros.policies.vla.conventions import ArmConventions
from robustrl_ros.robots.kinematics import Kinematics
from robustrl_ros.robots.robot_file import load_robot

ARM = Kinematics(load_robot("franka"))


def moved(policy, action, steps, **options):
    """The joints at each step, under one action that is repeated. No camera is drawn."""
    source = describe_policy(locate_policy(policy, resource("config")), options)
    plant = build_plant(load_task("franka/reach", {"initial_noise": 0}), source.control)
    path, substeps = [plant.reset([0], {})["joint_position"]], plant.interface.substeps
    target = path[0]
    for _ in range(steps):
        target = ArmConventions(source.card).target(np.array([[*action, 0.0]]), path[-1], target, path[0])
        controls = {name: np.full((1, *s.shape), s.center) for name, s in plant.interface.actions.items()}
        held = {name: np.repeat(x[:, None], substeps, 1) for name, x in (controls | {"joint_target": target}).items()}
        path.append(plant.step(held, np.array([substeps]), {})["joint_position"])
    return np.concatenate(path)


@pytest.mark.parametrize("gains", [{}, {"kp": [400] * 4 + [100] * 3, "kd": [50] * 4 + [6] * 3}])
@pytest.mark.parametrize("axis", range(6))
def test_libero_deltas_move_the_hand_as_in_libero(axis, gains):
    position, orientation = ARM.tool_pose(moved("openpi_libero", 0.2 * np.eye(6)[axis], 10, **gains)[[0, -1]])
    turn = rotations.to_vector(rotations.multiply(orientation[1:], rotations.inverse(orientation[:1])))[0]
    shares = np.concatenate([(position[1] - position[0]) / 0.020, turn / 0.21])  # of what was measured in LIBERO
    np.testing.assert_allclose(shares, np.eye(6)[axis], atol=0.12)


@pytest.mark.parametrize("joint", [0, 3, 6])
def test_droid_deltas_move_a_joint_as_droids_gains_do(joint):
    lag = describe_policy("openpi_droid").card.action.time_constant[joint]
    arm = "<body><joint armature='0.005'/><geom size='0.01'/></body>"
    model = mujoco.MjModel.from_xml_string(
        f"<mujoco><option timestep='{1 / 15000}' gravity='0 0 0'/><worldbody>{arm}</worldbody></mujoco>"
    )
    data = mujoco.MjData(model)
    for _ in range(10):  # one light joint under a PD law with that ratio of gains
        target = data.qpos[0] + 0.2 * 0.25
        for _ in range(1000):
            data.qfrc_applied[0] = 40 * (target - data.qpos[0] - lag * data.qvel[0])
            mujoco.mj_step(model, data)
    path = moved("openpi_droid", 0.25 * np.eye(7)[joint], 10)
    assert path[-1, joint] - path[0, joint] == pytest.approx(data.qpos[0], rel=0.1)


def test_a_velocity_is_reached(tmp_path):
    speeds = np.array([0.3, -0.2, 0.1, 0.2, -0.3, 0.3, 0.4])
    path = moved(card(tmp_path, rate=20, action={"space": "joint", "kind": "velocity"}), speeds, 20)
    np.testing.assert_allclose((path[20] - path[10]) / 0.5, speeds, rtol=0.12)


def test_a_delta_without_its_controller_is_said_to_be_assumed(tmp_path):
    def assumed(**action):
        source = describe_policy(card(tmp_path, action={"space": "joint", "kind": "delta", **action}))
        return " ".join(source.assumptions(runner_of(pick("expert")).plan.interface))

    assert "time_constant" in assumed()
    assert not assumed(time_constant="100 ms") and not assumed(origin="observed")
    with pytest.raises(InputError, match="origin: measured"):
        assumed(origin="target", time_constant="100 ms")
