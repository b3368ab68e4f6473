"""Gathering transitions. A batch shrinks as its episodes end, and the next begins when none is left."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING

import numpy as np

from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.engine.loop import Loop, Row

if TYPE_CHECKING:
    from robustrl_ros.training.methods.base import Method

LEAST_SHARE = 0.25  # of a rollout, below which an update would be mostly noise

View = dict[str, np.ndarray]
"""A row for each episode: what the learner has `seen`, the `state` that its critics read, and a method's own."""


class Experience:
    """Transitions in the order of time. Each entry of a view is here under its name, and under `next_` and its name.

    There are also `action`, `reward`, `cost`, `terminated` and `done`. `ended` has the scores of whole batches only,
    since the first episodes to end are the worst.
    """

    def __init__(self, steps: list[View], ended: list[Row]) -> None:
        self._steps, self.ended = steps, ended
        self._columns: View = {}

    def __len__(self) -> int:
        return self._bounds[-1]

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._columns:
            self._columns[name] = np.concatenate([step[name] for step in self._steps])
        return self._columns[name]

    @functools.cached_property
    def _bounds(self) -> list[int]:
        return [0, *itertools.accumulate(len(step["episode"]) for step in self._steps)]

    def advantages(
        self, rewards: np.ndarray, values: np.ndarray, following: np.ndarray, gamma: float, trace: float
    ) -> np.ndarray:
        """Generalised advantages. An episode that ran out of time, or is still running, is worth `following`."""
        result: np.ndarray = rewards + gamma * following * ~self["terminated"] - values
        episodes, kept = self["episode"], gamma * trace * ~self["done"]
        later = np.zeros(episodes.max() + 1)
        for start, end in reversed(list(itertools.pairwise(self._bounds))):
            result[start:end] += kept[start:end] * later[episodes[start:end]]
            later[episodes[start:end]] = result[start:end]
        return result


class Collector:
    def __init__(self, method: Method, random: np.random.Generator) -> None:
        self.method, self.ground, self._random = method, method.ground, random
        self._loop: Loop | None = None

    def _begin(self) -> Loop:
        ground = self.ground
        drawn = self._random.integers(2**31, size=ground.recipe.batch).tolist()
        seeds = [episode_seed(0, number, Purpose.TRAINING) for number in drawn]
        loop = ground.runner.loop(ground.plan.shifted, seeds, ground.weaknesses.severities(ground.plan, seeds))
        self.method.seat.begin(loop)
        self._view, self._scores = self._look(loop), list[Row]()
        return loop

    def _look(self, loop: Loop) -> View:
        loop.observe()
        return self.method.show(self.method.seat.view(loop))

    @property
    def idle(self) -> bool:
        """No episode is under way."""
        return self._loop is None or not len(self._loop.episodes)

    def collect(self, count: int, pause: bool = False) -> Experience:
        """At least `count` transitions, and less than a batch more. With `pause`, a batch's end may cut it short."""
        method, steps, ended, left = self.method, [], [], count
        while left > 0 and not (pause and self.idle and left <= count * (1 - LEAST_SHARE)):
            loop = self._loop = self._loop if self._loop and not self.idle else self._begin()
            view, action = self._view, method.act(self._view)
            own = method.step(loop, view, method.seat.command(action, loop))
            signals, self._view = loop.frame.signals, self._look(loop)
            steps.append(
                {**view, **own, **{f"next_{name}": x for name, x in self._view.items()}}
                | {name: signals.get(f"learner_{name}", signals[name]) for name in ("reward", "cost")}
                | {"action": action, "episode": loop.episodes}
                | {name: signals[name] for name in ("terminated", "done")}
            )
            left -= len(action)
            if signals["done"].any():
                self._scores += loop.scores().values()
                running = loop.drop_ended()
                self._view = {name: x[running] for name, x in self._view.items()}
                method.seat.keep(running)
                ended += self._scores * self.idle
        return Experience(steps, ended)
