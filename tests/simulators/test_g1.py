import copy
import json

import mujoco
import numpy as np
import pytest
from runs import episodes, g1, runner_of, series, shift, steps

from robustrl_ros import InputError
from robustrl_ros.core.resources import resource
from robustrl_ros.robots.robot_file import load_robot

MJCF = resource("sim", "g1", "g1.xml")
ROBOT = load_robot("g1")


def test_the_model_agrees_with_the_makers_data(shared):
    maker = json.loads((shared / "robots" / "g1.json").read_text())
    plant = runner_of(g1()).plant
    model = plant.physics.layout.model
    data = mujoco.MjData(model)
    joints = [link["joint"] for link in maker["links"] if "joint" in link]
    assert (
        [joint["name"] for joint in joints] == list(ROBOT.joints) == [model.actuator(i).name for i in range(model.nu)]
    )
    np.testing.assert_allclose(model.jnt_range[1:], [joint["range"] for joint in joints])
    np.testing.assert_allclose(model.actuator_forcerange[:, 1], [joint["max_effort"] for joint in joints])
    np.testing.assert_allclose(model.dof_armature[6:], [joint["armature"] for joint in joints])
    np.testing.assert_allclose(model.site("imu").pos, maker["imu"]["pelvis"])
    assert model.body_mass.sum() == pytest.approx(maker["total_mass"], abs=1e-5)
    for check in maker["checks"]:
        data.qpos[:] = [0, 0, 0, 1, 0, 0, 0, *check["q"]]
        mujoco.mj_forward(model, data)
        for link, position in check["link_positions"].items():
            np.testing.assert_allclose(data.body(link).xpos, position, rtol=0, atol=1e-5)
        np.testing.assert_allclose(data.qfrc_bias[6:], check["gravity_torque"], rtol=0, atol=1e-5)
        mass = np.zeros((model.nv, model.nv))
        for column, unit in zip(mass, np.eye(model.nv), strict=True):
            mujoco.mj_mulM(model, data, column, unit)
        np.testing.assert_allclose(
            (np.diag(mass) - model.dof_armature)[6:], check["inertia_diagonal"], rtol=0, atol=1e-5
        )


def test_the_signals_agree_with_mujocos_own_imu():
    runner = runner_of(g1(options={"command": [0.5, 0.2, 0.3]}))
    for step in runner.rollout(runner.plan.conditions[0], [0]):
        model, live = runner.plant.mujoco()
        model, data = copy.copy(model), mujoco.MjData(model)
        model.opt.disableflags = 0  # the harness turns the sensors off
        data.qpos, data.qvel = live.qpos, live.qvel
        mujoco.mj_forward(model, data)
        for signal, sensor in (
            ("orientation", "orientation"),
            ("angular_velocity", "gyro"),
            ("linear_velocity", "velocity"),
        ):
            np.testing.assert_allclose(step.sensors.signals[signal][0], data.sensor(f"imu_{sensor}").data, atol=1e-12)


def test_the_motors_follow_the_pd_law_at_every_physics_step_within_their_limits():
    """With one physics step to a control step, each reported torque is the law on the state before it."""
    rest = ROBOT.rest
    target = rest.pose + np.where(np.arange(29) == 20, 1.0, 0.05)
    source = runner_of(g1(policy=lambda _: target)).plan.source
    source.control = type(rest)(500, rest.pose, rest.kp, rest.kd)
    fine = steps(g1(policy=source, duration=0.1))
    q, speed, torque = (series(fine, "sensors", f"joint_{name}")[:, 0] for name in ("position", "velocity", "effort"))
    limit = runner_of(g1()).plant.physics.layout.strength
    np.testing.assert_allclose(
        torque[1:], np.clip(rest.kp * (target - q) - rest.kd * speed, -limit, limit)[:-1], atol=1e-9
    )
    assert torque[1, 20] == 5
    coarse = steps(g1(policy=lambda _: target, duration=0.1))
    np.testing.assert_array_equal(series(coarse, "sensors", "joint_position")[:, 0], q[::10])
    work = np.abs(torque[1:41] * speed[1:41]).sum() * 0.002
    assert episodes(g1(policy=lambda _: target, duration=0.08))[0]["energy"] == pytest.approx(work)


