"""The safety gate by itself, and in front of a simulator."""

import json

import mujoco
import numpy as np
import pytest
import yaml
from conftest import ROOT
from hardware import CELL
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from runs import episodes, g1, rows, runner_of, series, shift, steps

from robustrl_ros.robots.hardware import load_limits
from robustrl_ros.robots.kinematics import Kinematics
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.safety.gate import gate_for
from robustrl_ros.simulators.nominal_arm import NominalArm

G1, ARM = load_robot("g1"), load_robot("franka")
GATES = {
    "g1": gate_for(G1, load_limits(G1, {"deadman": "R1", "max_distance": "5 m"})),
    "franka": gate_for(ARM, load_limits(ARM, CELL | {"max_tool_speed": "50 cm/s"})),
}


def at_rest(robot):
    rest, zero = load_robot(robot).rest, np.zeros((1, len(load_robot(robot).joints)))
    state = {"joint_position": zero + rest.pose, "joint_velocity": zero + 0, "joint_effort": zero + 0}
    if robot == "g1":
        state |= {"orientation": np.array([[1.0, 0, 0, 0]]), "angular_velocity": np.zeros((1, 3))}
        state |= {"motor_fault": zero + 0, "casing_temperature": zero + 40, "winding_temperature": zero + 40}
        state |= {"deadman": np.ones(1), "commanded_distance": np.zeros(1)}
    else:
        state["contact_force"] = np.zeros((1, 1))
    return state, {"joint_target": zero + rest.pose, "kp": zero + rest.kp, "kd": zero + rest.kd}


def floats(bound):
    return arrays(float, (1, 29), elements=st.floats(-bound, bound))


@given(floats(1e6), floats(1), floats(30), floats(1))
def test_whatever_is_asked_the_target_is_within_range_and_a_step_of_the_last(asked, where, speed, last):
    gate, (_, command) = GATES["g1"], at_rest("g1")
    middle, half = (gate.low + gate.high) / 2, (gate.high - gate.low) / 2
    state = {"joint_position": middle + half * where, "joint_velocity": speed, "applied_target": middle + half * last}
    target = gate.limit(command | {"joint_target": asked}, state)["joint_target"]
    assert ((gate.low <= target) & (target <= gate.high)).all()
    assert np.abs(target - state["applied_target"]).max() <= 0.75 + 1e-12


@given(floats(0.7), floats(0.3))
def test_a_target_asks_for_no_more_than_the_torque_limit_and_a_modest_one_is_untouched(offset, speed):
    gate, (state, command) = GATES["g1"], at_rest("g1")
    q = state["joint_position"]
    asked = np.clip(q + offset, gate.low, gate.high)
    target = gate.limit(command | {"joint_target": asked}, state | {"joint_velocity": speed, "applied_target": q})
    before, after = (np.abs(command["kp"] * (x - q) - command["kd"] * speed) for x in (asked, target["joint_target"]))
    most = G1.column("max_effort")
    assert (after <= most + 1e-9).all()
    assert (target["joint_target"] == asked)[before < most - 1e-9].all()


@pytest.mark.parametrize(
    ("robot", "signal", "index", "allowed", "refused", "words"),
    [
        ("g1", "joint_position", 3, -0.1, -0.3, "left_knee_joint is at -0.3 rad"),
        ("g1", "joint_position", 3, 0.0, np.nan, "left_knee_joint is at nan"),
        ("g1", "joint_velocity", 9, -11.9, -12.1, "right_knee_joint moves at 12.1"),
        ("g1", "orientation", slice(None), [0.9249, 0.3802, 0, 0], [0.9171, 0, 0.3986, 0], "tilted by 0.82"),
        ("g1", "orientation", slice(None), [0, 0, 0, 1], np.nan, "tilted by nan"),
        ("g1", "angular_velocity", 2, 5.9, 6.1, "max_body_rate"),
        ("g1", "motor_fault", 28, 0, 4, "right_wrist_yaw_joint reports fault 4"),
        ("g1", "casing_temperature", 0, 85, 86, "casing of left_hip_pitch_joint is at 86"),
        ("g1", "winding_temperature", 0, 120, 121, "winding"),
        ("g1", "deadman", 0, 1, 0, "dead-man button r1"),
        ("g1", "commanded_distance", 0, 5.0, 5.2, "max_distance"),
        ("g1", "joint_target", 3, 3.5, 100, "left_knee_joint was told to go to 100 rad"),
        ("g1", "joint_target", 3, 0, np.inf, "inf in joint_target"),
        ("g1", "kp", 0, 500, 501, "kp of 501"),
        ("g1", "kd", 0, 0, -1, "kd of -1"),
        ("franka", "contact_force", 0, 80, 81, "81 N"),
        ("franka", "joint_velocity", 0, 1.6, 1.7, "the tool moves at 0.522 m/s"),  # 0.307 m from the axis
        ("franka", "joint_position", 0, 0.8, 0.9, "the tool is outside the `workspace`, at x = 0.191"),
        ("franka", "joint_target", 0, -0.8, -0.9, "was told to go outside the `workspace`"),
        ("franka", "joint_target", 1, 0.3, 0.7, "above the table"),
    ],
)  # fmt: skip
def test_each_limit_stops_just_beyond_itself_and_says_why(robot, signal, index, allowed, refused, words):
    gate, reasons = GATES[robot], []
    for value in (allowed, refused):
        state, command = at_rest(robot)
        (state | command)[signal].reshape(-1)[index] = value
        reasons.append(gate.inspect(state)[0] or gate.refuse(command)[0])
    assert reasons[0] == "" and words in reasons[1]


