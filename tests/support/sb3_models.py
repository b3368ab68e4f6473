"""Small Stable-Baselines3 models on environments of any spaces."""

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from gymnasium import spaces

VECTOR = spaces.Box(-5, 5, (3,))
TORQUES = spaces.Box(np.float32([-2, 0]), np.float32([2, 3]))
GOAL = spaces.Dict({"b": VECTOR, "a": spaces.Box(-1, 1, (2, 2)), "mode": spaces.Discrete(3)})


class Noise(gymnasium.Env):
    def __init__(self, observation, action):
        self.observation_space, self.action_space = observation, action

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


def registered(observation, action):
    name = f"Noise{len(gymnasium.registry)}-v0"
    gymnasium.register(name, lambda **_: Noise(observation, action), max_episode_steps=8)
    return name


def model_of(algorithm, env, **settings):
    """With weights large enough for the actions to vary, and to pass their bounds."""
    space = env.observation_space
    kind = (
        "MultiInputPolicy" if isinstance(space, spaces.Dict) else "CnnPolicy" if len(space.shape) == 3 else "MlpPolicy"
    )
    settings["policy_kwargs"] = {"net_arch": [16], **settings.get("policy_kwargs", {})}
    settings |= {"n_steps": 8} if algorithm in ("PPO", "A2C") else {"buffer_size": 50}
    settings |= {"batch_size": 8} if algorithm == "PPO" else {}
    model = getattr(sb3, algorithm)(kind, env, seed=0, **settings).learn(8)
    if kind != "CnnPolicy":
        for weights in model.policy.parameters():
            weights.data.normal_(0, 0.5, generator=torch.Generator().manual_seed(1))
    return model
