"""What lies beside a Stable-Baselines3 zip is followed if it is the zip's own, and is never passed over."""

import collections
import inspect
import shutil

import gymnasium
import numpy as np
import pytest
import stable_baselines3 as sb3
import yaml
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from victims import actions, episodes, runner_of

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.policies.sb3 import rl_zoo
from robustrl_ros.policies.sb3.last_observations import LastObservations

PENDULUM = "gym:Pendulum-v1"


def trained(algorithm, env, steps=16, seed=0, callback=None):
    settings = {"n_steps": 8, "batch_size": 8, "n_epochs": 1} if algorithm == "PPO" else {"learning_starts": 10**6}
    settings |= {} if algorithm == "PPO" else {"buffer_size": 500}
    model = getattr(sb3, algorithm)("MlpPolicy", env, seed=seed, policy_kwargs={"net_arch": [8]}, **settings)
    return model.learn(steps, callback=callback)


def normalised(name="Pendulum-v1", **settings):
    return VecNormalize(make_vec_env(name), **settings)


def used(path, task=PENDULUM):
    return [file.name for file in runner_of(str(path), task=task).plan.source.files() if file.suffix == ".pkl"]


def assumed(runner):
    return " ".join(runner.plan.source.assumptions(runner.plan.interface))


@pytest.mark.parametrize("algorithm", ["PPO", "SAC"])
def test_statistics_are_used_only_by_their_own_run(tmp_path, algorithm):
    for seed, name in enumerate("ab"):
        trained(algorithm, env := normalised(), seed=seed).save(tmp_path / name)
        env.save(tmp_path / f"vec_normalize_{seed}.pkl")
    trained(algorithm, "Pendulum-v1").save(tmp_path / "raw")
    found = [used(tmp_path / f"{name}.zip") for name in ("a", "b", "raw")]
    assert found == [["vec_normalize_0.pkl"], ["vec_normalize_1.pkl"], []]
    (tmp_path / "vec_normalize_0.pkl").unlink()
    with pytest.raises(InputError, match=r"nothing shows that vec_normalize_1\.pkl is of the same run"):
        used(tmp_path / "a.zip")
    for name, cause in (("a", "belongs to another run"), ("raw", "was trained on raw ones")):
        shutil.copy(tmp_path / "vec_normalize_1.pkl", tmp_path / f"{name}_vecnormalize.pkl")
        with pytest.raises(InputError, match=cause):
            used(tmp_path / f"{name}.zip")


def test_statistics_of_rewards_alone_do_not_pass_for_another_runs(tmp_path):
    name = "MountainCarContinuous-v0"
    trained("PPO", env := normalised(name, norm_obs=False)).save(tmp_path / "model")
    env.save(tmp_path / "vecnormalize.pkl")
    assert used(tmp_path, f"gym:{name}") == ["vecnormalize.pkl"]
    trained("PPO", normalised(name)).save(tmp_path / "model")
    with pytest.raises(InputError, match="nothing shows"):
        used(tmp_path, f"gym:{name}")


def test_a_zip_from_another_training_loop_is_not_taken_for_raw(tmp_path):
    model = sb3.PPO("MlpPolicy", env := normalised())
    model.num_timesteps = 100
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="The zip does not show it"):
        used(tmp_path)
    env.save(tmp_path / "model_vecnormalize.pkl")
    assert used(tmp_path) == ["model_vecnormalize.pkl"]


