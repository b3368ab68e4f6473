"""A trainer's side of a G1 policy, in plain NumPy and torch, to check cards against."""

import warnings

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from robustrl_ros.plants.loading import build_plant, load_task
from robustrl_ros.robots.robot_file import load_robot

JOINTS = list(load_robot("g1").joints)
SHUFFLED = [JOINTS[index] for index in np.random.default_rng(1).permutation(29)]


def interface_for(source):
    return build_plant(load_task("g1/walk", {}), source.control).interface


def random_states(steps, seed=0):
    """The robot's signals, with joints in its own order."""
    random = np.random.default_rng(seed)
    sizes = {"joint_position": 29, "joint_velocity": 29, "angular_velocity": 3, "linear_velocity": 3, "command": 3}
    states = {name: random.normal(size=(steps, size)) for name, size in sizes.items()}
    turns = random.normal(size=(steps, 4))
    return states | {"orientation": turns / np.linalg.norm(turns, axis=1, keepdims=True)}


def gravity(orientation):
    return Rotation.from_quat(np.roll(orientation, -1, axis=-1)).inv().apply([0, 0, -1.0])


def columns(names):
    return [JOINTS.index(name) for name in names]


def with_history(x, frames):
    """(steps, frames, elements), oldest first, filled with the first frame."""
    return np.stack([x[np.maximum(np.arange(len(x)) - back, 0)] for back in reversed(range(frames))], axis=1)


def linear(inputs, outputs):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return torch.nn.Linear(inputs, outputs).requires_grad_(False)


def save_onnx(module, arguments, path, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module, arguments, str(path), dynamo=False, **options)


def run_card(source, states):
    """The inputs that the card builds and the joint targets that it gives, a step at a time."""
    policy = source.load(interface_for(source))
    network, inputs, targets, state = policy.network, [], [], {}
    policy.network = lambda x, memory: inputs.append(x[0]) or network(x, memory)
    for step in range(len(states["command"])):
        signals = {name: x[step : step + 1] for name, x in states.items()} | {"time": np.array([step * 0.02])}
        targets.append(policy.act(signals, state)["joint_target"][0])
    return np.array(inputs), np.array(targets)
