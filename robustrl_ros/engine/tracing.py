"""One episode of a batch again, step by step."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from robustrl_ros.core.frame import Frame
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.rollout import Rollout

POINTS = 250  # of a trace, at most

_OF_ROBOTS: dict[str, tuple[str, Callable[[np.ndarray], float]]] = {
    "base_position": ("base height (m)", lambda x: x[2]),
    "velocity_error": ("velocity error (m/s)", lambda x: np.hypot(x[0], x[1])),
    "drawer_opening": ("opening (m)", lambda x: x[0]),
    "tool_position": ("tool height (m)", lambda x: x[2]),
}


def follow(rollout: Rollout, index: int) -> Iterator[tuple[Frame, int]]:
    """The plant's frames while the episode at `index` runs, each with that episode's row in it."""
    for step in rollout:
        if index in rollout.rows:
            return
        yield step.sensors, int(np.searchsorted(step.episodes, index))


def trace_episode(rollout: Rollout, index: int) -> dict[str, Any]:
    loop, times, values = rollout.loop, [], []
    shown = {name: how for name, how in _OF_ROBOTS.items() if name in loop.frame.signals and loop.plan.robot}
    for frame, row in follow(rollout, index):
        signals = frame.signals
        times.append(frame.sampled[row] / SECOND)
        own = [pick(signals[name][row]) for name, (_, pick) in shown.items()]
        values.append([signals["reward"][row], signals["cost"][row], *own])
    scores = rollout.rows[index]
    columns = np.array(values, dtype=float)
    columns[0, :2] = 0  # the first frame follows no action
    columns[:, :2] = columns[:, :2].cumsum(axis=0)
    names = ["return so far", "cost so far", *(name for name, _ in shown.values())]
    kept = np.unique(np.linspace(0, len(times) - 1, POINTS).round().astype(int))
    return {
        "time": np.array(times)[kept].round(4).tolist(),
        "series": {name: x[kept].round(5).tolist() for name, x in zip(names, columns.T, strict=True) if x.any()},
        "trajectory_hash": scores["trajectory_hash"],
    }
