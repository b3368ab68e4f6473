"""Robots that no code of ours names, from their model to their margins."""

import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import pytest
import yaml
from conftest import ROOT, SUPPORT
from runs import by_episode, episodes, g1, manifest, runner_of, shift

from robustrl_ros import InputError
from robustrl_ros.checks.robot import check_robot
from robustrl_ros.core.documents import read_document
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.robots.drafting import draft_robot
from robustrl_ros.robots.robot_file import load_robot

MODELS = {"crawler": SUPPORT / "crawler.xml", "ant": Path(gymnasium.__file__).parent / "envs/mujoco/assets/ant.xml"}
TROT = np.array([1, -1, -1, 1])  # front left, front right, rear left, rear right
# For each leg, its swing's weight on the clock's sine, and its lift's on the cosine.
GAITS = {
    "crawler": (0.35 * TROT, 0.2 * TROT),
    "ant": (0.4 * np.array([-1, 1, 1, -1]), 0.2 * np.array([-1, -1, 1, 1])),
}
SPEEDS = {"crawler": 0.4, "ant": 0.2}
ARM = """<robot name="arm">
  <link name="mount"><inertial><mass value="1"/>
    <inertia ixx=".01" iyy=".01" izz=".01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><mesh filename="package://arm_description/meshes/mount.obj"/></geometry></collision></link>
  {links}
  <joint name="shoulder" type="revolute"><parent link="mount"/><child link="upper"/><origin xyz="0 0 0.3"/>
    <axis xyz="0 1 0"/><limit lower="-2" upper="2" effort="80" velocity="2.5"/></joint>
  <joint name="elbow" type="continuous"><parent link="upper"/><child link="lower"/><origin xyz="0 0 0.3"/>
    <axis xyz="0 1 0"/></joint>
</robot>"""
LINK = """<link name="{}"><inertial><origin xyz="0 0 0.15"/><mass value="0.2"/>
  <inertia ixx=".01" iyy=".01" izz=".001" ixy="0" ixz="0" iyz="0"/></inertial></link>"""


def write_gait(name, folder):
    """An open-loop trot, as a card and its network."""
    weights = np.zeros((2, 8), np.float32)
    weights[0, ::2], weights[1, 1::2] = GAITS[name]
    ports = [onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [None, w]) for n, w in (("x", 2), ("y", 8))]
    product = onnx.helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = onnx.helper.make_graph(
        [product], "trot", ports[:1], ports[1:], [onnx.numpy_helper.from_array(weights, "w")]
    )
    onnx.save(
        onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]),
        folder / "trot.onnx",
    )
    rest = load_robot(str(folder / f"{name}.yaml")).rest
    card = {
        "robot": f"{name}.yaml", "model": "trot.onnx", "rate": 50, "default_pose": rest.pose.tolist(),
        "kp": rest.kp.tolist(), "kd": rest.kd.tolist(), "action": {"scale": 1},
        "observation": [{"term": "clock", "function": "sin", "frequency": 2, "offsets": [0, 0.25]}],
    }  # fmt: skip
    (folder / "trot.yaml").write_text(yaml.safe_dump(card))


def walking(name, *shifts, **keys):
    return {"task": "walk", "robot": str(MODELS[name]), "policy": still(name), "shifts": list(shifts)} | keys


def still(name):
    return lambda _: load_robot(str(MODELS[name])).rest.pose


