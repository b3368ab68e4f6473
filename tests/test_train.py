import numpy as np
import yaml
from runs import g1, series, steps

from robustrl_ros.core.resources import resource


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
    teacher, student = (
        series(steps(g1(policy=policy)), "command", "joint_target") for policy in ("g1_walk", str(tmp_path / "student"))
    )
    assert np.std(student - teacher) < 0.4 * np.std(teacher - teacher.mean(axis=0))
    assert robustrl("train", path, "--teacher", "g1_walk", "--out", "student").returncode == 2
