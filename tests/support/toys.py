"""A Gymnasium environment that a learner masters in a second, and helpers that train on it."""

import gymnasium
import numpy as np

from robustrl_ros.training.online.recipe import OnlineRecipe
from robustrl_ros.training.online.run import Collector, OnlineRun


class Cue(gymnasium.Env):
    """Push the way that the first element points. Pushing right costs."""

    observation_space = gymnasium.spaces.Box(-5, 5, (2,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._look(), {}

    def _look(self):
        self.cue = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.cue

    def step(self, action):
        reward = float(action[0] * self.cue[0])
        return self._look(), reward, False, False, {"cost": max(float(action[0]), 0)}


if "Cue-v0" not in gymnasium.registry:
    gymnasium.register("Cue-v0", Cue, max_episode_steps=10)

QUICK = {"learning_rate": 0.01, "batch_size": 160, "n_epochs": 4, "gamma": 0.3, "policy_kwargs": {"net_arch": [16]}}
CUE = {"task": "gym:Cue-v0", "steps": 4800, "batch": 32, "rollout": 320, "checkpoints": 1, "hyperparameters": QUICK}


def run_of(method, base=CUE, **keys):
    recipe = OnlineRecipe.build({"method": method, **base, **keys})
    return OnlineRun(recipe, recipe.seed)


def trained(out, method, base=CUE, **keys):
    run = run_of(method, base, **keys)
    out.mkdir(exist_ok=True)
    run.train(out, lambda line: None)
    return run.algorithm


def collected(method, count):
    return Collector(method, np.random.default_rng(0)).collect(count)
