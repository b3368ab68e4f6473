"""Baseline and imitation recipes go on after they are cut short, and end as if they had not been."""

import copy
import itertools
import json
import os
import shutil
import signal
import subprocess

import gymnasium
import numpy as np
import pytest
import stable_baselines3
import torch
from conftest import ROBUSTRL
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from toys import Cue

from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import shipped
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.training.methods import load_trainer
from robustrl_ros.training.online.hyperparameters import settings_for


class Keyed(Cue):
    observation_space = gymnasium.spaces.Dict({"cue": Cue.observation_space, "side": gymnasium.spaces.Discrete(2)})

    def _look(self):
        return {"cue": super()._look(), "side": int(self.cue[0] > 0)}


class Unrepeatable(Cue):
    """No seed settles what it shows."""

    looks = itertools.count()

    def _look(self):
        return super()._look() + np.float32(1e-4 * next(self.looks))


class Flagged(Cue):
    def _look(self):
        return np.float32([1, 0.01 * super()._look()[0]])


for kind in (Keyed, Unrepeatable, Flagged):
    if f"{kind.__name__}-v0" not in gymnasium.registry:
        gymnasium.register(f"{kind.__name__}-v0", kind, max_episode_steps=7)

SMALL = {"policy_kwargs": {"net_arch": [8]}}
REPLAYED = SMALL | {"learning_starts": 10, "batch_size": 8, "buffer_size": 50}
BASELINES = {
    "dqn": {"env": "LunarLander-v3", "normalize": True, "decay_learning_rate": True}
    | {"hyperparameters": REPLAYED | {"target_update_interval": 7, "exploration_fraction": 0.9, "n_steps": 2}},
    "ppo": {"env": "CartPole-v1", "envs": 2, "normalize": True, "decay_learning_rate": True}
    | {"hyperparameters": SMALL | {"n_steps": 8, "batch_size": 16, "n_epochs": 2}},
    "a2c": {"env": "InvertedPendulum-v5", "hyperparameters": SMALL},
    "sac": {"env": "Keyed-v0", "hyperparameters": REPLAYED | {"train_freq": 3}},
    "td3": {"env": "Cue-v0", "hyperparameters": REPLAYED | {"train_freq": 3, "learning_starts": 40}},
}


def baseline(method="ppo", **keys):
    return {"method": method, "steps": 96, "checkpoints": 3, "selection_episodes": 1} | BASELINES[method] | keys


def train(recipe, out, stop=None, folder=None):
    """Its lines and its run. It is cut short at the line that holds `stop`."""
    lines, trainer = [], load_trainer(recipe, *[folder] * bool(folder))
    (run,) = trainer._built.values()

    def report(line):
        lines.append(line)
        if stop and stop in line:
            raise KeyboardInterrupt

    if stop:
        with pytest.raises(KeyboardInterrupt):
            trainer.train(out, report)
    else:
        trainer.train(out, report)
    return lines, run


def weights(model):
    return torch.cat([x.flatten() for x in model.policy.state_dict().values()])


def plain_stable_baselines3(recipe):
    algorithm, seed = getattr(stable_baselines3, recipe["method"].upper()), episode_seed(0, 0, Purpose.TRAINING)
    env = make_vec_env(lambda: gymnasium.make(recipe["env"]), recipe.get("envs", 1), seed=seed)
    settings = settings_for(
        algorithm, copy.deepcopy(recipe["hyperparameters"]), recipe.get("decay_learning_rate", False)
    )
    policy = "MultiInputPolicy" if recipe["env"] == "Keyed-v0" else "MlpPolicy"
    env = VecNormalize(env) if recipe.get("normalize") else env
    return algorithm(policy, env, seed=seed, device="cpu", **settings).learn(recipe["steps"])


@pytest.mark.parametrize("method", BASELINES)
def test_a_baseline_that_stops_twice_ends_as_one_call_of_stable_baselines3_does(method, tmp_path):
    recipe, out = baseline(method), tmp_path / "broken"
    train(recipe, out, "64 of 96")
    second, _ = train(recipe, out, "96 of 96")
    third, run = train(recipe, out)
    assert second[0].startswith("resuming at step 3") and third[0].startswith("resuming at step 6") and len(third) == 2
    assert torch.equal(weights(run.model), weights(plain_stable_baselines3(recipe)))
    train(recipe, whole := tmp_path / "whole")
    assert (out / "card.yaml").read_text() == (whole / "card.yaml").read_text()
    assert torch.equal(*(weights(type(run.model).load(each / "model.zip")) for each in (out, whole)))