def test_a_checkpoint_from_the_middle_of_a_run_finds_its_statistics(tmp_path):
    class Saves(BaseCallback):
        def _on_step(self):
            if self.num_timesteps == 204:
                self.model.save(tmp_path / "best_model")
                self.training_env.save(tmp_path / "then.pkl")
            return True

    model = trained("PPO", env := normalised("MountainCarContinuous-v0"), 256, callback=Saves())
    best, task = tmp_path / "best_model.zip", "gym:MountainCarContinuous-v0"
    env.save(tmp_path / "vecnormalize.pkl")
    with pytest.raises(InputError, match=r"nothing shows.*best_model_vecnormalize\.pkl"):
        used(best, task)
    shutil.copy(tmp_path / "vecnormalize.pkl", answer := tmp_path / "best_model_vecnormalize.pkl")
    assert "by its name" in assumed(runner_of(str(best), task=task))
    answer.unlink()
    model.save(tmp_path / "final")  # it shows whose the statistics are, and is of the same run
    assert used(best, task) == ["vecnormalize.pkl"]


@pytest.mark.parametrize(
    ("algorithm", "name", "steps"),
    [("SAC", "Pendulum-v1", 200), ("DQN", "CartPole-v1", 60), ("TD3", "MountainCarContinuous-v0", 40)],
)
def test_an_off_policy_zip_runs_alone_only_if_it_needs_no_statistics(tmp_path, algorithm, name, steps):
    trained(algorithm, name, steps).save(tmp_path / "raw")
    trained(algorithm, normalised(name, norm_obs=False), steps).save(tmp_path / "rewards")
    assert used(tmp_path / "raw.zip", f"gym:{name}") == used(tmp_path / "rewards.zip", f"gym:{name}") == []
    trained(algorithm, normalised(name), steps).save(tmp_path / "needy")
    for policy in (str(tmp_path / "needy.zip"), getattr(sb3, algorithm).load(tmp_path / "needy")):
        with pytest.raises(InputError, match="trained under VecNormalize"):
            _ = runner_of(policy, task=f"gym:{name}").policy


@pytest.mark.parametrize("name", ["Pendulum-v1", "CartPole-v1", "MountainCar-v0", "Acrobot-v1", "LunarLander-v3"])
def test_two_observations_tell_raw_from_normalised_at_nearly_every_step(name):
    env = gymnasium.make(name)
    env.action_space.seed(0)
    seen = [env.reset(seed=0)[0]]
    for _ in range(400):
        observation, _, *ended, _ = env.step(env.action_space.sample())
        seen.append(env.reset()[0] if any(ended) else observation)
    raw = np.array(seen)[:, None]
    scores = ((raw - raw.mean(axis=0)) / (raw.std(axis=0) + 1e-4)).clip(-10, 10)

    def passed(last, original):
        pairs = zip(last, original, strict=True)
        return np.mean([LastObservations({"": x}, {"": y}, False, 1).normalised() is False for x, y in pairs])

    assert passed(raw[1:], raw[:-1]) >= 0.99 and passed(scores, raw) <= 0.0025


def test_a_zip_that_cannot_tell_asks_and_a_card_beside_it_answers(tmp_path):
    trained("SAC", "Pendulum-v1").save(tmp_path / "sac")
    sb3.SAC.load(tmp_path / "sac", make_vec_env("Pendulum-v1")).save(tmp_path / "sac")  # it forgets its observation
    with pytest.raises(InputError, match=r"under VecNormalize\?.*sac\.yaml with `checkpoint: sac\.zip` and `statis"):
        used(tmp_path / "sac.zip")
    (tmp_path / "sac.yaml").write_text("checkpoint: sac.zip\nstatistics: none")
    assert used(tmp_path / "sac.zip") == []
    trained("SAC", normalised()).save(tmp_path / "sac")
    with pytest.raises(InputError, match=r"had normalised, but .*sac\.yaml says statistics: none"):
        used(tmp_path / "sac.zip")


