"""A wrong card is noticed with no recording, and `check` passes only what can run."""

import copy

import numpy as np
import pytest
import torch
import yaml
from trainer import SHUFFLED, save_onnx

from robustrl_ros.checks.policy_inputs import unlike_training
from robustrl_ros.cli.check import check
from robustrl_ros.core.documents import Document
from robustrl_ros.core.errors import InputError
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.policies.card import Card
from robustrl_ros.policies.card_policy import CardSource
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.policies.networks.normalisers import find_normaliser

WALKERS = ["g1_walk", "g1_walk_robust", "playground", "unitree_mjlab", "isaac_lab"]


@pytest.fixture
def walker(request):
    def load(name):
        return describe_policy(
            name if name.startswith("g1") else str(request.getfixturevalue("shared") / "policies" / name)
        )

    return load


def flagged(source, task="g1/walk", **keys):
    return unlike_training(Runner.load(Scenario(task=task, policy=source, **keys)))


def card_of(source):
    return source.card.model_dump(exclude_none=True) | {"model": str(source.folder / source.card.model)}


def rewired(source, card):
    return CardSource(Document("card", card), source.folder, "card", [])


def term(card, name):
    return next(spec for spec in card["observation"] if spec["term"] == name)


def swap(items, a, b):
    items[a], items[b] = items[b], items[a]


def mistakes(right, random):
    """Twelve cards, each with one mistake."""
    cards = [copy.deepcopy(right) for _ in range(12)]
    cards[0]["joints"] = SHUFFLED
    cards[1]["joints"] = right["joints"][6:12] + right["joints"][:6] + right["joints"][12:]
    for card in cards[2:4]:
        swap(card["joints"], *random.choice(12, 2, replace=False))
    scales = [("joint_velocity", 0.05), ("joint_velocity", 20), ("base_angular_velocity", random.choice([0.25, 4]))]
    for card, (name, scale) in zip(cards[4:7], scales, strict=True):
        term(card, name)["scale"] = float(scale)
    for card in cards[7:10]:
        swap(card["observation"], *random.choice(len(right["observation"]), 2, replace=False))
    term(cards[10], "joint_position")["absolute"] = True
    cards[11]["default_pose"] = 0
    return cards


@pytest.mark.parametrize("names", [["g1_walk", "g1_walk_robust"], ["playground", "unitree_mjlab"]])
def test_four_in_five_seeded_mistakes_are_flagged(walker, names):
    random = np.random.default_rng(0)
    found = [bool(flagged(rewired(s, card))) for s in map(walker, names) for card in mistakes(card_of(s), random)]
    print(f"{sum(found)} of {len(found)} flagged")
    assert len(found) >= 20 and np.mean(found) >= 0.8


@pytest.mark.parametrize("name", WALKERS)
def test_no_right_card_is_flagged(walker, name):
    source = walker(name)
    for command in ([0, 0, 0], [0.5, 0, 0], [0, 0, 1]):
        assert flagged(source, task_options={"command": command}) == []


@pytest.mark.parametrize("task", ["reach", "drawer"])
def test_an_arm_that_starts_far_from_its_work_is_not_flagged(task):
    assert flagged(f"franka_{task}", f"franka/{task}") == []


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("joint_position", {"absolute": True}, "from the first step"),
        ("joint_velocity", {"scale": 20}, "lies far"),
        ("joint_velocity", {"scale": 0.05}, "varies far less"),
    ],
)
def test_the_term_at_fault_is_named_first_also_for_a_real_plant(name, change, words):
    card = card_of(source := describe_policy("g1_walk"))
    term(card, name).update(change)
    found = flagged(rewired(source, card))
    assert name in found[0] and words in found[0]
    assert flagged(rewired(source, card), plant="real", seed=7) == found


class Normalised(torch.nn.Module):
    def __init__(self, by_variance):
        super().__init__()
        self.by_variance, self.eps, self.layer = by_variance, 0.01, torch.nn.Linear(3, 2)
        self.register_buffer("_mean", torch.tensor([[1.0, -2.0, 30.0]]))
        self.register_buffer("_var" if by_variance else "_std", torch.tensor([[0.24, 0.03, 0.99]]))

    def forward(self, x):
        spread = (self._var + self.eps).sqrt() if self.by_variance else self._std + self.eps
        return self.layer(((x - self._mean) / spread).clamp(-5, 5))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("by_variance", "deviation"), [(False, [0.25, 0.04, 1]), (True, [0.5, 0.2, 1])])
def test_the_normaliser_is_found_in_onnx_and_torchscript(tmp_path, by_variance, deviation):
    module, x = Normalised(by_variance), torch.zeros(1, 3)
    save_onnx(module, x, tmp_path / "folded.onnx")
    save_onnx(module, x, tmp_path / "unfolded.onnx", do_constant_folding=False)
    traced = torch.jit.trace(module, x)
    traced._c._register_attribute("eps", torch._C.FloatType.get(), 0.01)
    traced.save(tmp_path / "traced.pt")
    for name in ("folded.onnx", "unfolded.onnx", "traced.pt"):
        found = find_normaliser(tmp_path / name, 3)
        np.testing.assert_allclose([found.mean, found.deviation], [[1, -2, 30], deviation], rtol=1e-5)
    save_onnx(module.layer, x, tmp_path / "plain.onnx")
    assert find_normaliser(tmp_path / "plain.onnx", 3) is None


def test_check_fails_a_card_whose_inputs_are_far(tmp_path):
    card = card_of(describe_policy("g1_walk"))
    term(card, "joint_position")["absolute"] = True
    (tmp_path / "card.yaml").write_text(yaml.safe_dump(card))
    with pytest.raises(InputError, match="joint_position lies far from what the network was trained on"):
        check(str(tmp_path))


def test_check_prints_the_assumptions(shared, capsys):
    check(str(shared / "policies/unitree_mjlab"))
    assert "Assumed: The gait clock is taken to be zero" in capsys.readouterr().out


def test_check_follows_set_for_a_policy(capsys):
    check(
        "g1_walk_robust", overrides=["shifts=[{channel: latency, mode: fixed, param: action_delay, severity: 40 ms}]"]
    )
    assert "40 ms" in capsys.readouterr().out
    with pytest.raises(InputError, match="comand"):
        check("g1_walk_robust", overrides=["task_options.comand=1"])


def test_check_fails_a_policy_that_loads_but_cannot_step(tmp_path, monkeypatch):
    (tmp_path / "second_step.py").write_text("def act(signals):\n    return [0.0] * (28 if signals['time'] else 29)\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"cannot run: .*28"):
        check("second_step:act", task="g1/walk")


def test_a_card_may_name_a_joint_with_capitals_and_without_its_suffix(tmp_path, monkeypatch):
    joint = {"position": 0, "kp": 20, "kd": 0.5, "max_effort": 20, "max_speed": 30, "range": [-1, 1]}
    robot = {"format": 1, "rate": 50, "joints": {"FR_hip_joint": joint, "FL_hip_joint": joint}}
    (tmp_path / "capitals.yaml").write_text(yaml.safe_dump(robot))
    monkeypatch.setenv("ROBUSTRL_ROBOTS", str(tmp_path))
    card = {"robot": "capitals", "model": "p.onnx", "rate": 50, "default_pose": 0, "kp": 20, "kd": 0.5}
    card |= {
        "joints": ["FR_hip"],
        "held": {"fl_hip": {"kp": 5}},
        "observation": ["last_action"],
        "action": {"scale": 1},
    }
    assert Card.build(card).joints == ["FR_hip_joint"] and sorted(Card.build(card).control().kp) == [5, 20]
