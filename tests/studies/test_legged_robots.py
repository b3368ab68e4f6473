"""Levels, attacks, hardening and the graph, on each bundled legged robot and task."""

import numpy as np
import pytest
from conftest import ROOT
from deployed import write_linear, write_yaml
from runs import by_episode, episodes, runner_of, shift
from studies import completed

from robustrl_ros import evaluate_attacks
from robustrl_ros.core.documents import read_document
from robustrl_ros.core.resources import shipped
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.runs.preparation import load_runner
from robustrl_ros.runs.worst_attack import pick_worst
from robustrl_ros.studies.margins.study import Margins
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import Suite
from robustrl_ros.training.online.recipe import OnlineRecipe
from robustrl_ros.training.online.run import OnlineRun

LENIENT = {"target": 0.5, "confidence": 0.6, "steps": 2}
TERRAINS = {"slope_up", "slope_down", "step", "stairs_up", "stairs_down", "bars", "waves", "slippery"}
OF_ESTIMATES = {"yaw_drift", "misalign", "position_drift"}


def small_g1(folder):
    """A card that holds the rest pose, but for a little of each joint's speed."""
    write_linear(folder / "policy.onnx", 23, 23)
    card = {"robot": "g1_23dof", "model": "policy.onnx", "rate": 50, "default_pose": 0, "kp": 100, "kd": 2}
    return str(write_yaml(folder / "card.yaml", card | {"observation": ["joint_velocity"], "action": {"scale": 1e-3}}))


@pytest.fixture(params=["go2/walk", "g1/track", "g1_23dof/walk"])
def brief(request, tmp_path):
    policy = {"go2/walk": "go2_walk", "g1/track": "g1_squat"}.get(request.param) or small_g1(tmp_path)
    return {"task": request.param, "policy": policy, "task_options": {"duration": 0.1}}


@pytest.mark.parametrize("policy", ["go2_walk", "go2_walk_robust"])
def test_a_go2_walker_follows_its_command_under_delay(policy):
    walk = {"task": "go2/walk", "policy": policy, "task_options": {"duration": 4}}
    (row,) = episodes(walk | {"shifts": [shift("latency", "fixed", "40 ms", "action_delay")]})
    assert row["success"] == 1 and row["distance"] == pytest.approx(2, rel=0.25)


def test_the_third_level_reaches_it(brief):
    runner = runner_of(brief | {"level": "L3", "task_options": {"duration": 0.2}})
    (row,) = runner.episodes(runner.plan.shifted, [0])
    assert len(runner.plan.shifts) >= 19 and all(row[f"dose_{slot.label}"] != 0 for slot in runner.plan.shifts)


@pytest.mark.slow
def test_the_worst_attack_is_chosen_among_gradient_attacks_too(brief):
    runner = runner_of(brief | {"shifts": [shift("observation", "adversarial", 0.5, attack="worst")]})
    choice = pick_worst(runner, runner.plan.scenario.shifts[0], seeds=[0, 1])
    assert {"pgd", "damp", "random", "blackbox"} <= {trial.name for trial in choice.trials}
    assert len({trial.returns.mean() for trial in choice.trials}) > 3


@pytest.mark.slow
def test_both_engines_agree_on_it(brief, robustrl, scenario_file, tmp_path):
    shifts = [shift("observation", "adversarial", 0.1, attack="pgd"), shift("latency", "fixed", "6 ms")]
    path = scenario_file(**brief, shifts=[*shifts, shift("dynamics", "heat", 0.9)], episodes=1)
    for engine, more in (("ros", ["--composed"]), ("inprocess", ["--batch", 1])):
        done = robustrl("run", path, "--engine", engine, "--out", engine, *more)
        assert done.returncode == 0, done.stderr
    assert len(rows := by_episode(tmp_path / "ros")) == 2 and rows == by_episode(tmp_path / "inprocess")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "lacking"),
    [("go2_walk", OF_ESTIMATES), ("g1_squat", TERRAINS | {"position_drift", "size"})],
)
def test_margins_has_every_axis_that_can_act(policy, lacking):
    runner = load_runner(policy)
    found = {each.axis for each in Margins(runner, ["all"]).directions}
    axes = {axis for axis in load_levels(runner.plan.task.level_file()).axes if not axis.startswith("scan_")}
    assert axes - found == lacking