@pytest.fixture
def urdf(tmp_path):
    (meshes := tmp_path / "arm_description" / "meshes").mkdir(parents=True)
    (meshes / "mount.obj").write_text("v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    (path := meshes.parent / "urdf" / "arm.URDF").parent.mkdir()
    path.write_text(ARM.format(links=LINK.format("upper") + LINK.format("lower")), "utf-8-sig", newline="\r\n")
    return path


@pytest.mark.parametrize("name", ["crawler", pytest.param("ant", marks=pytest.mark.slow)])
def test_a_model_goes_from_its_draft_through_both_engines_to_its_margins(name, robustrl, scenario_file, tmp_path):
    shutil.copy(MODELS[name], tmp_path)
    drafted = robustrl("draft", f"{name}.xml", "--out", f"{name}.yaml")
    assert (drafted.returncode, "Assumed: It stands" in drafted.stderr) == (0, True), drafted.stderr
    write_gait(name, tmp_path)
    options = {"duration": 2, "command": [SPEEDS[name], 0, 0]}
    delay = shift("latency", "fixed", "30 ms", "action_delay")
    path = scenario_file(
        task="walk", robot=f"{name}.yaml", task_options=options, policy="trot.yaml", shifts=[delay], episodes=1
    )
    for out, flags in (("ros", ["--composed"]), ("inprocess", ["--batch", 1])):
        done = robustrl("run", path, "--engine", out, "--out", out, *flags)
        assert done.returncode == 0, done.stderr
    ros, inprocess = by_episode(tmp_path / "ros"), by_episode(tmp_path / "inprocess")
    assert ros == inprocess and len({row["trajectory_hash"] for row in ros.values()}) == 2
    assert ros["nominal", "0"]["success"] == "1" and float(ros["nominal", "0"]["distance"]) > SPEEDS[name]
    assert set(manifest(tmp_path / "ros")["model"]["sha256"]) == {f"{name}.xml", f"{name}.yaml"}

    axis = ["--axis", "gear=0.001", "--steps", 3, "--target", 0.5, "--workers", 1]
    done = robustrl("margins", path, "--set", "shifts=[]", *axis, "--out", "margins")
    assert done.returncode == 0, done.stderr
    margin = json.loads((tmp_path / "margins" / "margins.json").read_text())["gear"]
    assert 1 >= margin["holds"] > margin["fails"] > 0


def test_a_draft_has_what_the_model_says():
    keys, guesses = draft_robot(MODELS["crawler"])
    assert list(keys["joints"])[:2] == ["front_left_swing", "front_left_lift"] and len(keys["joints"]) == 8
    assert all((joint["max_effort"], joint["range"]) == (20, [-1, 1]) for joint in keys["joints"].values())
    assert keys["imu"] == [0.05, 0, 0] and keys["fall"]["height"] == pytest.approx(0.6 * (0.13 + 0.02))
    assert keys["feet"] == [f"{end}_{side}_paw" for end in ("front", "rear") for side in ("left", "right")]
    assert sorted(sentence.split()[4] for sentence in guesses if "gives no" in sentence) == ["kd", "kp", "max_speed"]


def test_the_g1s_model_gives_a_draft_that_agrees_with_its_file_and_that_its_policy_walks_on():
    ours, drafted = load_robot("g1"), load_robot(str(ROOT / "sim/g1/g1.xml"))
    assert list(drafted.joints) == list(ours.joints) and drafted.feet == ours.feet
    np.testing.assert_allclose(drafted.column("range"), ours.column("range"), atol=1e-5)
    assert drafted.fall.height == pytest.approx(ours.fall.height, abs=0.03)
    named, modelled = (
        episodes(g1(duration=2, **keys))[0] for keys in ({}, {"task": "walk", "robot": drafted.reference})
    )
    assert modelled["success"] == 1 and modelled["distance"] == pytest.approx(named["distance"], rel=0.05)


def test_a_urdf_arm_keeps_its_limits_and_is_simulated(urdf):
    arm = load_robot(str(urdf))
    assert (arm.floating, arm.joints["shoulder"].max_effort, arm.joints["shoulder"].max_speed) == (False, 80, 2.5)
    assert any("no max_effort for elbow" in sentence for sentence in arm.assumptions)
    options = {"goal": [0.5, 7], "tolerance": 0.1, "duration": 4}
    scenario = {"task": "pose", "robot": str(urdf), "task_options": options, "policy": lambda seen: seen["goal"]}
    weak = {"shifts": [shift("dynamics", "scale", 0.001, "gear")]}
    assert [episodes(scenario | keys)[0]["success"] for keys in ({}, {"level": "L1"}, weak)] == [1, 1, 0]
    assert "After 2 s" in check_robot(arm)[-1]


def test_a_robot_falls_as_its_file_says(tmp_path):
    keys = draft_robot(MODELS["crawler"])[0] | {"model": str(MODELS["crawler"])}

    def upright(fall, *shifts):
        (path := tmp_path / "crawler.yaml").write_text(yaml.safe_dump(keys | {"fall": fall}))
        return episodes(walking("crawler", *shifts, robot=str(path), task_options={"duration": 0.5}))[0]["upright"]

    lame = shift("dynamics", "scale", 0, "gear", joints="left")
    assert (upright({"height": "12 cm"}), upright({"height": "16 cm"})) == (1, 0)
    assert (upright({"height": "1 cm"}, lame), upright({"height": "1 cm", "tilt": "3 deg"}, lame)) == (1, 0)


@pytest.mark.parametrize("name", MODELS)  # the ant's model is in degrees
def test_a_joint_stops_at_the_files_range(name, tmp_path):
    keys = draft_robot(MODELS[name])[0] | {"model": str(MODELS[name]), "groups": {}}
    first, second, *_ = keys["joints"]
    keys["joints"][second] |= {"range": [-40, 40]}
    keys["joints"][first] |= {"range": ["-5 deg", "5 deg"], "max_effort": "20 Nm", "max_speed": "300 deg/s"}
    keys["joints"] = {joint.upper(): own for joint, own in keys["joints"].items()}
    (path := tmp_path / "narrow.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
    robot = load_robot(str(path))
    target = robot.rest.pose + 0.4 * np.eye(8)[0]
    scenario = walking(name, robot=str(path), policy=lambda _: target, task_options={"duration": 1})
    rollout = runner_of(scenario).rollout(NOMINAL, [0])
    assert rollout.finish()[0]["cost"] > 40 / 8
    assert rollout.loop.frame.signals["joint_position"][0, 0] == pytest.approx(np.radians(5), abs=0.03)
    assert f"The model stops {second.upper()} short" in check_robot(robot)[1]


def test_a_robot_that_would_start_fallen_is_told_so(tmp_path):
    keys = draft_robot(MODELS["crawler"])[0] | {"model": str(MODELS["crawler"]), "fall": {"height": "20 cm"}}
    (path := tmp_path / "crawler.yaml").write_text(yaml.safe_dump(keys))
    with pytest.raises(InputError, match=r"fall.height: the robot stands only 0\.1\d+ m high"):
        check_robot(load_robot(str(path)))


def test_a_group_in_a_shift_stands_for_its_members():
    def picked(**parts):
        (bound,) = runner_of(g1(shift("dynamics", "scale", 0.5, **parts))).plan.shifts
        return bound.stage.picked_parts()

    assert picked(param="kp", joints=["Waist", "left_knee"]) == picked(param="kp", joints=["left_knee", "waist_*"])
    assert picked(param="friction", bodies="feet") == {"bodies": ["left_ankle_roll_link", "right_ankle_roll_link"]}


def test_levels_and_the_gate_work_from_the_file(tmp_path):
    runner = runner_of(walking("crawler", level="L3", task_options={"duration": 0.3}))
    assert runner.plan.task.level_file() == "legged" and len(runner.plan.shifts) >= 18
    for axis in load_levels("legged").axes.values():
        assert all(axis.at(rung).severity == rung for rung in axis.ladder)
    kicked = shift("dynamics", "push", "3 m/s", "velocity", every="0.2 s")
    gated = walking("crawler", kicked, safety={"gate": True, "max_body_rate": 0.5}, task_options={"duration": 1})
    assert "max_body_rate" in episodes(gated)[0]["stop_reason"]

    (tmp_path / "own.yaml").write_text(yaml.safe_dump({"format": 1, "like": "legged", "L1": {"mass": 1.75}}))
    keys = draft_robot(MODELS["crawler"])[0] | {"model": str(MODELS["crawler"]), "levels": "own.yaml"}
    (path := tmp_path / "crawler.yaml").write_text(yaml.safe_dump(keys))
    shifts = runner_of(walking("crawler", robot=str(path), level="L1")).plan.shifts
    assert {each.label: each.stage.strength.high for each in shifts}["dynamics_scale_mass"] == 1.75


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"task": "drawer"}, "drawer is no task for crawler: it needs a `gripper`.*choose from walk"),
        ({"task": "g1/walk"}, "g1/walk names its robot"),
        ({"task": "gym:Hopper-v5"}, "brings its own"),
        ({"robot": None}, "say which robot"),
        ({"robot": "missing.xml"}, "there is no file"),
        ({"robot": "g2"}, "unknown robot 'g2'; choose from go2, g1"),
        ({"policy": "g1_walk"}, "g1_walk is for the g1, not for crawler"),
        ({"plant": "real"}, "were guessed from its model"),
    ],
)
def test_a_robot_that_does_not_fit_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        runner_of(walking("crawler") | keys)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"fall": None}, "fall: a `floating` robot needs this key"),
        ({"floating": False, "fall": None, "imu": None, "feet": None}, "needs a model with a floating base"),
        ({"trunk": "belly"}, r"crawler.yaml:\d+: trunk: unknown body 'belly'"),
        ({"feet": ["hoof"]}, r"crawler.yaml:\d+: feet: unknown body 'hoof'"),
        ({"groups": {"tail": "tail_*"}}, r"groups.tail: unknown joint"),
        ({"model": "gone.xml"}, "model: there is no file"),
        ({"levels": "legs"}, "choose from legged"),
        ({"format": 2}, "reads robots of format 1"),
    ],
)
def test_a_wrong_robot_file_is_refused(changes, words, tmp_path):
    keys = draft_robot(MODELS["crawler"])[0] | {"model": str(MODELS["crawler"])}
    (path := tmp_path / "crawler.yaml").write_text(yaml.safe_dump(keys | changes))
    with pytest.raises(InputError, match=words):
        runner_of(walking("crawler", robot=str(path)))


