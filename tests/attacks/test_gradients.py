"""Gradients against central differences of the policy as it really runs: in NumPy, and in ONNX Runtime."""

import gymnasium
import numpy as np
import onnx
import pytest
import torch
import yaml
from sb3_models import GOAL, TORQUES, VECTOR, model_of, registered
from torch import nn
from victims import TASKS, attack, attacked, clean_states, episodes, runner_of, scripted  # noqa: F401 - a fixture

from robustrl_ros.attacks.closed_form import ClosedFormGradient
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.policies.base import Policy

pytestmark = pytest.mark.filterwarnings("ignore")  # torch's exporters are talkative
TERMS = [
    {"term": "projected_gravity", "history": 2},
    {"term": "base_angular_velocity", "scale": 0.25, "clip": 5},
    "joint_position", "joint_velocity", "command", "last_action",
]  # fmt: skip
WIDTH = 2 * 3 + 3 + 2 + 2 + 3 + 2


def compare(policy, loss=None, step=2e-3, **keys):
    """At the fourth step of an attacked episode, when every history and memory holds something."""
    errors = []

    def probe(victim, ball, context):
        random = np.random.default_rng(context.step)
        at = ball.along(random.standard_normal(ball.low.shape)) / 2
        if context.step == 3:
            aim = random.standard_normal(victim.clean_actions.shape) if loss is None else loss
            value = (lambda d: (victim.actions(d) * aim).sum(axis=1)) if loss is None else lambda d: victim.loss(d, aim)
            given, gradient = victim.gradient(at, aim)
            np.testing.assert_allclose(given, value(at), atol=1e-4)
            differences = np.stack([value(at + h) - value(at - h) for h in step * np.eye(ball.width)], 1) / (2 * step)
            assert differences.any()
            errors.append(np.linalg.norm(gradient - differences) / np.linalg.norm(differences))
        return at

    episodes(runner_of(policy, attack(0.2, attack="scripted", function=probe), steps=4, **keys), 3)
    assert len(errors) == 1 and errors[0] < 0.03


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        (name, loss)
        for name in ("lunar_dqn", "lunar_ppo")
        for loss in ("margin", "cross_entropy", "kl", "critic", "paper")
    ]
    + [(name, loss) for name in ("lunar_sac", "hopper_ppo") for loss in (None, "distance", "kl", "critic")]
    + [("lunar_sac", "paper")],
)
def test_bundled_policies(name, loss):
    compare(name, loss, step=3e-4)


@pytest.mark.parametrize("name", ["lunar_dqn", "lunar_sac", "hopper_ppo"])
def test_autograd_agrees_with_the_closed_form(name, monkeypatch):
    runner = runner_of(name, attack(0.05, attack="fgsm", norm="l2"), steps=20)
    signals = clean_states(runner)
    closed = attacked(runner, signals)[0]["observation"]
    monkeypatch.setattr(ClosedFormGradient, "suits", lambda *_: False)
    np.testing.assert_allclose(attacked(runner, signals)[0]["observation"], closed, atol=1e-4)
    assert np.abs(closed - signals["observation"]).max() > 0.01


@pytest.mark.parametrize(("algorithm", "observation"), [("A2C", GOAL), ("TD3", VECTOR)])
@pytest.mark.parametrize("loss", [None, "critic"])
def test_other_algorithms(algorithm, observation, loss):
    name = registered(observation, TORQUES)
    model = model_of(algorithm, gymnasium.make(name), policy_kwargs={"activation_fn": nn.Tanh})
    compare(model, loss, task=f"gym:{name}")


class Mlp(nn.Sequential):
    def __init__(self, inputs):
        layers = [nn.Linear(inputs, 16), nn.LayerNorm(16), nn.ELU(), nn.Linear(16, 16), nn.SiLU(), nn.Linear(16, 2)]
        super().__init__(*layers, nn.Tanh())


class Lstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.core, self.head = nn.LSTM(WIDTH, 8, 2), nn.Linear(8, 2)

    def forward(self, x, h, c):
        y, (h, c) = self.core(x.unsqueeze(0), (h, c))
        return self.head(y.squeeze(0)), h, c


class Gru(nn.Module):
    def __init__(self):
        super().__init__()
        self.core, self.head = nn.GRU(WIDTH, 8), nn.Linear(8, 2)

    def forward(self, x, h):
        y, h = self.core(x.view(1, 1, -1), h)  # builds a batch of one into the graph
        return self.head(y[0]), h


class Buffered(Lstm):
    """Keeps its memory in buffers, as legged_gym's exporter does."""

    def __init__(self):
        super().__init__()
        self.register_buffer("h", torch.zeros(2, 1, 8))
        self.register_buffer("c", torch.zeros(2, 1, 8))

    def forward(self, x):
        y, (h, c) = self.core(x.unsqueeze(0), (self.h, self.c))
        self.h[:], self.c[:] = h, c
        return self.head(y.squeeze(0))


