"""Gymnasium environments whose outcomes are known, and synthetic episodes."""

import gymnasium
import numpy as np

from robustrl_ros.metrics.episodes import Episodes


class Ledge(gymnasium.Env):
    """It pays 0.97 a step for ten steps, unless it falls in the first five. A larger action falls more often."""

    observation_space = action_space = gymnasium.spaces.Box(0, 1, (1,))

    def __init__(self, tells=""):
        self.tells = tells

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.luck, self.ledge = 0, self.np_random.random(), self.np_random.integers(1, 6)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        fell = bool(self.steps == self.ledge and self.luck < action[0])
        info = {
            "": {},
            "at the end": {"is_success": not fell} if fell or self.steps == 10 else {},
            "only a success": {"is_success": True} if self.steps == 10 else {},
            "in passing": {"success": self.steps == 7},
        }[self.tells]
        return np.zeros(1, np.float32), 0.97, fell, False, info | {"cost": 1.0}


if "Ledge-v0" not in gymnasium.registry:
    gymnasium.register("Ledge-v0", Ledge, max_episode_steps=10)


def sure(observation):
    return np.zeros(1)


def nearly_sure(observation):
    return np.full(1, 1e-6)


def rash(observation):
    return np.full(1, 0.3)


def doomed(observation):
    return np.ones(1)


def ledge(policy, tells="at the end", **keys):
    options = {"kwargs": {"tells": tells}, "period": 0.1}
    return {"task": "gym:Ledge-v0", "task_options": options, "policy": f"hazards:{policy}", **keys}


def walks(random, count, fall_rate, upright=9.7):
    """Returns of 9.7, and of 0 to 5 in a fall."""
    fell = random.random(count) < fall_rate
    episodes = Episodes(
        row=np.arange(count), training_seed=np.zeros(count), success=1.0 - fell, terminated=1.0 * fell,
        peak_joint_speed=0.3 + 0.4 * fell, tracking_error=np.where(fell, random.uniform(0.3, 1, count), 0.08),
    )  # fmt: skip
    episodes["return"] = np.where(fell, random.uniform(0, 5, count), upright + 0.01 * random.normal(size=count))
    episodes.extremes = {"return": (0, 10), "tracking_error": (0, 1), "success": None, "peak_joint_speed": None}
    return episodes
