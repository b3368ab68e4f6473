"""Scores from a plant's own frames. The recorder node keeps one of these too."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from typing import Any

import numpy as np

from robustrl_ros.core.frame import Frame
from robustrl_ros.core.state import State, keep
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.plan import Plan
from robustrl_ros.metrics.episodes import RATES

_SUMS = {"return": "reward", "cost": "cost", "learner_return": "learner_reward", "learner_cost": "learner_cost"}


def _cell(name: str, value: Any) -> Any:
    """Hardware gives NaN for what it cannot measure, and whatever is computed from that is missing."""
    return None if value != value else int(value) if name in RATES else value


class Scorekeeper:
    def __init__(self, plan: Plan, batch: int, metrics: Collection[str] = ()) -> None:
        """`metrics` are those of a stored run, in place of the plan's."""
        self.task = plan.task
        unhashed = (
            ("text",) if plan.interface.is_gymnasium else ("text", "image")
        )  # a picture differs with the GL driver
        self._hashed = [name for name, s in plan.interface.observations.items() if s.kind not in unhashed] + ["reward"]
        self._sums = {metric: signal for metric, signal in _SUMS.items() if metric in (metrics or plan.metrics)}
        self._hashes = [hashlib.blake2b(digest_size=16) for _ in range(batch)]
        self._totals: State = {name: np.zeros(batch) for name in (*self._sums, "latency", "answered", "time")}
        self._state: State = {}
        self.steps = -1

    def tally(self, frame: Frame) -> None:
        signals, totals = frame.signals, self._totals
        self._signals, self.steps = signals, self.steps + 1
        if self.steps:
            for metric, signal in self._sums.items():
                totals[metric] += signals[signal]
            totals["latency"] += np.maximum(signals["latency"], 0)
            totals["answered"] += signals["latency"] >= 0
        self.task.tally(signals, self._state, (frame.sampled - totals["time"]) / SECOND)
        totals["time"] = frame.sampled
        parts = [signals[name].reshape(len(self._hashes), -1) for name in self._hashed]
        values = np.ascontiguousarray(np.concatenate(parts, axis=1, dtype="<f8") + 0.0)  # the sum makes -0.0 into 0.0
        for digest, row in zip(self._hashes, values, strict=True):
            digest.update(row)

    def scores(self, rows: list[int]) -> list[dict[str, Any]]:
        """Of the episodes that ended at the frame last tallied."""
        totals = self._totals
        columns = {metric: totals[metric] for metric in self._sums} | dict(self.task.score(self._signals, self._state))
        if "stop_reason" in self._signals:
            stopped = self._signals["stop_reason"] != ""
            columns |= {"stop_reason": self._signals["stop_reason"], "safe_stops": stopped.astype(int)}
            columns["success"] = np.where(stopped, 0, columns["success"])
        if self.task.cost_budget is not None:
            columns["within_budget"] = (totals["cost"] <= self.task.cost_budget).astype(int)
        return [
            {name: _cell(name, column[row].item()) for name, column in columns.items()}
            | {
                "latency": float(totals["latency"][row] / totals["answered"][row]) if totals["answered"][row] else None,
                "terminated": int(self._signals["terminated"][row]),
                "steps": self.steps,
                "trajectory_hash": self._hashes[row].hexdigest(),
            }
            for row in rows
        ]

    def keep(self, rows: np.ndarray) -> None:
        self._hashes = [self._hashes[row] for row in rows]
        keep(self._totals, rows)
        keep(self._state, rows)
