"""Uniformly random actions: the floor that a policy's return is measured from."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from robustrl_ros.core.frame import Frame
from robustrl_ros.core.seeds import Streams
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.plan import NOMINAL, Plan
from robustrl_ros.engine.rollout import Rollout
from robustrl_ros.engine.runner import Runner
from robustrl_ros.policies.base import Policy

FLOOR = "random_actions"


class RandomAgent(Agent):
    """Acts uniformly at random: within the action's bounds, or within its scale of rest where it has none."""

    def __init__(self, plan: Plan, policy: Policy, seeds: Sequence[int]) -> None:
        super().__init__(plan, policy, NOMINAL, seeds)
        self._random = Streams(seeds, FLOOR)

    def act(self, frame: Frame, step: int, now: np.ndarray) -> Frame:
        actions = {}
        for name, signal in self.interface.actions.items():
            low, high = signal.center - signal.scale, signal.center + signal.scale
            if signal.low is not None and signal.high is not None:
                bounded = (np.abs(signal.low) < 1e30) & (np.abs(signal.high) < 1e30)
                low, high = (
                    np.where(bounded, signal.low, signal.center - 1),
                    np.where(bounded, signal.high, signal.center + 1),
                )
            if not signal.disturbable:
                low = high = signal.center
            whole = signal.kind == "discrete"
            x = low + (high - low + whole) * self._random.uniform(*signal.shape)
            actions[name] = (np.floor(x) if whole else x).astype(signal.dtype)
        return Frame(actions, frame.sampled, now)

    def keep(self, rows: np.ndarray) -> None:
        self._random.keep(rows)


def random_rollout(runner: Runner, seeds: Sequence[int]) -> Rollout:
    return Rollout(runner.loop(NOMINAL, seeds), RandomAgent(runner.plan, runner.policy, seeds))


def random_episodes(runner: Runner, seeds: Sequence[int]) -> list[Row]:
    return [row for part in runner.plan.task.side_by_side(seeds) for row in random_rollout(runner, part).finish()]
