import base64
import collections
import io
import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
import yaml
from conftest import SUPPORT
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from sb3_models import GOAL, TORQUES, VECTOR, model_of, registered
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from victims import TASKS, actions, clean_states, episodes, runner_of

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import resource
from robustrl_ros.policies.sb3 import pickles
from robustrl_ros.training.methods import load_trainer


def as_gymnasium(signals):
    return signals.get("observation", {name.partition("/")[2]: x for name, x in signals.items()})


def rewritten(source, target, files=None, **entries):
    """A zip with some of the pickles in its `data`, or some of its files, replaced."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        data = json.loads(old.read("data"))
        data |= {key: {":serialized:": base64.b64encode(content).decode()} for key, content in entries.items()}
        for name, content in ({n: old.read(n) for n in old.namelist()} | {"data": json.dumps(data)}).items():
            new.writestr(name, (files or {}).get(name, content))
    return str(target)


def bundled(name, file="model.zip"):
    return resource("config", "policies", name, file)


@pytest.mark.parametrize(
    ("algorithm", "observation", "action", "normalised", "settings"),
    [
        ("DQN", VECTOR, spaces.Discrete(4), True, {}),
        ("DQN", spaces.Discrete(5), spaces.Discrete(3), False, {}),
        ("PPO", VECTOR, TORQUES, True, {"policy_kwargs": {"activation_fn": torch.nn.ELU}}),
        ("PPO", GOAL, spaces.MultiDiscrete([2, 3]), ["a", "b"], {}),
        ("PPO", VECTOR, TORQUES, False, {"use_sde": True, "policy_kwargs": {"squash_output": True}}),
        ("PPO", spaces.Box(0, 255, (36, 40, 3), np.uint8), TORQUES, False, {}),
        ("A2C", VECTOR, spaces.MultiBinary(3), True, {}),
        ("SAC", GOAL, TORQUES, ["b"], {}),
        ("SAC", VECTOR, TORQUES, False, {"use_sde": True}),
        ("TD3", VECTOR, TORQUES, True, {}),
    ],
)
def test_actions_are_those_of_predict(tmp_path, algorithm, observation, action, normalised, settings):
    name = registered(observation, action)
    env = make_vec_env(lambda: gymnasium.make(name), seed=0)
    if normalised:
        env = VecNormalize(env, clip_obs=1.2, norm_obs_keys=None if normalised is True else normalised)
    model = model_of(algorithm, env, **settings)
    model.save(tmp_path / "agent")
    if normalised:
        env.save(tmp_path / "vec_normalize.pkl")
    elif algorithm == "SAC":  # two observations that are pure noise cannot show it
        (tmp_path / "agent.yaml").write_text("checkpoint: agent.zip\nstatistics: none")
    for policy in (str(tmp_path / "agent"), str(tmp_path), model):
        runner = runner_of(policy, task=f"gym:{name}")
        signals = clean_states(runner)
        seen = env.normalize_obs(as_gymnasium(signals)) if normalised else as_gymnasium(signals)
        expected = model.predict(seen, deterministic=True)[0]
        assert len(np.unique(expected)) > 1
        np.testing.assert_allclose(actions(runner, signals).reshape(expected.shape), expected, atol=1e-5)


@pytest.mark.parametrize(("name", "least"), [("lunar_dqn", 200), ("lunar_ppo", 200), ("lunar_sac", 200)])
def test_bundled_landers_land_and_load_in_sb3(name, least):
    runner = runner_of(name)
    assert np.mean([row["return"] for row in episodes(runner, 20)]) > least
    signals = clean_states(runner_of(name, steps=30))
    pytest.importorskip("numpy", "2", reason="Stable-Baselines3 itself needs NumPy 2 to open the bundled models")
    expected = getattr(sb3, name[6:].upper()).load(bundled(name)).predict(signals["observation"], deterministic=True)[0]
    np.testing.assert_allclose(actions(runner, signals).reshape(expected.shape), expected, atol=1e-5)


@pytest.mark.slow
def test_bundled_hopper_hops_on_statistics_that_never_update():
    runner = runner_of("hopper_ppo")
    first = episodes(runner)
    assert min(row["return"] for row in first) > 2500
    assert episodes(runner) == first


def test_on_a_robot_it_reads_and_drives_the_flat_vectors(tmp_path):
    interface = runner_of(lambda _: None, task="g1/walk").plan.interface
    width = sum(signal.size for signal in interface.observations.values())
    name = registered(spaces.Box(-9, 9, (width,)), spaces.Box(-1, 1, (29,)))
    model = model_of("PPO", gymnasium.make(name))
    model.save(tmp_path / "g1")
    runner = runner_of(str(tmp_path / "g1.zip"), task="g1/walk", steps=3)
    signals = clean_states(runner, 2)
    flat = model.predict(interface.flat_observation(signals), deterministic=True)[0]
    np.testing.assert_allclose(actions(runner, signals), interface.from_flat_action(flat)["joint_target"], atol=1e-5)


@pytest.fixture
def zoo(tmp_path):
    name = registered(VECTOR, TORQUES)
    normaliser = VecNormalize(make_vec_env(lambda: gymnasium.make(name), seed=0))
    env = VecFrameStack(normaliser, 3)
    model = model_of("PPO", env)
    (tmp_path / name).mkdir()
    for file in (name, "best_model"):
        model.save(tmp_path / f"{file}.zip")
    normaliser.save(tmp_path / name / "vecnormalize.pkl")
    normaliser.training = False
    (tmp_path / name / "args.yml").write_text(yaml.dump(collections.OrderedDict(algo="ppo")))
    (tmp_path / name / "config.yml").write_text(yaml.dump(collections.OrderedDict(frame_stack=3, normalize=True)))
    return name, env, model


def test_a_zoo_folder_is_normalised_and_stacked_as_it_trained(tmp_path, zoo):
    name, env, model = zoo
    runner, state, seen = runner_of(str(tmp_path), task=f"gym:{name}"), {}, env.reset()
    for _ in range(5):
        expected = model.predict(seen, deterministic=True)[0]
        np.testing.assert_allclose(actions(runner, {"observation": env.get_original_obs()}, state), expected, atol=1e-5)
        seen = env.step(expected)[0]
    (tmp_path / name / "vecnormalize.pkl").unlink()
    with pytest.raises(InputError, match="left behind"):
        runner_of(str(tmp_path), task=f"gym:{name}")
    (tmp_path / name / "config.yml").write_text(yaml.dump(collections.OrderedDict(env_wrapper="my.TimeFeature")))
    with pytest.raises(InputError, match=r"env_wrapper my\.TimeFeature"):
        runner_of(str(tmp_path), task=f"gym:{name}")


def test_statistics_that_were_left_behind_are_missed(tmp_path):
    shutil.copy(bundled("hopper_ppo"), tmp_path)
    with pytest.raises(InputError, match="trained under VecNormalize, but its statistics were left behind"):
        runner_of(str(tmp_path / "model.zip"), task="gym:Hopper-v5")
    model_of("SAC", VecNormalize(make_vec_env("Hopper-v5"))).save(tmp_path / "sac")
    with pytest.raises(InputError, match="left behind"):
        runner_of(str(tmp_path / "sac.zip"), task="gym:Hopper-v5")
    (tmp_path / "card.yaml").write_text(
        f"checkpoint: model.zip\nstatistics: {bundled('hopper_ppo', 'vecnormalize.pkl')}"
    )
    assert episodes(runner_of(str(tmp_path), task="gym:Hopper-v5", steps=9)) == episodes(
        runner_of("hopper_ppo", steps=9)
    )


def test_statistics_of_another_shape_are_refused(tmp_path):
    model_of("SAC", VecNormalize(make_vec_env("Pendulum-v1")))._vec_normalize_env.save(tmp_path / "other.pkl")
    sb3.PPO("MlpPolicy", "Hopper-v5").save(tmp_path / "model")
    (tmp_path / "card.yaml").write_text("checkpoint: model.zip\nstatistics: other.pkl")
    with pytest.raises(InputError, match=r"\(3,\).*\(11,\).*another run"):
        runner_of(str(tmp_path), task="gym:Hopper-v5")


def test_schedules_of_another_python_and_spaces_of_gym_and_numpy_1_load(tmp_path):
    space = gymnasium.make("LunarLander-v3").observation_space
    old = pickle.dumps(space, 2).replace(b"cgymnasium.", b"cgym.").replace(b"numpy._core", b"numpy.core")
    assert b"cgym.spaces" in old
    discrete = b"cgym.spaces.discrete\nDiscrete\n)\x81(dVn\nI4\nsb."
    crashes = b"ctypes\nCodeType\n(I0\nI0\ntR."
    path = rewritten(
        bundled("lunar_dqn"), tmp_path / "old.zip",
        observation_space=old, action_space=discrete, lr_schedule=crashes, clip_range=crashes,
    )  # fmt: skip
    assert episodes(runner_of(path, task=TASKS["lunar_dqn"], steps=20)) == episodes(runner_of("lunar_dqn", steps=20))


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    "place", ["policy_class", "observation_space", "policy_kwargs", "_last_obs", "lr_schedule", "weights", "statistics"]
)
def test_a_hostile_pickle_runs_nothing(tmp_path, place):
    mark = tmp_path / "ran"
    hostile = pickle.dumps({"activation_fn": Touch(mark)} if place == "policy_kwargs" else Touch(mark))
    pickle.loads(hostile)
    mark.unlink()  # so an ordinary load does run it
    weights = io.BytesIO()
    torch.save({"w": Touch(mark)}, weights)
    changes = {"weights": {"files": {"policy.pth": weights.getvalue()}}, "statistics": {}}.get(place, {place: hostile})
    path = rewritten(bundled("lunar_dqn"), tmp_path / "model.zip", **changes)
    if place == "statistics":
        (tmp_path / "vecnormalize.pkl").write_bytes(hostile)
    if place == "lr_schedule":
        assert episodes(runner_of(path, task=TASKS["lunar_dqn"], steps=3))[0]["steps"] == 3
    else:
        with pytest.raises(InputError, match=r"nothing in (it was|a zip is) run"):
            episodes(runner_of(path, task=TASKS["lunar_dqn"], steps=3))
    assert not mark.exists()


@given(st.integers(0, 2000), st.binary(min_size=1, max_size=6))
def test_a_damaged_pickle_is_read_or_refused(start, damage):
    content = bundled("hopper_ppo", "vecnormalize.pkl").read_bytes()
    try:
        result = pickles.read_pickle(content[:start] + damage + content[start + len(damage) :])
    except InputError:
        return
    assert not isinstance(result, VecNormalize | np.ndarray)


def test_a_pickle_cannot_ask_for_gigabytes():
    with pytest.raises(InputError, match="limit"):
        pickles.read_pickle(b"Nr\xff\xff\xff\x7f.")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"csb3_contrib.common.recurrent.policies\nRecurrentActorCriticPolicy\n.", "state must be fed back"),
        (b"cmy_project\nMyPolicy\n.", r"my_project\.MyPolicy.*load the model in Python"),
    ],
)
def test_other_policy_classes_are_named(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        runner_of(rewritten(bundled("lunar_dqn"), tmp_path / "m.zip", policy_class=content), task=TASKS["lunar_dqn"])


def test_a_zip_that_was_cut_short(tmp_path):
    (tmp_path / "m.zip").write_bytes(bundled("lunar_dqn").read_bytes()[:5000])
    with pytest.raises(InputError, match="not a whole zip"):
        runner_of(str(tmp_path / "m.zip"), task=TASKS["lunar_dqn"])


def test_a_policy_that_does_not_fit_exits_2_with_both_shapes(robustrl, scenario_file):
    result = robustrl("run", scenario_file(task="gym:Hopper-v5", policy="lunar_sac"), "--engine", "inprocess")
    assert result.returncode == 2
    assert all(shape in result.stderr for shape in ("(8,)", "(2,)", "(11,)", "(3,)"))
    with pytest.raises(InputError, match=r"4 choices.*\(2,\)"):
        runner_of("lunar_dqn", task=TASKS["lunar_sac"])
    with pytest.raises(InputError, match=r"\(5,\).*\(8,\)"):
        episodes(runner_of(torch.nn.Linear(5, 2), task=TASKS["lunar_sac"]))


def test_planning_an_attack_on_a_checkpoint_leaves_torch_unloaded():
    code = (
        "import sys; from victims import *; runner_of('hopper_ppo', attack(0.1, units='normalised', attack='critic'));"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=SUPPORT).returncode == 0


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_export_without_its_action_clip_is_clipped(tmp_path):
    network = torch.nn.Linear(8, 2)
    network.bias.data = torch.tensor([50.0, -50.0])
    torch.jit.save(torch.jit.script(network), tmp_path / "actor.pt")
    runner = runner_of(str(tmp_path / "actor.pt"), task=TASKS["lunar_sac"], steps=2)
    assert (actions(runner, clean_states(runner)) == [1, -1]).all()


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(8, 2, 2)

    def forward(self, x, memory=None):
        output, memory = self.lstm(x[None], memory)
        return output[0], memory


class Remembers(Recurrent):
    memory = None

    def forward(self, x):
        output, self.memory = super().forward(x, self.memory)
        return output


def test_a_recurrent_module_gets_its_state_back_or_is_refused():
    module, state = Recurrent(), {}
    runner = runner_of(module, task=TASKS["lunar_sac"])
    frames = np.random.default_rng(0).standard_normal((6, 3, 8)).astype(np.float32)
    given = [actions(runner, {"observation": x}, state) for x in frames]
    np.testing.assert_allclose(given, module.lstm(torch.tensor(frames))[0].detach(), atol=1e-6)
    with pytest.raises(InputError, match="keeps a recurrent state on itself"):
        episodes(runner_of(Remembers(), task=TASKS["lunar_sac"]))


RECIPE = {"method": "ppo", "env": "cartpole-v1", "steps": 64, "checkpoints": 2, "selection_episodes": 2, "seed": 3}


def test_training_writes_a_bundle_that_runs(tmp_path):
    lines, settings = [], {"n_steps": 16, "batch_size": 16, "policy_kwargs": {"activation_fn": "relu"}}
    load_trainer(RECIPE | {"normalize": True, "hyperparameters": settings}).train(tmp_path, lines.append)
    runner = runner_of(str(tmp_path), task="gym:CartPole-v1")
    assert len(lines) == 2 and runner.plan.source.training_seed == 3 and episodes(runner)[0]["return"] > 5
    assert sb3.PPO.load(tmp_path / "model.zip").policy.activation_fn is torch.nn.ReLU


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hyperparameters": {"gama": 0.9}}, "hyperparameters.gama: unknown .* choose from gamma"),
        ({"hyperparameters": {"gamma": 9}}, "from 0 to 1"),
        ({"hyperparameters": {"n_steps": "many"}}, "whole number"),
        ({"method": "sac"}, "SAC cannot train on CartPole-v1"),
        ({"env": "CartPol"}, "env: unknown environment"),
    ],
)
def test_a_bad_recipe_is_refused_before_training(change, message):
    with pytest.raises(InputError, match=message):
        load_trainer(RECIPE | change)
