"""Cards whose networks remember, in each form that trainers export, against plain torch."""

import warnings

import numpy as np
import pytest
import torch
import yaml
from trainer import interface_for, save_onnx

from robustrl_ros.core.state import keep
from robustrl_ros.policies.loading import describe_policy

UNITS, LAYERS = 5, 2


class Recurrent(torch.nn.Module):
    def __init__(self, cell):
        super().__init__()
        self.rnn, self.head = cell(3, UNITS, LAYERS), torch.nn.Linear(UNITS, 29)


class LstmArguments(Recurrent):
    def forward(self, x, h, c):
        y, (h, c) = self.rnn(x.unsqueeze(0), (h, c))
        return self.head(y.squeeze(0)), h, c


class GruArguments(Recurrent):
    def forward(self, x, h):
        y, h = self.rnn(x.unsqueeze(0), h)
        return self.head(y.squeeze(0)), h


class Buffered(Recurrent):
    def __init__(self, cell):
        super().__init__(cell)
        self.register_buffer("hidden_state", torch.zeros(LAYERS, 1, UNITS))
        self.register_buffer("cell_state", torch.zeros(LAYERS, 1, UNITS))


class LstmBuffers(Buffered):
    def forward(self, x):
        y, (h, c) = self.rnn(x.unsqueeze(0), (self.hidden_state, self.cell_state))
        self.hidden_state[:], self.cell_state[:] = h, c
        return self.head(y.squeeze(0))


class GruBuffers(Buffered):
    def forward(self, x):
        y, h = self.rnn(x.unsqueeze(0), self.hidden_state)
        self.hidden_state[:] = h
        return self.head(y.squeeze(0))


@pytest.mark.parametrize(
    ("kind", "file"),
    [(kind, "policy.onnx") for kind in (LstmArguments, GruArguments)]
    + [(kind, "policy.pt") for kind in (LstmArguments, GruArguments, LstmBuffers, GruBuffers)],
)
def test_each_episode_has_its_own_memory(tmp_path, kind, file):
    lstm = kind in (LstmArguments, LstmBuffers)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = kind(torch.nn.LSTM if lstm else torch.nn.GRU).eval()
    memory = [[LAYERS, 1, UNITS]] * (1 + lstm)
    card = {"robot": "g1", "model": file, "rate": 50, "default_pose": 0, "kp": 40, "kd": 1}
    card |= {"observation": ["base_angular_velocity"], "action": {"scale": 1}}
    if file.endswith(".onnx"):
        save_onnx(module, (torch.zeros(1, 3), *map(torch.zeros, memory)), tmp_path / file)
    else:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.jit.save(torch.jit.script(module), tmp_path / file)
        card |= {} if isinstance(module, Buffered) else {"state": memory}
    (tmp_path / "card.yaml").write_text(yaml.safe_dump(card))
    source = describe_policy(str(tmp_path))
    policy = source.load(interface_for(source))
    rates = np.random.default_rng(0).normal(size=(8, 3, 3))
    with torch.no_grad():
        expected = module.head(module.rnn(torch.tensor(rates, dtype=torch.float32))[0]).numpy()

    for episodes in ([1], [0, 1, 2], [2]):  # one policy object, so a memory left behind would show
        state = {}
        for step, rate in enumerate(rates):
            if step == 4 and len(episodes) > 1:
                keep(state, np.array([1, 2]))
                episodes = episodes[1:]
            actions = policy.act({"angular_velocity": rate[episodes], "time": np.zeros(len(episodes))}, state)
            np.testing.assert_allclose(actions["joint_target"], expected[step, episodes], atol=1e-5)
