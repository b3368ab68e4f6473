"""The hooks and members that the docs show, reached by the plug-ins of `released_plugins.py` in real runs."""

import shutil

import pytest
from released_programs import HERE, command, episodes


@pytest.fixture(autouse=True)
def plugins(tmp_path):
    shutil.copy(HERE / "released_plugins.py", tmp_path / "own.py")


def called(folder):
    return {path.name for path in (folder / "called").iterdir()}


@pytest.fixture
def stages(scenario_file):
    def write(**options):
        card = {
            "robot": "g1",
            "model": "own:network",
            "rate": 50,
            "joints": ["left_elbow"],
            "default_pose": 1,
            "kp": 40,
            "kd": 1,
        }
        scenario_file(
            "card.yaml", **card, action={"scale": 1}, observation=["own_term", "joint_position", "joint_velocity"]
        )
        return scenario_file(
            task="g1/walk",
            task_options={"duration": 0.1},
            policy="card.yaml",
            plugins=["own"],
            episodes=2,
            shifts=[
                {"channel": "observation", "mode": "own_signal", "param": "joint_position", "severity": "1 deg"}
                | options,
                {"channel": "dynamics", "mode": "own_plant", "severity": 0.25},
                {"channel": "observation", "mode": "own_frame", "severity": 0.125},
            ],
            defenses=[{"name": "own_defense", "keep": 0.75}, "own_action_defense"],
        )

    return write


def test_shifts_defenses_and_terms(stages, tmp_path):
    command(tmp_path, "run", stages(), "--engine", "inprocess", "--trust-code", "--out", "out")
    assert called(tmp_path) >= {
        "SignalShift.prepare", "SignalShift.perturb.joint_position", "SignalShift.measure", "PlantShift.change",
        "Shift.apply", "Term.value", "Defense.prepare", "Defense.filter.joint_position", "Defense.filter.joint_target",
    }  # fmt: skip
    row = episodes(tmp_path / "out")[-1]
    assert float(row["dose_observation_own_signal_joint_position"]) == pytest.approx(0.0175, rel=0.3)
    assert float(row["dose_dynamics_own_plant"]) == 0.25
    assert float(row["dose_observation_own_frame"]) == 0.125
    assert float(row["size_own_defense"]) == 0.75


@pytest.mark.parametrize(("options", "words"), [({"gain": -1}, "the gain is negative"), ({"severity": 2}, "at most 1")])
def test_a_shift_refuses_by_its_own_check_and_by_its_limits(options, words, stages, tmp_path):
    assert words in command(tmp_path, "check", stages(**options), "--trust-code", status=(2,))


@pytest.mark.parametrize(("policy", "critic"), [("WithValue", "value"), ("WithActionValue", "action_value")])
def test_attacks_metrics_and_policies(policy, critic, tmp_path):
    command(
        tmp_path, "eval", "--plugin", "own.py", "--policy-path", f"own:{policy}", "--env-id", "Pendulum-v1",
        "--attack", "own_attack", "critic", "mad", "--attack-steps", 2,
        "--seeds", 0, "--episodes-per-seed", 2, "--max-steps", 3, "--out", "out",
    )  # fmt: skip
    hooks = {f"Policy.{name}" for name in ("act", "forward", "gaussian", critic)}
    assert called(tmp_path) >= {"Attack.perturb", "Metric.compute", "Metric.of_curve", *hooks}


def test_a_function_is_a_policy(scenario_file, tmp_path):
    scenario = scenario_file(task="franka/reach", task_options={"duration": 0.1}, policy="own:hold")
    command(tmp_path, "check", scenario, "--trust-code")
    assert "function" in called(tmp_path)
