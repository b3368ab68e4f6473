"""What a defense costs in time: the computing, and the lag that it gives the signals."""

from __future__ import annotations

import time
from typing import TypedDict

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.stage import Rollouts, Slot
from robustrl_ros.defenses.base import Defense
from robustrl_ros.evaluation.agent import Agent
from robustrl_ros.evaluation.plan import Condition, Plan

STEPS = 400
TAPS = 40


class Latency(TypedDict):
    compute: float | None  # seconds of CPU for one frame of one episode
    lag: float | None  # seconds; None where its output is no delayed copy of its input


def measure_latencies(plan: Plan) -> dict[str, Latency]:
    """For each of the plan's defenses, by its label, from the start of the longest clean episode."""
    return {slot.label: _measure(plan, slot, plan.clean()) for slot in plan.defenses}


def _measure(plan: Plan, slot: Slot, rollouts: Rollouts) -> Latency:
    defense, interface = slot.stage, plan.interface
    assert isinstance(defense, Defense)
    episode = max(rollouts, key=lambda episode: len(next(iter(episode.values()))))
    signals = interface.actions if defense.edge == "action" else interface.observations
    recorded = {name: episode[name][:STEPS] for name in signals if name in episode}
    frames = []
    for step in range(len(next(iter(recorded.values())))):
        now = np.array([step * interface.period])
        frames.append(Frame({name: x[step : step + 1] for name, x in recorded.items()}, now, now))
    if defense.edge == "policy":
        if recorded.keys() != signals.keys():  # images and text are not kept
            return {"compute": None, "lag": 0.0}
        more = _acting_time(plan, True, frames) - _acting_time(plan, False, frames)
        return {"compute": max(more, 0.0), "lag": 0.0}
    chain, start = Chain([slot], interface, [0], waits=False), time.process_time()
    handed = [chain.lockstep(frame, step, frame.due) for step, frame in enumerate(frames)]
    compute = (time.process_time() - start) / len(frames)
    given, taken = (
        np.array([np.concatenate([frame.signals[name].ravel() for name in defense._targets]) for frame in series])
        for series in (frames, handed)
    )
    lag = _mean_delay(given.astype(float), taken.astype(float))
    return {"compute": compute, "lag": None if lag is None else lag * interface.dt}


def _acting_time(plan: Plan, around: bool, frames: list[Frame]) -> float:
    agent, start = Agent(plan, Condition("timed", defended=around), [0]), time.process_time()
    for step, frame in enumerate(frames):
        agent.act(frame, step, frame.due)
    return (time.process_time() - start) / len(frames)


def _mean_delay(given: np.ndarray, taken: np.ndarray) -> float | None:
    """The delay of slow changes, in steps, through the linear filter that best turns `given` into `taken`.

    Both are (steps, elements). It is None where no such filter comes close.
    """
    moving = given.std(axis=0) > 1e-9
    if len(given) < 10 or not moving.any():
        return None
    given, taken = (x[:, moving] / given[:, moving].std(axis=0) for x in (given, taken))
    lags = np.arange(1, min(TAPS, len(given) // 3))
    older = np.stack([(given[lags[-1] - lag : -lag] - given[lags[-1] :]).ravel() for lag in lags], axis=1)
    change = (taken - given)[lags[-1] :].ravel()
    weights = np.linalg.lstsq(older, change, rcond=None)[0]
    return float(weights @ lags) if np.mean((older @ weights - change) ** 2) < 0.25 else None
