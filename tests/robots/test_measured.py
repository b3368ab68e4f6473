"""A robot file that is `like` another, with `locked` joints or `measured` dynamics."""

import numpy as np
import pytest
from runs import runner_of, series, shift, steps

from robustrl_ros.core.errors import InputError
from robustrl_ros.results.provenance import files_of
from robustrl_ros.results.summary import Margin
from robustrl_ros.robots.measured import Measured
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.studies.measured_checks import measured_checks

WALK = {"task": "walk", "policy": "go2_walk", "task_options": {"duration": 0.4}}


def written(folder, text, name="mine.yaml"):
    (folder / name).write_text(text)
    return str(folder / name)


@pytest.mark.parametrize(
    ("measured", "same"),
    [
        ("command_delay: 14ms", shift("latency", "fixed", "14 ms", "action_delay")),
        ("joints: {fl_calf: {strength: 70 %}}", shift("dynamics", "weak", 0.3, joints="FL_calf")),
        (
            "joints: {FL_calf: {armature: [3e-2, 0.02, 0.04]}}",
            shift("dynamics", "set", 0.03, "armature", joints="FL_calf"),
        ),
        ("joints: {FL_calf: {dry_friction: 1 Nm}}", shift("dynamics", "set", 1, "dry_friction", joints="FL_calf")),
        ("joints: {FL_calf: {damping: 0.5}}", shift("dynamics", "set", 0.5, "damping", joints="FL_calf")),
        ("links: {base: {added_mass: 2 kg}}", shift("dynamics", "payload", "2 kg")),
        ("links: {base: {com_shift: [3 cm, 0, 0]}}", shift("dynamics", "translate", "3 cm", "com", axis="x")),
    ],
)
def test_what_is_measured_acts_as_the_shift_of_that_size(tmp_path, measured, same):
    def angles(robot, *shifts):
        recorded = steps(
            WALK | {"robot": robot, "shifts": list(shifts)}, seeds=range(6)
        )  # which are stepped as a batch
        return series(recorded, "sensors", "joint_position")

    own = angles(written(tmp_path, f"like: go2\nmeasured: {{{measured}}}"))
    assert np.abs(own - angles("go2", same)).max() < 1e-6 < 1e-3 < np.abs(own - angles("go2")).max()


def test_a_scenario_for_the_model_takes_a_robot_that_is_like_it(tmp_path):
    mine = written(tmp_path, "like: go2")
    assert runner_of(WALK | {"task": "go2/walk", "robot": mine}).plan.robot.name == "mine"
    with pytest.raises(InputError, match="g1/walk names its robot"):
        runner_of(WALK | {"task": "g1/walk", "robot": mine})


def test_an_encoders_offset_turns_the_joint_and_not_its_reading(tmp_path):
    import mujoco

    def foot(robot, reading):
        physics = runner_of(WALK | {"robot": robot}).plant.physics.viewed
        physics.data.joint("FL_thigh_joint").qpos = reading
        mujoco.mj_kinematics(physics.model, physics.data)
        return physics.data.body("FL_calf").xpos - physics.data.body("base").xpos

    mine = written(tmp_path, "like: go2\nmeasured: {joints: {FL_thigh: {offset: 0.1}}}")
    assert foot(mine, 0.9) == pytest.approx(foot("go2", 0.8))


def test_a_file_adds_to_the_safety_of_the_one_that_it_is_like_and_both_are_hashed(tmp_path):
    written(tmp_path, "Like: g1_locked_waist\nsafety: {max_kp: 300}", "first.yaml")
    robot = load_robot(written(tmp_path, "like: first.yaml\nrate: 100"))
    assert (len(robot.joints), robot.rate, robot.replaces) == (27, 100, [])
    assert (robot.safety["max_kp"], robot.safety["max_kd"], load_robot("g1").safety["max_kp"]) == (300, 20, 500)
    plan = runner_of({"task": "excite", "policy": "expert", "robot": robot.reference}).plan
    assert {"mine.yaml", "first.yaml", "g1.yaml"} <= {file.name for file in files_of(plan)["model"]}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("like: mine.yaml", "as it would in a circle"),
        ("task: walk\nrobot: go2", "this is a scenario"),
        ("like: go3", "go2"),
        ("like: go2\nlocked: [tail]", "locked"),
        ("like: go2\nmeasured: {joints: {tail: {strength: 1}}}", "mine.yaml:2.*tail"),
        ("like: go2\nmeasured: {links: {base: {added_mass: -9 kg}}}", "leaves it no mass"),
        ("like: go2\nmeasured: {command_delay: 12}", "expected 0 to 0.2 s"),
        ("like: go2\nmeasured: {command_delay: [10 ms, 12 ms, 14 ms]}", r"write \[value, low, high\]"),
        ("like: franka\nmeasured: {command_delay: 1 ms}", "floating"),
    ],
)
def test_what_cannot_be_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        runner_of({"task": "excite", "policy": "expert", "robot": written(tmp_path, text)})


def test_preflight_wants_each_margin_to_reach_past_the_robots_own_interval():
    joints = {"a": {"strength": [0.8, 0.7, 0.9], "damping": [0.1, 0, 0.2]}, "b": {"strength": [0.1, 0.05, 2]}}
    measured = Measured.build({"joints": joints, "unidentified": {"strength": ["b"]}})

    def check(axis, holds, neutral, end):
        margin = Margin(holds=holds, fails=end, unit="", neutral=neutral, end=end, places=9, episodes=99)
        (found,) = measured_checks(measured, "trunk", {axis: margin})
        return found.met, found.found

    assert check("gear", 0.75, 1, 0.3) == (True, "yours is 0.8 at a; it holds at 0.6")
    assert check("gear", 0.9, 1, 0.3) == (False, "yours is 0.8 at a; it holds at 0.72")
    assert [check("damping", holds, 0, 4)[0] for holds in (None, 0.05, 0.25)] == [False, False, True]
    assert check("payload", 5, 0, 30) == (True, "yours was not measured; it holds at 5 kg more than the model's")


@pytest.mark.slow
def test_preflight_sets_a_measured_robot_beside_its_margins(robustrl, tmp_path):
    text = "like: go2\nmeasured: {command_delay: [4 ms, 2 ms, 6 ms], joints: {FL_calf: {strength: [0.95, 0.9, 1]}}}"
    words = "preflight", "go2_walk_robust", "--latency", "5ms", "--duration", "3", "--out", "out", "--measured"
    assert "has no `measured`" in robustrl(*words, "go2").stderr
    said = " ".join(robustrl(*words, written(tmp_path, text), timeout=900, COLUMNS=200).stdout.split())
    assert "on top of the robot's own 4 ms" in said and "yours is 0.95 at FL_calf; it holds at" in said
