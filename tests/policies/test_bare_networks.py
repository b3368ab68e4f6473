"""ONNX and TorchScript actors with no card, and policies in Python."""

import warnings

import numpy as np
import onnx
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from victims import actions, attack, clean_states, episodes, runner_of

from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.policies.networks.loading import load_network
from robustrl_ros.studies.task_choice import task_for

PENDULUM, FORMS = "gym:Pendulum-v1", ["actor.onnx", "actor.pt"]
SEEN = {"observation": np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)}


class Actor(torch.nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, torch.nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*inputs)


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


def saved(module, path, *shapes, **names):
    inputs = tuple(map(torch.zeros, shapes or [(1, 3)]))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if path.suffix == ".onnx":
            torch.onnx.export(module, inputs, path, dynamo=False, **names)
        else:
            torch.jit.save(torch.jit.trace(module, inputs, check_trace=False), path)
    return str(path)


@pytest.mark.parametrize("file", FORMS)
@pytest.mark.parametrize(
    ("end", "factor"),
    [
        (lambda y: y.tanh().reshape(-1, 1), 2), (lambda y: (9 * y).clamp(-1, 1), 2),
        (lambda y: 2 * y.tanh(), 1), (lambda y: y, 1),
    ],
)  # fmt: skip
def test_a_squashed_output_is_taken_to_the_bounds(tmp_path, file, end, factor):
    body = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
    module = Actor(lambda x: end(body(x)), body)
    runner, own = (
        runner_of(saved(module, tmp_path / file), task=PENDULUM),
        module(torch.tensor(SEEN["observation"])).detach(),
    )
    np.testing.assert_allclose(actions(runner, SEEN), factor * own, atol=1e-5)
    forward = runner.policy.forward({"observation": torch.tensor(SEEN["observation"])}, {})["action"]
    np.testing.assert_allclose(forward, factor * own, atol=1e-5)
    assert ("rescaled" in " ".join(runner.plan.source.assumptions(runner.plan.interface))) == (factor == 2)
    (tmp_path / "actor.yaml").write_text(f"checkpoint: {file}\nrescale_actions: false")
    np.testing.assert_allclose(actions(runner_of(str(tmp_path / file), task=PENDULUM), SEEN), own, atol=1e-5)


@pytest.mark.parametrize("file", FORMS)
def test_a_network_may_give_its_choice(tmp_path, file):
    layer, task = torch.nn.Linear(6, 3, bias=False), "gym:Acrobot-v1"
    layer.weight.data[:, :4] = 0
    runner = runner_of(saved(Actor(lambda x: layer(x).argmax(1), layer), tmp_path / file, (1, 6)), task=task, steps=40)
    assert episodes(runner) == episodes(runner_of(layer, task=task, steps=40))
    assert len(np.unique(actions(runner, clean_states(runner)))) > 1
    with pytest.raises(InputError, match="the choice itself as a whole number"):
        episodes(runner_of(saved(torch.nn.Linear(6, 1), tmp_path / file, (1, 6)), task=task))


def test_the_action_is_the_output_of_that_name(tmp_path):
    layer = torch.nn.Linear(3, 1)
    path = saved(Actor(lambda x: (-layer(x), layer(x)), layer), tmp_path / "a.onnx", output_names=["value", "action"])
    expected = layer(torch.tensor(SEEN["observation"])).detach().clamp(-2, 2)
    np.testing.assert_allclose(actions(runner_of(path, task=PENDULUM), SEEN), expected, atol=1e-5)


@pytest.mark.parametrize("file", FORMS)
@pytest.mark.parametrize("noise", [torch.randn_like, lambda y: (torch.rand_like(y) < 0.02).float()])
def test_a_network_that_samples_is_refused(tmp_path, file, noise):
    layer = torch.nn.Linear(3, 1)
    with pytest.raises(InputError, match="draws random numbers"):
        episodes(runner_of(saved(Actor(lambda x: layer(x) + noise(layer(x)), layer), tmp_path / file), task=PENDULUM))
    unused = saved(Actor(lambda x: (layer(x), noise(layer(x))), layer), tmp_path / file)
    assert episodes(runner := runner_of(unused, task=PENDULUM, steps=3)) == episodes(runner)


def rolled_out(path, shapes):
    network, state = load_network(path.name, path.parent, 3, shapes), {}
    return np.array([network(x[None], state)[0] for x in SEEN["observation"]]), " ".join(network.assumptions)