@given(arrays(float, 7, elements=st.floats(0, 1)))
def test_the_gates_kinematics_agree_with_mujocos(shares):
    low, high = ARM.column("range").T
    arm, joints = NominalArm(load_robot("franka")), low + shares * (high - low)
    arm.move(joints)
    tool, lowest = Kinematics(load_robot("franka")).reach(joints[None])
    assert np.allclose(tool[0], arm.position, atol=1e-6) and lowest[0] <= tool[0, 2]


@pytest.mark.parametrize(("robot", "model"), [(G1, "g1/g1.xml"), (ARM, "franka/fr3.xml")])
def test_the_robots_ranges_are_the_models(robot, model):
    model = mujoco.MjModel.from_xml_path(str(ROOT / "sim" / model))
    assert np.allclose(robot.column("range"), [model.joint(name).range for name in robot.joints], atol=1e-5)


def test_the_shipped_controller_has_the_simulators_joints_and_gains():
    controller = yaml.safe_load((ROOT / "config/controllers/fr3.yaml").read_text())["/**"]["fr3_arm_controller"]
    settings = controller["ros__parameters"]
    assert settings["joints"] == list(ARM.joints)
    assert [(g["p"], g["d"]) for g in settings["gains"].values()] == [(j.kp, j.kd) for j in ARM.joints.values()]


def test_in_simulation_a_gate_that_never_acts_changes_nothing():
    (plain,), (gated,) = episodes(g1()), episodes(g1(safety={"gate": True}))
    assert gated["trajectory_hash"] == plain["trajectory_hash"]
    assert (gated["safe_stops"], gated["gate_clipped"], gated["success"]) == (0, 0, 1)


def test_in_simulation_the_gate_is_beyond_the_disruptors_reach():
    recorded = steps(g1(shift("action", "uniform", 0.2), safety={"gate": True, "max_step": 0.05}), seeds=(0, 1))
    asked, applied = series(recorded, "actuators", "joint_target"), series(recorded, "sensors", "applied_target")
    assert np.abs(np.diff(asked, axis=0)).max() > 0.3
    assert np.abs(np.diff(applied, axis=0)).max() == pytest.approx(0.05)


def test_in_simulation_a_stop_fails_its_own_episode_and_no_other():
    late = shift("action", "shift", [0, 3], joints="left_wrist_roll")
    scenario = g1(late, safety={"gate": True, "max_speed": 1, "overreach": 0.01})
    found = episodes(scenario, seeds=range(6))
    stopped = [row["dose_action_shift"] > 1.95 for row in found]
    assert any(stopped) and not all(stopped)
    assert [(row["success"], row["safe_stops"]) for row in found] == [(int(not x), int(x)) for x in stopped]
    assert all("left_wrist_roll_joint was told" in row["stop_reason"] for row in found if row["safe_stops"])
    assert runner_of(scenario).plan.metrics["safe_stops"] == ""


@pytest.mark.slow
def test_both_engines_stop_at_the_same_step(robustrl, scenario_file, tmp_path):
    path = scenario_file(**g1(safety={"gate": True, "max_distance": 0.05}, episodes=1))
    for name, options in (("ros", ["--composed"]), ("inprocess", ["--engine", "inprocess"])):
        assert robustrl("run", path, "--out", name, *options).returncode == 0
    (row,) = rows(tmp_path / "ros")
    assert [row] == rows(tmp_path / "inprocess") and "max_distance" in row["stop_reason"] and int(row["steps"]) < 20
    assert json.loads((tmp_path / "ros/manifest.json").read_text())["robot"] == "simulated"