def test_a_draft_drives_no_real_robot_until_it_is_checked(urdf, robustrl, tmp_path):
    assert robustrl("draft", urdf, "--out", "arm.yaml").returncode == 0
    again = robustrl("draft", urdf, "--out", "arm.yaml")
    assert (again.returncode, "may hold your edits" in again.stderr) == (2, True)
    topics = {"state_topic": "joint_states", "command_topic": "trajectory"}
    real = {"task": "pose", "robot": str(tmp_path / "arm.yaml"), "policy": len, "plant": "real", "hardware": topics}
    with pytest.raises(InputError, match="delete `checked: false`"):
        runner_of(real)
    keys = {key: x for key, x in read_document(tmp_path / "arm.yaml").data.items() if key != "checked"}
    (tmp_path / "arm.yaml").write_text(json.dumps(keys))
    assert runner_of(real).plan.gate.speed[0] == 1.25


@pytest.mark.parametrize(
    ("text", "words"),
    [("<mujoco/>", "it has no joints"), ("<mujoco>", "MuJoCo cannot load"), (b"\xff\xfe\0", "MuJoCo cannot load")],
)
@pytest.mark.parametrize("suffix", [".xml", ".urdf"])
def test_a_model_that_is_no_robot_is_refused(text, words, suffix, tmp_path):
    (path := tmp_path / f"robot{suffix}").write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(InputError, match=words):
        draft_robot(path)