@pytest.mark.parametrize(
    ("file", "inputs", "outputs"),
    [("a.onnx", ["h0", "c0"], ["cn", "hn"]), ("a.onnx", ["s", "t"], ["u", "v"]), ("a.pt", [], [])],
)
def test_an_lstms_memory_is_paired_whatever_its_order(tmp_path, file, inputs, outputs):
    cell, shapes = torch.nn.LSTMCell(3, 4), [[1, 4], [1, 4]]
    module = Actor(lambda x, h, c: ((new := cell(x, (h, c)))[0][:, :1], new[1], new[0]), cell)
    saved(module, tmp_path / file, (1, 3), *shapes, input_names=["x", *inputs], output_names=["y", *outputs])
    memory = None
    expected = [(memory := cell(torch.tensor(x[None]), memory))[0][0, :1].detach() for x in SEEN["observation"]]
    given, assumed = rolled_out(tmp_path / file, shapes)
    np.testing.assert_allclose(given, expected, atol=1e-5)
    assert not assumed
    saved(
        module, tmp_path / "b.onnx", (1, 3), *shapes, input_names=["x", "h", "c"], output_names=["y", "h_out", "c_out"]
    )
    with pytest.raises(InputError, match=r"by its name, but with [hc]_out by what"):
        rolled_out(tmp_path / "b.onnx", [])


def test_other_memory_is_paired_by_name_or_else_by_order(tmp_path):
    module = Actor(lambda x, total, count: (total / (count + 1), count + 1, total + x[:, :1]))
    shapes, names = [(1, 3), (1, 1), (1, 1)], {"input_names": ["x", "prevTotal", "count_in"]}
    saved(module, tmp_path / "a.onnx", *shapes, **names, output_names=["y", "next_count", "total"])
    given, assumed = rolled_out(tmp_path / "a.onnx", [])
    np.testing.assert_allclose(given[1:, 0], SEEN["observation"][:-1, 0].cumsum() / np.arange(2, 7), atol=1e-5)
    saved(module, tmp_path / "a.onnx", *shapes, **names, output_names=["y", "p", "q"])
    assert not assumed and "p is taken to feed prevTotal" in rolled_out(tmp_path / "a.onnx", [])[1]


def test_statistics_beside_an_export_are_asked_about(tmp_path):
    env = VecNormalize(make_vec_env("Pendulum-v1"))
    model = sb3.SAC("MlpPolicy", env, buffer_size=50, policy_kwargs={"net_arch": [8]}).learn(20)
    env.save(tmp_path / "vecnormalize.pkl")
    path = saved(Actor(lambda x: model.actor(x, deterministic=True), model.actor), tmp_path / "actor.onnx")
    with pytest.raises(InputError, match=r"vecnormalize\.pkl lies beside actor\.onnx.*`statistics: FILE`"):
        runner_of(path, task=PENDULUM)
    (tmp_path / "actor.yaml").write_text("checkpoint: actor.onnx\nstatistics: vecnormalize.pkl")
    expected = model.predict(env.normalize_obs(SEEN["observation"]), deterministic=True)[0]
    for policy in (path, str(tmp_path / "actor.yaml")):
        np.testing.assert_allclose(actions(runner := runner_of(policy, task=PENDULUM), SEEN), expected, atol=1e-5)
        assert [file.name for file in runner.plan.source.files()] == ["actor.yaml", "actor.onnx", "vecnormalize.pkl"]
    assert episodes(runner_of(path, attack(0.1, attack="pgd"), task=PENDULUM, steps=3))[0]["steps"] == 3


def test_files_has_external_weights_and_a_callables_source(tmp_path, monkeypatch):
    path = saved(torch.nn.Linear(3, 1), tmp_path / "actor.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    assert [file.name for file in describe_policy(path).files()] == ["actor.onnx", "weights.bin"]
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(InputError, match=r"weights\.bin"):
        describe_policy(path)
    (tmp_path / "my_lab").mkdir()
    (tmp_path / "my_lab/__init__.py").write_text("raise RuntimeError('listing its files must not import it')")
    (source := tmp_path / "my_lab/actors.py").touch()
    card = "robot: g1\nmodel: my_lab.actors:act\nrate: 50\ndefault_pose: 0\nkp: 40\nkd: 1\nobservation: [command]\n"
    (tmp_path / "card.yaml").write_text(card + "action: {scale: 1}")
    monkeypatch.syspath_prepend(tmp_path)
    assert describe_policy("my_lab.actors:act").files() == [source]
    assert source in describe_policy(str(tmp_path / "card.yaml")).files()


def test_a_function_drives_the_franka_by_its_joint_targets_alone():
    def act(signals):
        return signals["joint_position"] + [0.02, 0, 0, 0, 0, 0, 0]

    def closing(signals):
        return {"joint_target": act(signals), "gripper": [1]}

    for policy, opens in ((act, True), (lambda signals: {"joint_target": act(signals)}, True), (closing, False)):
        seen = clean_states(runner_of(policy, task="franka/reach", steps=15), 1)
        assert seen["joint_position"][-1, 0] > seen["joint_position"][0, 0] + 0.03
        assert (seen["gripper_width"][-1, 0] > 0.075) == opens
    assert episodes(runner_of(act, attack(0.01, attack="blackbox"), task="franka/reach", steps=2))


@pytest.mark.parametrize("task", ["reach", "drawer"])
def test_eval_finds_the_task_whose_signals_a_policy_reads(task):
    assert task_for(describe_policy(f"franka_{task}"), None) == f"franka/{task}"