def test_the_best_checkpoint_is_kept_across_a_stop_even_if_its_files_are_lost(tmp_path):
    recipe = baseline(hyperparameters=BASELINES["ppo"]["hyperparameters"] | {"learning_rate": 0}, normalize=False)
    train(recipe, tmp_path, "64 of 96")
    (tmp_path / "model.zip").unlink()
    train(recipe, tmp_path)
    assert stable_baselines3.PPO.load(tmp_path / "model.zip").num_timesteps == 32  # the first of three equals


def test_a_baseline_that_was_good_enough_is_done(tmp_path):
    assert len(train(baseline(good_enough=1), tmp_path)[0]) == 1
    record = json.loads((tmp_path / "training.json").read_text())
    assert (record["status"], record["steps"]) == ("done", 32) and record["selection_return"] >= 1
    assert train(baseline(good_enough=1), tmp_path)[0] == ["This has been trained already."]
    with pytest.raises(InputError, match=r"good_enough: was 1\.0, is now 2"):
        train(baseline(good_enough=2), tmp_path)


def test_an_input_that_never_varied_is_saved_unscaled_and_a_small_one_is_not(tmp_path):
    _, run = train(baseline(env="Flagged-v0"), tmp_path)
    saved = VecNormalize.load(tmp_path / "vecnormalize.pkl", run.model.env.venv)
    flag, small = saved.normalize_obs(np.float32([1.01, 0.01]))
    assert flag == pytest.approx(0.01, abs=1e-4) and 1 < small < 3
    assert run.model.env.normalize_obs(np.float32([1.01, 0.01]))[0] > 5  # training's own are left as they were


def test_an_environment_that_does_not_repeat_resumes_and_says_so(tmp_path):
    recipe = baseline("td3", env="Unrepeatable-v0")
    train(recipe, tmp_path, "64 of 96")
    lines, run = train(recipe, tmp_path)
    assert sum("its weights will differ" in line for line in lines) == 1 and run.model.num_timesteps == 96


@pytest.mark.slow
def test_highway_env_repeats_its_episodes_so_its_recipe_resumes_exactly(tmp_path):
    pytest.importorskip("highway_env", reason="needs highway-env, from the tasks extra")
    recipe = baseline("dqn", env=read_document(shipped("training")["highway_dqn"]).data["env"])
    train(recipe, tmp_path, "96 of 96")
    assert torch.equal(weights(train(recipe, tmp_path)[1].model), weights(plain_stable_baselines3(recipe)))


@pytest.mark.slow
def test_a_baseline_survives_a_kill(robustrl, scenario_file, tmp_path):
    recipe = baseline(steps=3200, checkpoints=4)
    command = [ROBUSTRL, "train", scenario_file("recipe.yaml", **recipe), "--out", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert any(line.startswith("1,600 of") for line in process.stdout)
        os.killpg(process.pid, signal.SIGKILL)
    result = robustrl(*command[1:])
    assert result.returncode == 0 and "resuming at step" in result.stdout, result.stderr
    train(recipe, tmp_path / "whole")
    assert torch.equal(*(weights(stable_baselines3.PPO.load(tmp_path / x / "model.zip")) for x in ("out", "whole")))
    assert json.loads((tmp_path / "out" / "training.json").read_text())["cpu_seconds"] > 0


def test_dagger_that_stops_ends_as_one_that_did_not_and_knows_its_teacher_by_content(tmp_path):
    recipe = read_document(shipped("training")["franka_reach"]).data | {"teacher": "teacher", "hidden": [8]}
    recipe |= {"task_options": {"duration": 0.2}, "shifts": [], "rounds": 3, "episodes": 2, "updates": 5}
    shutil.copytree(shipped("policies")["franka_reach"], tmp_path / "first" / "teacher")
    train(recipe, whole := tmp_path / "whole", folder=tmp_path / "first")
    train(recipe, out := tmp_path / "broken", "round 3", tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    with pytest.raises(InputError, match="updates: was 5, is now 6"):
        train(recipe | {"updates": 6}, out, folder=moved)
    lines, _ = train(recipe, out, folder=moved)
    assert lines[0] == "resuming at step 2" and len(lines) == 2
    assert (out / "policy.onnx").read_bytes() == (whole / "policy.onnx").read_bytes()
    assert {path.name for path in out.glob("[!.]*")} == {"card.yaml", "policy.onnx", "training.json"}
    assert train(recipe, out, folder=moved)[0] == ["This has been trained already."]
    shutil.copy(whole / "policy.onnx", moved / "teacher")
    with pytest.raises(InputError, match=r"teacher\.sha256\.policy\.policy\.onnx: was"):
        train(recipe, out, folder=moved)
