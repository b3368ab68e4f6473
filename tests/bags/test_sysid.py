"""`calibrate --dynamics`, on bags of a stand-in's physics with changes that the fit is not told of."""

import copy
import json

import mujoco
import numpy as np
import pytest
from excited import NOISE, write_bag
from runs import runner_of, series, shift, steps

from robustrl_ros.bags.reading import BagReader
from robustrl_ros.bags.sysid.identification import identify
from robustrl_ros.bags.sysid.motor_log import _on_the_recorders_clock, read_log
from robustrl_ros.bags.sysid.rigid_body import PER_LINK, RigidBody
from robustrl_ros.bags.sysid.samples import Motion
from robustrl_ros.core.errors import InputError
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import load_scenario
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.studies.execution.probes import run_probed

CHANGES = [
    shift("dynamics", "scale", 0.85, "gear"),
    shift("dynamics", "weak", 0.3, joints="RR_thigh"),
    shift("dynamics", "set", 0.014, "armature"),
    shift("dynamics", "set", 0.5, "dry_friction"),
    shift("dynamics", "set", 0.2, "damping"),
    shift("dynamics", "payload", "0.3 kg", bodies="FL_calf"),
]


def hidden(*shifts):
    return [f"shifts={json.dumps([*shifts, *NOISE])}"]


def go2_bag(folder, *shifts, seconds=20, scenario="go2_excite", overrides=(), **more):
    return write_bag(folder / "bag.mcap", "go2", scenario, overrides, seconds, hidden(*shifts), **more)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return go2_bag(tmp_path_factory.mktemp("go2"), *CHANGES, shift("latency", "fixed", "30 ms", "action_delay"))


def covers(estimate, truth, share=0.1):
    return estimate.low <= truth <= estimate.high and estimate.value == pytest.approx(truth, rel=share)


def test_it_finds_what_was_changed_and_the_fitted_robot_moves_as_the_true_one(bag, robustrl, tmp_path):
    done = robustrl("calibrate", bag, "--dynamics", "--out", "mine.yaml")
    assert (done.returncode, done.stderr) == (0, "") and "cannot tell a load on base" in done.stdout
    measured = load_robot(str(tmp_path / "mine.yaml")).measured
    assert covers(measured.command_delay, 0.03125, 0.02), "a command also waits 1.25 ms for the next physics step"
    for joint, own in measured.joints.items():
        assert covers(own.strength, 0.85 * (0.7 if joint == "RR_thigh_joint" else 1)), joint
        assert covers(own.dry_friction, 0.5) and covers(own.damping, 0.2), joint
        assert own.armature.value == pytest.approx(0.014, rel=0.1)
    assert list(measured.loads()) == ["FL_calf"] and covers(measured.loads()["FL_calf"], 0.3)

    def moves(robot, *shifts):
        scenario = {"task": "excite", "robot": robot, "policy": "expert", "task_options": {"duration": 4}}
        return series(steps(scenario | {"shifts": list(shifts)}), "sensors", "joint_position")

    true = moves("go2", *CHANGES, shift("latency", "fixed", "32 ms", "action_delay"))
    assert np.std(moves(str(tmp_path / "mine.yaml")) - true) < np.std(moves("go2") - true) / 5

    ranges = Runner.load(load_scenario(tmp_path / "mine_ranges.yaml")).plan
    spans = [each.stage.strength for each in ranges.shifts if each.stage.spec.param == "gear"]
    assert spans[0].low < 0.595 < 0.85 < spans[0].high and 0.75 < spans[1].low < 0.85 < spans[1].high < 0.95
    assert "exists" in robustrl("calibrate", bag, "--dynamics", "--out", "mine.yaml").stderr


