"""The Python examples in the docs of 0.1.0 run as written. `examples/PAGE_N.txt` is a page's Nth. Never edit one."""

import ast
import json
import shutil

import numpy as np
import pytest
import yaml
from released_programs import HERE, command, episodes, python

EXAMPLES = HERE / "examples"
LANDER = {"task": "gym:LunarLanderContinuous-v3", "task_options": {"max_steps": 10}, "episodes": 2}


@pytest.fixture
def run_with(scenario_file, tmp_path):
    """Runs a scenario that has an example beside it as `example.py`, and returns the episodes."""

    def run(example, **keys):
        shutil.copy(EXAMPLES / f"{example}.txt", tmp_path / "example.py")
        command(tmp_path, "run", scenario_file(**keys), "--engine", "inprocess", "--trust-code", "--out", "out")
        return episodes(tmp_path / "out")

    return run


def script(example, folder, before="", after="", timeout=180):
    """Runs an example between two other pieces of code, and returns the lines that they print."""
    (folder / "script.py").write_text("\n".join([before, (EXAMPLES / f"{example}.txt").read_text(), after]))
    result = python(folder, "script.py", timeout=timeout)
    assert result.returncode == 0, result.stdout
    return result.stdout.splitlines()


def attacked(attack):
    return [{"channel": "observation", "mode": "adversarial", "severity": 0.05, "attack": attack}]


def assert_shifted(rows, label):
    nominal, shifted = (
        {row["trajectory_hash"] for row in rows if row["condition"] == c} for c in ("nominal", "shifted")
    )
    assert len(shifted - nominal) == 2
    assert all(float(row[f"dose_{label}"]) > 0 for row in rows if row["condition"] == "shifted")


def test_the_shift(run_with):
    shift = {"channel": "observation", "mode": "gain_error", "param": "joint_velocity", "severity": 0.3}
    g1 = {"task": "g1/walk", "task_options": {"duration": 0.2}, "policy": "g1_walk", "episodes": 2}
    rows = run_with("extending_1", **g1, plugins=["example"], shifts=[shift])
    assert_shifted(rows, "observation_gain_error_joint_velocity")


def test_the_attack(run_with):
    rows = run_with("attacks_1", **LANDER, policy="lunar_sac", plugins=["example"], shifts=attacked("two_steps"))
    assert_shifted(rows, "observation_adversarial")


def test_the_defense(run_with):
    rows = run_with(
        "defenses_1", **LANDER, policy="lunar_sac", plugins=["example"], defenses=["blend"], defense_cost=True
    )
    assert {row["condition"] for row in rows} == {"nominal", "undefended"}
    assert len({row["trajectory_hash"] for row in rows}) == 4


def test_the_policy_with_a_gradient(run_with):
    assert_shifted(
        run_with("checkpoints_1", **LANDER, policy="example:Lean", shifts=attacked("pgd")), "observation_adversarial"
    )


def test_the_policy_with_memory(run_with):
    rows = run_with(
        "policies_1", task="gym:Pendulum-v1", task_options={"max_steps": 10}, policy="example:Damped", episodes=2
    )
    assert [row["steps"] for row in rows] == ["10", "10"]


def test_the_metric(tmp_path):
    shutil.copy(EXAMPLES / "eval_2.txt", tmp_path / "example.py")
    short = ["--eps", 0.5, "--seeds", 0, "--episodes-per-seed", 3, "--max-steps", 10]
    command(
        tmp_path,
        "eval",
        "--policy-path",
        "lunar_sac",
        "--attack",
        "random",
        *short,
        "--plugin",
        "example.py",
        "--out",
        "out",
    )
    rows, summary = episodes(tmp_path / "out"), json.loads((tmp_path / "out" / "summary.json").read_text())
    clean, attacked = (
        np.array([float(row["return"]) for row in rows if row["condition"] == c]) for c in ("nominal", "random_0.5")
    )
    assert summary["conditions"]["random_0.5"]["metrics"]["worst_loss"]["mean"] == pytest.approx(
        (clean - attacked).max()
    )


def test_the_recording_from_isaac_lab_is_one_that_check_reads(tmp_path):
    """The stand-in for Isaac Lab gives zeros, so `check` reads the file and says what it cannot confirm."""
    stand_in = (HERE / "isaac_lab_stand_in.txt").read_text()
    joints = yaml.safe_load((HERE / "surface.yaml").read_text())["g1_joints"]
    script("policies_2", tmp_path, before=f"JOINTS = {joints}\n{stand_in}")
    said = command(tmp_path, "check", "g1_walk", "--recording", "recording.npz", status=(2,))
    assert "not checked: observation[2] command" in said, said


@pytest.mark.slow
def test_the_shifted_environments(tmp_path):
    step = "env.reset(); print(len(env.step(env.action_space.sample())))"
    assert script("gymnasium_1", tmp_path, after=step, timeout=600)[-1] == "5"


@pytest.mark.slow
def test_evaluate_attacks(tmp_path):
    change, area = map(ast.literal_eval, script("eval_1", tmp_path, timeout=600)[-2:])
    assert change["low"] < change["mean"] < change["high"]
    assert area["low"] < area["mean"] < area["high"]


@pytest.mark.slow
def test_evaluate(tmp_path):
    after = "print(report.interval[0] < report.normalized_score < report.interval[1], len(report.quartiles))"
    assert script("sweep_1", tmp_path, after=after, timeout=1200)[-1] == "True 4"
