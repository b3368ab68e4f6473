import numpy as np
import pytest
import torch
import yaml
from trainer import JOINTS, SHUFFLED, columns, gravity, interface_for, linear, random_states, save_onnx, with_history

from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.policies.recording import compare_recording

STEPS, FRAMES = 30, 3
POSE = np.linspace(0.2, 0.9, 29).round(3)
NETWORK = linear(96 * FRAMES, 29)
ORDER = ("rate", "gravity", "command", "position", "velocity", "action")


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("card")
    save_onnx(NETWORK, torch.zeros(1, 96 * FRAMES), folder / "policy.onnx")
    terms = ["base_angular_velocity", "projected_gravity", "command", "joint_position", "joint_velocity", "last_action"]
    observation = [{"term": term, "history": FRAMES, "scale": 0.05 if term == terms[4] else 1} for term in terms]
    card = {"robot": "g1", "model": "policy.onnx", "rate": 50, "joints": SHUFFLED, "default_pose": POSE.tolist()}
    card |= {"kp": 40, "kd": 1, "observation": observation, "action": {"scale": 0.25}}
    (folder / "card.yaml").write_text(yaml.safe_dump(card))
    source = describe_policy(str(folder))
    interface = interface_for(source)

    def run(recording):
        np.savez(folder / "recording.npz", **{key: x for key, x in recording.items() if x is not None})
        return compare_recording(source, interface, folder / "recording.npz")

    return run


def record(order=ORDER, stack=None, action_scale=0.25, states=None, **faults):
    """An episode in a trainer whose joints are in the card's order. A fault changes one term's frames."""
    states = random_states(STEPS) | (states or {})
    states |= {name: states[name][:, columns(SHUFFLED)] for name in ("joint_position", "joint_velocity")}
    terms = {
        "rate": states["angular_velocity"], "gravity": gravity(states["orientation"]), "command": states["command"],
        "position": states["joint_position"] - POSE, "velocity": 0.05 * states["joint_velocity"],
        "action": np.zeros((STEPS, 29)),
    }  # fmt: skip
    inputs, outputs = [], []
    for step in range(STEPS):
        blocks = [faults.get(name, np.array)(with_history(terms[name], FRAMES))[step] for name in order]
        inputs.append(stack(blocks) if stack else np.concatenate([block.ravel() for block in blocks]))
        outputs.append(NETWORK(torch.tensor(np.resize(inputs[-1], 96 * FRAMES), dtype=torch.float32)).numpy())
        terms["action"][step + 1 : step + 2] = outputs[-1]
    return states | {
        "format": 1, "dt": 0.02, "joint_names": SHUFFLED, "input": np.array(inputs, dtype=np.float32),
        "output": np.array(outputs), "joint_target": POSE + action_scale * np.array(outputs),
        "kp": np.full(29, 40.0), "kd": np.ones(29),
    }  # fmt: skip


def swapped(x):
    return x[..., [1, 0, *range(2, 29)]]


def test_a_true_card_agrees_whatever_order_the_recording_lists_its_joints_in(compare):
    recording = record()
    assert compare(recording) == []
    back = [SHUFFLED.index(joint) for joint in JOINTS]
    keys = ("joint_position", "joint_velocity", "joint_target", "kp", "kd")
    assert compare(recording | {key: recording[key][..., back] for key in keys} | {"joint_names": JOINTS}) == []


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"position": swapped}, ["joint_position", f"{SHUFFLED[1]} where the card has {SHUFFLED[0]}"]),
        ({"velocity": lambda x: 20 * x}, ["joint_velocity", "every element", "scale is 20 times"]),
        ({"rate": lambda x: x * [1, -1, 1]}, ["base_angular_velocity", "for y,", "opposite sign"]),
        ({"position": lambda x: x + POSE}, ["joint_position", "greater by the default pose"]),
        ({"position": lambda x: x + 0.1 * np.eye(29)[4]}, [SHUFFLED[4], "constant +0.1"]),
        ({"rate": lambda x: x.clip(-0.5, 0.5)}, ["base_angular_velocity", "trainer clips"]),
        ({"command": lambda x: x[:, ::-1]}, ["command", "newest frame first"]),
        ({"rate": lambda x: x[np.maximum(np.arange(STEPS) - 1, 0)]}, ["base_angular_velocity", "1 step late"]),
        ({"rate": lambda x: x * (np.arange(STEPS)[:, None] + np.arange(3) >= 2)[..., None]}, ["starts as zeros"]),
        ({"rate": lambda x: x + np.random.default_rng(0).normal(0, 0.1, x.shape)}, ["noise"]),
        ({"stack": lambda blocks: np.concatenate(blocks, axis=1).ravel()}, ["stacks whole frames"]),
        ({"action_scale": 0.5}, ["action", "every element", "scale is 2 times"]),
    ],
)
def test_a_wiring_mistake_is_the_one_thing_named(compare, fault, words):
    (line,) = compare(record(**fault))
    assert all(word in line for word in words), line


def test_terms_out_of_order_are_found_where_they_are(compare):
    first, second = compare(record(order=("gravity", "rate", *ORDER[2:])))
    assert "base_angular_velocity: out of order: it starts at input 9 in the trainer, and 0" in first
    assert "projected_gravity" in second


def test_a_term_that_the_trainer_lacks_shows_in_the_sum(compare):
    lines = compare(record(order=ORDER[1:]))
    assert "add up to 288" in lines[0] and "279" in lines[0]
    assert any("projected_gravity: out of order" in line for line in lines)


def test_changes_to_the_rest_of_the_recording_are_named(compare):
    good = record()
    for change, words in (
        ({"orientation": np.roll(good["orientation"], -1, axis=1)}, "x, y, z, w"),
        ({"dt": 0.01}, "rate: the card has 50 Hz"),
        ({"kp": good["kp"] + 10 * np.eye(29)[3]}, f"kp: the trainer has {SHUFFLED[3]} 50 (card 40)"),
        ({"joint_target": swapped(good["joint_target"])}, "action: the order differs"),
    ):
        (line,) = compare(good | change)
        assert words in line
    assert any(line.startswith("model: on the trainer's own") for line in compare(good | {"output": -good["output"]}))


def test_what_a_recording_cannot_show_does_not_pass(compare):
    for key, words in (("command", "command"), ("joint_target", "action"), ("kd", "kd"), ("dt", "rate")):
        (line,) = compare(record() | {key: None})
        assert line.startswith("not checked") and words in line
    (line,) = compare(record(states={"command": np.tile([0.5, 0, 0], (STEPS, 1))}))
    assert line.startswith("not checked") and "left, yaw_rate" in line


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": 2}, "upgrade"),
        ({"format": None}, "format=1"),
        ({"input": None}, "input: this is required"),
        ({"comand": np.zeros(3)}, "choose from command"),
        ({"command": np.zeros((STEPS, 4))}, r"shape \(30, 3\)"),
        ({"command": np.full((STEPS, 3), np.nan)}, "finite"),
        ({"joint_names": ["left_nee"] * 29}, "left_knee_joint"),
        ({"input": np.zeros((2, 288))}, "10 to 5000 steps"),
    ],
)
def test_a_bad_recording_is_refused(compare, change, words):
    with pytest.raises(InputError, match=words):
        compare(record() | change)


def test_a_pickle_in_a_recording_runs_nothing(compare, tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(InputError, match="nothing is unpickled"):
        compare(record() | {"command": np.array([Touch()], dtype=object)})
    assert not (tmp_path / "ran").exists()