@pytest.mark.slow
def test_a_g1_that_swings_from_its_torso_shows_its_encoders_offsets(tmp_path):
    (tmp_path / "true.yaml").write_text("like: g1\nmeasured: {joints: {left_hip_pitch: {offset: 0.04}}}")
    true = str(tmp_path / "true.yaml")
    made = write_bag(tmp_path / "bag.mcap", "g1", "g1_excite", [], 40, hidden(), true_robot=true, rope="torso_link")
    found = identify(read_log(BagReader(made)), load_robot("g1"))
    offsets = found.measured.known("offset")
    assert found.hung_from == "torso_link" and covers(offsets.pop("left_hip_pitch_joint"), 0.04, 0.25)
    assert max(abs(each.value) for each in offsets.values()) < 0.02
    assert all(each.low < 1 < each.high for each in found.measured.known("strength").values())


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"overrides": ["task_options.amplitude={'*': 0}"]}, "the joints move under command for 0 s"),
        pytest.param({"scenario": "go2_walk", "hoist": "off"}, "its feet bear weight", marks=pytest.mark.slow),
    ],
)
def test_of_a_robot_at_rest_or_on_four_feet_it_cannot_tell(robustrl, tmp_path, keys, words):
    done = robustrl("calibrate", go2_bag(tmp_path, seconds=15, **keys), "--dynamics", "--out", "mine.yaml")
    assert done.returncode == 2 and "cannot tell the robot's dynamics" in done.stderr and words in done.stderr
    assert not list(tmp_path.glob("*.yaml"))


def test_commands_that_the_robot_did_not_follow_give_no_model(bag):
    log = read_log(BagReader(bag))
    log.commands["target"] = log.commands["target"][::-1]
    with pytest.raises(InputError, match="on stretches that were held out, the best fit misses"):
        identify(log, load_robot("go2"))
    with pytest.raises(InputError, match="the bag is of a go2"):
        identify(log, load_robot("g1"))


def test_a_bag_with_too_many_gaps_says_so(bag):
    log = read_log(BagReader(bag))
    assert not log.about_gaps()
    kept = np.arange(len(log.times)) % 40 < 30
    log.times, log.states = log.times[kept], {name: x[kept] for name, x in log.states.items()}
    with pytest.raises(InputError, match="gaps of over 12 ms"):
        identify(log, load_robot("go2"))


def test_the_robots_clock_is_followed_through_drift_jitter_and_a_restart():
    true = np.arange(30_000) * 0.002
    ticks = true * (1 + 1e-4) + np.where(true < 40, 100, -40)
    came = true + 0.001 + np.random.default_rng(0).exponential(0.003, len(true))
    assert np.abs(_on_the_recorders_clock(ticks, came) - true - 0.001).max() < 3e-4


@pytest.mark.parametrize("seed", range(3))
def test_the_slopes_are_those_of_mujocos_own_inverse_dynamics(seed):
    robot, random = load_robot("g1"), np.random.default_rng(seed)
    layout = runner_of({"task": "g1/walk", "policy": "g1_walk"}).plant.physics.layout
    body, (joints, vectors) = RigidBody(layout, robot), (random.normal(size=(5, 1, 29)), random.normal(size=(4, 1, 3)))
    motion, link = Motion(np.zeros(1), *joints, *vectors, joints[0] > 0), random.integers(len(body.links))
    before = body.torques(motion, joints[0])[0]
    change, other = 1e-5 * random.normal(size=PER_LINK), copy.copy(layout)
    model, own = copy.copy(layout.model), body.links[link]
    model.body_mass[own] += change[0]
    model.body_ipos[own] += change[1:4] / model.body_mass[own]
    model.body_inertia[own] *= 1 + change[4]
    model.body_sameframe[:], other.model = 0, model
    mujoco.mj_setConst(model, mujoco.MjData(model))
    for hung_from, after in RigidBody(other, robot).torques(motion, joints[0])[0].items():
        expected = before[hung_from].slopes[..., PER_LINK * link :][..., :PER_LINK] @ change
        assert after.nominal - before[hung_from].nominal == pytest.approx(expected, rel=0.01, abs=1e-8)


@pytest.mark.parametrize(("scenario", "robot"), [("g1_excite", "g1"), ("g1_excite", "g1_23dof"), ("go2_excite", "go2")])
def test_the_excitation_is_gentle_and_no_limb_meets_another(scenario, robot):
    runner = Runner.load(load_scenario(scenario, [f"robot={robot}", "safety.gate=true", "task_options.duration=10"]))
    for row in run_probed(runner, [0, 1], lambda: None):
        assert row["success"] and row["peak_joint_speed"] < 0.25 and not row["self_collisions"]