@pytest.mark.parametrize("stack_first", [True, False])
def test_frames_are_stacked_and_normalised_in_the_order_of_training(tmp_path, stack_first):
    plain = make_vec_env("Pendulum-v1")
    env = VecNormalize(VecFrameStack(plain, 3)) if stack_first else VecFrameStack(VecNormalize(plain), 3)
    (model := trained("SAC" if stack_first else "PPO", env)).save(tmp_path / "model")
    model.get_vec_normalize_env().save(tmp_path / "vecnormalize.pkl")
    model.get_vec_normalize_env().training = False
    with pytest.raises(InputError, match="frame_stack: 3"):
        runner_of(str(tmp_path), task=PENDULUM)
    (tmp_path / "card.yaml").write_text("checkpoint: model.zip\nframe_stack: 3")
    for policy in (str(tmp_path), model):
        runner, state, seen = runner_of(policy, task=PENDULUM), {}, env.reset()
        assert runner.plan.source.deviations()["observation"].shape == (3,)
        for _ in range(5):
            expected = model.predict(seen, deterministic=True)[0]
            np.testing.assert_allclose(
                actions(runner, {"observation": plain.buf_obs[None]}, state), expected, atol=1e-5
            )
            seen = env.step(expected)[0]


def test_a_wrapper_that_changed_the_observations_is_noticed(tmp_path):
    trained("PPO", gymnasium.wrappers.NormalizeObservation(gymnasium.make("MountainCar-v0"))).save(tmp_path / "ppo")
    with pytest.raises(InputError, match="NormalizeObservation"):
        used(tmp_path / "ppo.zip", "gym:MountainCar-v0")


class Offset(gymnasium.Env):
    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(4, start=-2)

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), float(action), False, False, {}