def test_gains_travel_with_the_command():
    limp = {"joint_target": ROBOT.rest.pose, "kp": np.zeros(29), "kd": np.zeros(29)}
    recorded = steps(
        g1(policy=lambda seen: limp if seen["time"] > 0.05 else limp | {"kp": ROBOT.rest.kp}, duration=0.12)
    )
    assert [bool(step.sensors.signals["joint_effort"].any()) for step in recorded] == [
        False,
        True,
        True,
        True,
        False,
        False,
    ]


def test_action_jerk_is_the_third_derivative():
    row = episodes(g1(policy=lambda seen: ROBOT.rest.pose + 0.5 * seen["time"] ** 3, duration=0.3))[0]
    assert row["action_jerk"] == pytest.approx(3)


def test_a_fall_ends_the_episode_as_a_failure():
    row = episodes(g1(shift("dynamics", "weak", 1), duration=3))[0]
    assert (row["success"], row["terminated"]) == (0, 1)
    assert row["steps"] < 50


def test_g1_walk_reads_only_what_a_real_g1_reports_and_follows_a_changing_command():
    changes = [{"at": "3 s", "command": [0, 0, 0]}, {"at": 5, "command": [-0.4, 0, 0]}]
    scenario = g1(duration=8, options={"command": [0.6, 0, 0], "changes": changes})
    runner = runner_of(scenario)
    assert "linear_velocity" not in runner.plan.source.reads(runner.plan.interface)
    x = series(steps(scenario), "sensors", "base_position")[:, 0, 0]
    speeds = [(x[end] - x[end - 50]) for end in (149, 249, 399)]
    np.testing.assert_allclose(speeds, [0.6, 0, -0.4], atol=0.13)


def test_rough_ground_has_its_height_and_no_edge():
    runner = runner_of(g1(shift("dynamics", "rough", "3 cm")))
    batch = runner.rollout(runner.plan.conditions[-1], [0])
    model, data = runner.plant.mujoco()
    data.qpos[0] = 500
    batch.loop.plant.advance()
    mujoco.mj_forward(model, data)
    down, hit = np.array([0.0, 0, -1]), np.zeros(1, dtype=np.int32)
    heights = [
        1 - mujoco.mj_ray(model, data, np.array([x, 2.0, 1]), down, None, 1, -1, hit) for x in np.arange(496, 504, 0.25)
    ]
    assert -0.0301 < min(heights) < -0.02 < 0.02 < max(heights) < 0.0301


def test_a_users_own_model_takes_the_place_of_ours(tmp_path):
    """With no floor, motors of its own, and a keyframe, as makers' files have."""
    text = (
        MJCF.read_text().replace('<geom name="floor"', '<!--<geom name="floor"').replace('material="ground"/>', "/>-->")
    )
    extra = '<actuator><motor joint="left_knee_joint"/></actuator><keyframe><key ctrl="1"/></keyframe></mujoco>'
    (tmp_path / "same.xml").write_text(text.replace("</mujoco>", extra))
    (tmp_path / "heavy.xml").write_text(text.replace('mass="7.818"', 'mass="12"'))
    ours, same, heavy = (
        episodes(g1(duration=1, options={"model": model and str(tmp_path / model)}))[0]["energy"]
        for model in (None, "same.xml", "heavy.xml")
    )
    assert same == pytest.approx(ours, rel=1e-3)
    assert heavy != pytest.approx(ours, rel=0.02)
    (tmp_path / "wrong.xml").write_text(text.replace("left_knee_joint", "knee"))
    with pytest.raises(InputError, match="unknown joint 'left_knee_joint'"):
        runner_of(g1(options={"model": str(tmp_path / "wrong.xml")}))
