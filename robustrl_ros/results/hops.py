"""Latency, jitter, loss and missed deadlines at each hop of one episode, from when each node sent each step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from robustrl_ros.core.units import SECOND

MEASURES = ("latency", "latency_p99", "jitter", "loss", "missed")
ROBOT = ("state_rate", "state_jitter", "state_loss", "state_corrupt", "state_age")  # the bridge reports these
SAMPLER, SENDER = (
    "sampling",
    "bridge",
)  # the bridge's two hops: from its tick to `sensors`, and from `gated` to the robot


def hop_columns(hops: Sequence[str]) -> list[str]:
    return ["missed_deadlines", *ROBOT, *(f"{hop}_{measure}" for hop in hops for measure in MEASURES)]


class Hops:
    """A hop runs from one node's sending a step to the next's, so it holds the transport, the work and any delay."""

    def __init__(self, hops: Sequence[str], period: int, lossy: Sequence[str] = ()) -> None:
        """The `lossy` hops drop or overtake frames on purpose, so what they lose has missed no deadline."""
        self.period, self.lossy = period, lossy
        self._sent: dict[str, dict[int, tuple[int, int]]] = {hop: {} for hop in ("", *hops)}

    def add(self, hop: str, step: int, sent: int, injected: int) -> None:
        """`injected` is the delay that shifts have put on this step so far. Times are in nanoseconds."""
        self._sent[hop][step] = (sent, injected)

    def schedule(self, step: int, when: int) -> None:
        """When the bridge was to read the sensors."""
        self._sent[""][step] = (when, 0)

    def measures(self) -> dict[str, float]:
        """Steps after the last that got all the way were still under way at the end, and are left out."""
        last = min(max(sent, default=-1) for sent in self._sent.values())
        if last < 0:
            return {}
        edges = {hop: {step: x for step, x in sent.items() if step <= last} for hop, sent in self._sent.items()}
        ticks = [when for when, _ in edges[""].values()]
        due = round((max(ticks) - min(ticks)) / self.period) + 1  # with those that a late bridge skipped
        found: dict[str, float] = {}
        excused = 0
        for (before, given), (hop, sent) in pairwise(edges.items()):
            taken, own = self._between(given, sent)
            offered = len(given) if before else due
            lost = offered - len(taken)
            excused += lost * (hop in self.lossy)
            missed = (own > self.period).sum() + lost * (hop not in self.lossy)
            if len(taken):
                times = (taken.mean(), np.quantile(taken, 0.99), taken.std())
                values = (*(time / SECOND for time in times), lost / offered, missed / offered)
                found |= {f"{hop}_{measure}": float(x) for measure, x in zip(MEASURES, values, strict=True)}
        _, own = self._between(edges[""], edges[SENDER])
        return found | {"missed_deadlines": float((due - excused - (own <= self.period).sum()) / due)}

    @staticmethod
    def _between(
        given: Mapping[int, tuple[int, int]], sent: Mapping[int, tuple[int, int]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The time that each step took, with and without what was injected."""
        both = np.array([sent[step] + given[step] for step in given.keys() & sent.keys()]).reshape(-1, 4)
        taken, injected = (both[:, :2] - both[:, 2:]).T
        return taken, taken - injected