def test_choices_that_start_elsewhere_are_those_of_predict(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Offset-v0", Offset, max_episode_steps=3)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    model = sb3.PPO("MlpPolicy", Offset())
    model.policy.action_net.bias.data[1] = 9
    assert (
        episodes(runner_of(model, task="gym:Offset-v0"))[0]["return"]
        == 3 * model.predict(np.zeros(1), deterministic=True)[0]
    )
    model.policy.action_net.bias.data[3] = 99
    with pytest.raises(RunError, match="numbers choices from 0"):
        episodes(runner_of(model, task="gym:Offset-v0"))


ARGS = {
    "algo": "sac", "env": "Pendulum-v1", "env_kwargs": {"g": 6.0}, "eval_env_kwargs": None, "eval_freq": 25000,
    "gym_packages": [], "hyperparams": {"gamma": 0.9}, "log_folder": "logs", "seed": 7, "trained_agent": "",
}  # fmt: skip
CONFIG = {
    "n_timesteps": 16, "policy": "MlpPolicy", "gamma": 0.9, "train_freq": (1, "step"), "frame_stack": 1,
    "policy_kwargs": {"activation_fn": dict}, "normalize": "dict(norm_obs=True, norm_reward=False)",
}  # fmt: skip


@pytest.fixture(scope="module")
def zoo_run(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("zoo") / "Pendulum-v1").mkdir()
    trained("SAC", env := normalised()).save(folder.parent / "Pendulum-v1.zip")
    env.save(folder / "vecnormalize.pkl")
    return folder.parent


@pytest.fixture
def zoo(zoo_run, tmp_path):
    run = shutil.copytree(zoo_run, tmp_path / "run")

    def runner(args=(), config=(), task=PENDULUM, **keys):
        for name, settings in (("args.yml", ARGS | dict(args)), ("config.yml", CONFIG | dict(config))):
            (run / "Pendulum-v1" / name).write_text(yaml.dump(collections.OrderedDict(settings)))
        return runner_of(str(run), task=task, **keys)

    return runner


def test_env_kwargs_reach_the_environment_unless_the_scenario_says_otherwise(zoo, zoo_run):
    def returns(runner):
        return episodes(runner, 1)[0]["return"]

    def stated(g):
        return zoo({"env_kwargs": None}, task_options={"kwargs": {"g": g}, "max_steps": 20})

    expected = returns(stated(6))
    assert expected != returns(stated(10)) == returns(zoo(task_options={"kwargs": {"g": 10}, "max_steps": 20}))
    assert returns(zoo({"env_kwargs": None}, {"env_kwargs": {"g": 6}}, steps=20)) == expected
    runner = zoo({"env_kwargs": {"g": 6, "max_episode_steps": 20, "render_mode": "human"}})
    assert returns(runner) == expected and not assumed(runner)
    options = runner.plan.source.task_options(PENDULUM, runner.plan.task.model_dump())
    assert runner.plan.source.task_options(PENDULUM, options) == options and options["kwargs"] == {"g": 6}
    assert {file.name for file in runner.plan.source.files()} == {
        "Pendulum-v1.zip",
        "vecnormalize.pkl",
        "args.yml",
        "config.yml",
    }


@pytest.mark.parametrize(
    ("args", "config", "cause"),
    [
        ({"algo": "ppo"}, {}, "algo: ppo.*trained by sac"),
        ({"env": "MyPendulum-v1"}, {}, "trained on MyPendulum-v1, but the task is gym:Pendulum-v1"),
        ({"env_kwargs": {"g": np.float64(3)}}, {}, "not plain data"),
        ({"hyperparams": {"frame_stack": 2}}, {}, "frame_stack as 2.*as 1"),
        ({"action_repeat": 2}, {}, "action_repeat: 2, which is not a known setting"),
        ({}, {"clip_actions": False}, "clip_actions: False, which is not a known setting"),
        ({}, {"env_kwargs": {"g": 5}}, r"'g': 5.*'g': 6"),
        ({}, {"frame_stack": 2}, r"\(3,\).*\(6,\)"),
        ({}, {"frame_stack": "two"}, "frame_stack should be"),
        ({}, {"env_wrapper": [{"rl_zoo3.wrappers.FrameSkip": {"skip": 2}}]}, "rl_zoo3.wrappers.FrameSkip"),
        ({}, {"vec_env_wrapper": "mine.Delay"}, "vec_env_wrapper mine.Delay"),
        ({}, {"normalize": False}, "had normalised, but .*config.yml does not"),
        ({}, {"normalize": "{'norm_obs': False}"}, "had normalised, but .*config.yml does not"),
        ({}, {"normalize": {"clip_obs": 5}}, "clip_obs as 5, but .* has 10"),
        ({}, {"normalize": {"whiten": True}}, "whiten"),
        ({}, {"normalize": "mine.settings()"}, "is code and is not run"),
    ],
)
def test_a_zoo_setting_that_cannot_be_followed_stops_the_run(zoo, args, config, cause):
    with pytest.raises(InputError, match=cause):
        zoo(args, config)


def test_a_wrapped_policy_runs_on_an_environment_that_its_card_names(zoo, tmp_path, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Wrapped-v0", lambda: gymnasium.make("Pendulum-v1"), max_episode_steps=3)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    (tmp_path / "run/card.yaml").write_text("checkpoint: Pendulum-v1.zip\nenv: Wrapped-v0")
    assert "mine.Wrapper" in assumed(zoo(config={"env_wrapper": "mine.Wrapper"}, task="gym:Wrapped-v0"))
    with pytest.raises(InputError, match=r"mine\.Wrapper"):
        zoo(config={"env_wrapper": "mine.Wrapper"})


def test_a_zoo_run_without_its_config_is_refused(zoo, tmp_path):
    zoo()
    (tmp_path / "run/Pendulum-v1/config.yml").write_text("")
    with pytest.raises(InputError, match=r"config\.yml: the file is empty"):
        used(tmp_path / "run")
    (tmp_path / "run/Pendulum-v1/config.yml").unlink()
    with pytest.raises(InputError, match=r"config\.yml was left behind"):
        used(tmp_path / "run")


@pytest.mark.parametrize("algorithm", [sb3.A2C, sb3.DDPG, sb3.DQN, sb3.PPO, sb3.SAC, sb3.TD3])
def test_every_hyperparameter_is_known(algorithm):
    assert inspect.signature(algorithm).parameters.keys() - rl_zoo.HARMLESS[rl_zoo.CONFIG] == {
        "env",
        "_init_setup_model",
    }
