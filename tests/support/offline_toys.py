"""A task with a known answer, datasets of it, and helpers that train offline."""

import gymnasium
import numpy as np

from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.training.methods import load_trainer
from robustrl_ros.training.offline.run import OfflineRun

STEPS, STRIDE, EDGE = 20, 0.1, 1.2


class Ridge(gymnasium.Env):
    """Walk to the middle, and stay there. A step pays 1 less the distance at its start, so only a learner that looks
    ahead can tell actions apart. Past the edge the episode ends. The second element is noise, and matters to nothing.
    """

    observation_space = gymnasium.spaces.Box(-5, 5, (2,))
    action_space = gymnasium.spaces.Box(-2, 2, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1)
        return self._look(), {}

    def _look(self):
        return np.array([self.x, self.np_random.uniform(-1, 1)], np.float32)

    def step(self, action):
        reward, self.x = 1 - abs(self.x), self.x + STRIDE * float(action[0])
        return self._look(), reward, abs(self.x) > EDGE, False, {}


if "Ridge-v0" not in gymnasium.registry:
    gymnasium.register("Ridge-v0", "offline_toys:Ridge", max_episode_steps=STEPS)

BEST = STEPS - np.mean([np.clip(x - 2 * STRIDE * np.arange(STEPS), 0, 1).sum() for x in np.linspace(0, 1, 1001)])
ENSEMBLE = {"models": 3, "elites": 2, "model_hidden": [32, 32], "model_steps": 250}
ROLLOUTS = ENSEMBLE | {"rollouts": 500, "every": 100}
FLOW = {"model_width": 64, "model_depth": 1, "model_steps": 300, "window": 4, "horizon": 3, "sampling_steps": 2}
SMALL = {
    "iql": {},
    "td3_bc": {},
    "mopo": ROLLOUTS,
    "rambo": ROLLOUTS | {"cloning_steps": 20, "adversary_steps": 10},
    "synther": {"model_width": 48, "model_depth": 2, "model_steps": 600, "sampling_steps": 8, "samples": 4000},
    "rfqi": {"samples": 3, "proposals": 20, "dual_steps": 1},
    "rorl": {"critics": 3, "samples": 2, "cloning_steps": 20},
    "atla_iql": {"ramp": 50},
    "rsc_iql": {"model_steps": 100},
    "romb": ENSEMBLE,
    "fwm": FLOW,
    "plr_pvl": FLOW | {"flows": 2},
}
QUICK = {"learning_rate": 5e-3, "batch_size": 96, "gamma": 0.9, "tau": 0.1}


def wandering(episodes=300, seed=0):
    """D4RL's arrays, of a policy that acts at random."""
    env, rows, random = gymnasium.make("Ridge-v0"), [], np.random.default_rng(seed)
    for episode in range(episodes):
        observation, over = env.reset(seed=seed + episode)[0], False
        while not over:
            following, reward, terminal, timeout, _ = env.step(action := random.uniform(-2, 2, 1))
            rows.append((observation, action, reward, following, terminal, timeout and not terminal))
            observation, over = following, terminal or timeout
    keys = ("observations", "actions", "rewards", "next_observations", "terminals", "timeouts")
    return {key: np.array(column) for key, column in zip(keys, zip(*rows, strict=True), strict=True)}


def recipe_of(method, dataset, options=None, **keys):
    stated = {"method": method, "dataset": str(dataset), "task": "gym:Ridge-v0", "steps": 300, "hidden": [32, 32]}
    return stated | {"checkpoints": 1, "hyperparameters": QUICK, "options": SMALL[method] | (options or {})} | keys


def offline_run(method, dataset, options=None, **keys):
    recipe = load_trainer(recipe_of(method, dataset, options, **keys)).recipe
    return OfflineRun(recipe, recipe.seed)


def through(run, stages=None):
    """Its algorithm, after so many stages, or all."""
    for stage in run.stages[:stages]:
        for step in range(stage.updates):
            stage.update(step)
    return run.algorithm


def mean_return(policy, task="gym:Ridge-v0", episodes=64):
    runner = Runner.load(Scenario.build({"task": task, "policy": str(policy)}))
    return np.mean([row["return"] for row in runner.episodes(NOMINAL, range(episodes))])
