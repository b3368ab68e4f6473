"""A task, running over a batch of episodes. The simulated plant and the bridge to a real robot each have one."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.seeds import generator
from robustrl_ros.core.state import State, keep
from robustrl_ros.simulators.base import Start, Values
from robustrl_ros.tasks.base import Task

DRAWS = 200  # of a start among the user's objects

Flaw = Callable[[Start], str]
"""Says why an episode cannot start so, such as that two things overlap. Empty if it can."""


def draw_start(
    task: Task, random: np.random.Generator, seed: int, episode: int, values: Values, flaw: Flaw | None
) -> Start:
    """Among the user's objects, it is drawn until it has no flaw. Shifts have no say, so twins stay paired."""
    if task.user_scene is None or flaw is None:
        return task.reset(random, seed, episode, values)
    spread, problems = generator(seed, "scene spread"), []
    for _ in range(DRAWS):
        before, offsets = random.bit_generator.state, task.user_scene.draw_offsets(spread)
        problems.append(flaw(dataclasses.replace(task.reset(random, seed, episode, {}), offsets=offsets)))
        if not problems[-1]:
            random.bit_generator.state = before
            return dataclasses.replace(task.reset(random, seed, episode, values), offsets=offsets)
    raise RunError(f"{problems[0]}, and none of {DRAWS} starts that were drawn would do")


def joint_limit_cost(positions: np.ndarray, middles: np.ndarray, half_ranges: np.ndarray) -> np.ndarray:
    """RobustRLlib's cost of a step: the mean depth of the joints into the last fifth of the way to a limit."""
    depth = (np.abs(positions - middles) / half_ranges - 0.8) / 0.2
    return np.minimum(np.maximum(depth, 0), 1).mean(axis=1)


class TaskManager:
    def __init__(
        self, task: Task, seeds: Sequence[int], ranges: np.ndarray, values: Values | None = None, episode: int = 0,
        flaw: Flaw | None = None,
    ) -> None:  # fmt: skip
        """`ranges` are the joints', and `values` the parameters that are in force at the start."""
        self.task, self.seeds, self._costed = task, list(seeds), task.robot.indices(task.robot.cost_joints)
        self._ranges = ranges[self._costed].mean(axis=1), np.ptp(ranges[self._costed], axis=1) / 2
        self.randoms = [generator(seed, "initial state") for seed in seeds]
        self.starts = [
            draw_start(task, random, seed, episode, {name: x[row] for name, x in (values or {}).items()}, flaw)
            for row, (random, seed) in enumerate(zip(self.randoms, seeds, strict=True))
        ]
        self.given = {name: np.array([start.given[name] for start in self.starts]) for name in self.starts[0].given}
        self.commands: State = {}  # those that the robot now has
        self._state: State = {}

    def judge(
        self, sensed: Signals, now: np.ndarray, dt: np.ndarray, commands: Signals | None = None
    ) -> dict[str, np.ndarray]:
        """What the task adds to a frame. `commands` take the place of its own, where an operator steers."""
        task, answered = self.task, self.commands
        self.commands = dict(task.commands(self.seeds, now, self._state) if commands is None else commands)
        added = self.given | self.commands
        added |= task.errors({**sensed, **added}, answered or self.commands)
        signals = {**sensed, **added}
        cost = joint_limit_cost(signals["joint_position"][:, self._costed], *self._ranges)
        ends = {"terminated": task.failed(signals), "truncated": task.finished(signals)}
        return added | {"reward": task.reward(signals) * dt, "cost": cost} | ends

    def keep(self, rows: np.ndarray) -> None:
        self.seeds = [self.seeds[row] for row in rows]
        for arrays in (self.given, self.commands, self._state):
            keep(arrays, rows)
