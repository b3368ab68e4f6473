import numpy as np
import pytest
import yaml
from runs import g1, runner_of, series, steps

from robustrl_ros.core.resources import resource


@pytest.mark.slow
def test_train_makes_a_card_that_imitates_its_teacher_and_credits_it(robustrl, scenario_file, tmp_path):
    recipe = yaml.safe_load(resource("config", "training", "g1_walk.yaml").read_text())
    del recipe["card"]["credit"]
    recipe |= {
        "task_options": {"duration": 0.6},
        "shifts": [],
        "hidden": [64],
        "rounds": 2,
        "episodes": 6,
        "updates": 400,
    }
    path = scenario_file("recipe.yaml", **recipe)
    assert "--teacher" in robustrl("train", path, "--out", "student").stderr
    result = robustrl("train", path, "--teacher", "g1_walk", "--out", "student")
    assert result.returncode == 0, result.stderr
    assert yaml.safe_load((tmp_path / "student" / "card.yaml").read_text())["credit"] == "Imitates g1_walk."
    # So little data cannot hold a walk, so it is judged on the teacher's own states, in an episode that it never saw.
    student, state, answers = runner_of(g1(policy=str(tmp_path / "student"))).policy, {}, []
    walk = steps(g1())
    for step in walk:
        answers.append(student.act({**step.sensors.signals, "time": step.sensors.sampled / 1e9}, state)["joint_target"])
        state["last_action"] = (step.command.signals["joint_target"] - student.layout.control.pose) / 0.25
    teacher = series(walk, "command", "joint_target")
    assert np.sqrt(np.mean((answers - teacher) ** 2)) < 0.4 * np.std(teacher - teacher.mean(axis=0))
    assert "trained already" in robustrl("train", path, "--teacher", "g1_walk", "--out", "student").stdout