def card(folder, kind, suffix):
    torch.manual_seed(0)
    network = Mlp(WIDTH) if kind is Mlp else kind()
    state = {Lstm: [[2, 1, 8]] * 2, Gru: [[1, 1, 8]]}.get(kind, [])
    if suffix == "onnx":
        torch.onnx.export(network, (torch.zeros(1, WIDTH), *map(torch.zeros, state)), folder / "net.onnx", dynamo=False)
    else:
        torch.jit.save(torch.jit.script(network), folder / "net.pt")
    keys = {
        "robot": "g1", "model": f"net.{suffix}", "rate": 50, "joints": ["left_elbow_joint", "waist_yaw_joint"],
        "default_pose": 0.1, "kp": 40, "kd": 2, "observation": TERMS, "state": state, "action": {"scale": 0.5},
    }  # fmt: skip
    (folder / "card.yaml").write_text(yaml.safe_dump(keys))
    return str(folder)


@pytest.mark.parametrize(
    ("kind", "suffix"), [(kind, suffix) for kind in (Mlp, Lstm, Gru) for suffix in ("onnx", "pt")] + [(Buffered, "pt")]
)
def test_through_a_cards_terms_and_its_network(tmp_path, kind, suffix):
    compare(card(tmp_path, kind, suffix), step=0.02, task="g1/walk")


@pytest.mark.parametrize("name", ["isaac_lab", "playground"])
def test_public_g1_policies(shared, name):
    compare(str(shared / "policies" / name), step=0.01, task="g1/walk")


def test_through_filters_on_a_robot(tmp_path):
    compare(card(tmp_path, Mlp, "onnx"), step=0.02, task="g1/walk", defenses=["smoothing", "low_pass"])


class Lean(Policy):
    def act(self, signals, state):
        return np.tanh(signals["observation"][:, :2] * signals["observation"][:, 2:4] + signals["observation"][:, 4:6])


class DifferentiableLean(Lean):
    def forward(self, signals, state):
        x = signals["observation"]
        return torch.tanh(x[:, :2] * x[:, 2:4] + x[:, 4:6])


@pytest.mark.parametrize("policy", [Mlp(8), DifferentiableLean])
def test_modules_and_subclasses(policy):
    compare(policy, task=TASKS["lunar_sac"])


@pytest.mark.parametrize("defenses", [["smoothing"], ["gaussian_noise", {"name": "smoothing", "window": 2}]])
def test_through_a_window_and_over_noise(defenses):
    compare(DifferentiableLean, task=TASKS["lunar_sac"], defenses=defenses)


@pytest.mark.parametrize("policy", [Lean, lambda observation: observation[:2]])
def test_without_a_gradient_the_black_box_attack_is_offered_and_works(policy):
    with pytest.raises(InputError, match=r"no gradient.*blackbox"):
        runner_of(policy, attack(0.1), task=TASKS["lunar_sac"])
    (row,) = episodes(runner_of(policy, attack(0.1, attack="blackbox"), task=TASKS["lunar_sac"], steps=3), 1)
    assert row["dose_observation_adversarial"] == pytest.approx(0.1, rel=1e-5)


def test_an_onnx_operator_without_a_gradient_is_named(tmp_path):
    model = onnx.load(f"{card(tmp_path, Mlp, 'onnx')}/net.onnx")
    model.graph.node[-1].op_type = "Sinh"
    onnx.save(model, tmp_path / "net.onnx")
    with pytest.raises(InputError, match=r"Sinh.*blackbox"):
        runner_of(str(tmp_path), attack(0.1), task="g1/walk")


def test_a_graph_that_torch_runs_differently_gives_no_gradient(tmp_path):
    model = onnx.load(f"{card(tmp_path, Gru, 'onnx')}/net.onnx")
    gru = next(node for node in model.graph.node if node.op_type == "GRU")
    gru.attribute.append(onnx.helper.make_attribute("activations", ["Sigmoid", "Relu"]))
    onnx.save(model, tmp_path / "net.onnx")
    with pytest.raises(InputError, match="does not give ONNX Runtime's numbers"):
        episodes(runner_of(str(tmp_path), attack(0.1), task="g1/walk", steps=2))


def test_a_forward_that_is_cut_off_never_passes_for_a_robust_policy():
    class Detached(DifferentiableLean):
        def forward(self, signals, state):
            return super().forward(signals, state).detach()

    with pytest.raises(RunError, match="cut off from its input"):
        episodes(runner_of(Detached, attack(0.1), task=TASKS["lunar_sac"], steps=2))