def hardening(recipe, policy, results):
    data = read_document(shipped("training")[recipe]).data
    return OnlineRun(OnlineRecipe.build(data | {"from": policy, "against": str(results)}), 0).setup


@pytest.mark.slow
def test_hardening_takes_one_terrain_under_random_commands(tmp_path):
    runner = load_runner("go2_walk", ["task_options.command=[1, 0, 0]", "task_options.duration=9"])
    completed(Margins(runner, ["slope_down=2deg", "step=60cm"], **LENIENT), tmp_path)
    setup = hardening("harden_go2", "go2_walk", tmp_path)
    assert list(setup.weaknesses.shifts) == ["step"]
    assert any("slope_down: a training run has one terrain" in note for note in setup.notes)


@pytest.mark.slow
def test_a_hardened_tracker_keeps_the_part_of_the_motion_that_was_tested(robustrl, tmp_path):
    runner = load_runner("g1_squat", ["task_options.start=1", "task_options.end=3"])
    completed(Margins(runner, ["action_delay=400ms"], **LENIENT), tmp_path / "found")
    short = ["steps=200", "warm_up=0", "batch=2", "checkpoints=1", "imitation={rounds: 1, episodes: 2, updates: 5}"]
    done = robustrl("train", "--from", "g1_squat", "--against", "found", "--out=hard", *(f"--set={x}" for x in short))
    assert done.returncode == 0, done.stderr
    before, after = runner.plan.task.reference, load_runner(str(tmp_path / "hard")).plan.task.reference
    np.testing.assert_allclose(after.motion.frames, before.motion.frames[50:151], atol=1e-5)


@pytest.mark.slow
def test_every_command_reads_an_export_for_the_robot_that_it_is_given(robustrl, tmp_path):
    write_linear(tmp_path / "robots/b2/v0/exported/policy.onnx", 3, 12)
    settings = {"joint_ids_map": [*range(12)], "step_dt": 0.02, "stiffness": [30], "damping": [1]}
    settings |= {"default_joint_pos": [0, 0.8, -1.5] * 4, "actions": {"JointPositionAction": {"scale": 0.01}}}
    write_yaml(
        tmp_path / "robots/b2/v0/params/deploy.yaml", settings | {"observations": {"base_ang_vel": {"params": {}}}}
    )
    export, robot, short = str(tmp_path / "robots/b2/v0"), str(ROOT / "sim/go2/go2.xml"), {"duration": 2}
    assert "--set robot=FILE" in robustrl("check", export).stderr
    assert "fits walk" in robustrl("check", export, "--set", f"robot={robot}").stdout
    keys = {"robot": robot, "task_options": short}
    assert evaluate_attacks(export, attack="random", eps=[0.1], seeds=[0], episodes_per_seed=1, **keys)["conditions"]
    assert list(Sweep(Suite.build({"policies": export} | keys)).policies) == ["v0"]
    options = [f"robot={robot}", "task_options={duration: 0.6, command: [0, 0, 0]}", "policy_options.kp=35"]
    completed(Margins(load_runner(export, options), ["mass=40"], **LENIENT), tmp_path / "found")
    assert set(hardening("harden", export, tmp_path / "found").card.student.card.kp) == {35}


def test_a_trained_card_keeps_the_scan_and_the_collisions_that_it_was_trained_with():
    options = {"height_scan": {"size": [0.2, 0]}, "self_collision": True}
    card = {"observation": ["height_scan"], "action": {"scale": 0.1}}
    recipe = {"method": "ppo", "task": "go2/walk", "task_options": options, "card": card, "steps": 10}
    assert OnlineRun(OnlineRecipe.build(recipe), 0).setup.card.student.card.task_options == options