def edited(name, tmp_path, change):
    """The path of a copy of a bundled robot's file."""
    keys = json.loads(load_robot(name).model_dump_json(exclude_defaults=True, exclude={"replaces"}))
    change(keys)
    (path := tmp_path / "mine.yaml").write_text(json.dumps(keys))
    return str(path)


def test_the_files_efforts_are_the_simulated_ones_unless_it_says_otherwise(tmp_path):
    def ankle(robot):
        return runner_of(g1(task="walk", robot=robot)).plant.physics.layout.strength[4]

    assert (ankle("g1"), ankle(edited("g1", tmp_path, lambda keys: keys.pop("efforts_from_model")))) == (50, 35)


def test_a_driver_takes_no_robot_whose_joints_it_would_mix_up(tmp_path):
    def swap(keys):
        keys["joints"] = dict(reversed(keys["joints"].items()))

    with pytest.raises(InputError, match=r"the joints of g1 or .* in their order"):
        runner_of(g1(task="walk", robot=edited("g1", tmp_path, swap), policy=len, plant="real"))
    with pytest.raises(InputError, match="has its joints in another order"):
        runner_of(g1(task="walk", robot=edited("g1", tmp_path, swap)))
    generic = edited("g1", tmp_path, lambda keys: keys["hardware"].pop("driver"))
    with pytest.raises(InputError, match="joint_trajectory does not report the orientation"):
        runner_of(g1(task="walk", robot=generic, plant="real"))


def test_an_arms_kinematics_must_be_its_models(tmp_path):
    def lengthen(keys):
        keys["tool"]["dh"][2][1] += 0.01

    with pytest.raises(InputError, match=r"puts the tool 0\.01 m"):
        runner_of({"task": "reach", "robot": edited("franka", tmp_path, lengthen), "policy": "expert"})
