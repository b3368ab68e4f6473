"""What a defense costs in time: the computing, and the lag that it gives the signals."""

from __future__ import annotations

import time
from typing import TypedDict, cast

import numpy as np

from robustrl_ros.core.arrays import per_row
from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.stage import Rollouts, Slot
from robustrl_ros.core.state import flattened
from robustrl_ros.defenses.base import Defense
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.runner import Runner

STEPS = 400
_NUDGE = 1e-8


class Latency(TypedDict):
    compute: float | None  # seconds of CPU for one frame of one episode
    lag: float | None  # seconds; None where its output does not follow small changes


def measure_latencies(runner: Runner) -> dict[str, Latency]:
    """For each of the plan's defenses, by its label, from the start of the longest clean episode."""
    return {slot.label: _measure(runner, slot, runner.clean_episodes()) for slot in runner.plan.defenses}


def _measure(runner: Runner, slot: Slot, rollouts: Rollouts) -> Latency:
    defense, interface = slot.stage, runner.plan.interface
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
        more = _acting_time(runner, True, frames) - _acting_time(runner, False, frames)
        return {"compute": max(more, 0.0), "lag": 0.0}
    chain, start = Chain([slot], interface, [0], waits=False), time.process_time()
    for step, frame in enumerate(frames):
        chain.lockstep(frame, step, frame.due)
    return {"compute": (time.process_time() - start) / len(frames), "lag": _lag(slot, interface, frames)}


def _acting_time(runner: Runner, around: bool, frames: list[Frame]) -> float:
    agent, start = Agent(runner.plan, runner.policy, Condition("timed", defended=around), [0]), time.process_time()
    for step, frame in enumerate(frames):
        agent.act(frame, step, frame.due)
    return (time.process_time() - start) / len(frames)


def _lag(slot: Slot, interface: Interface, frames: list[Frame]) -> float | None:
    """How far, in seconds, its output trails a slow drift: a linear filter's group delay, or a held frame's mean age.

    Three copies of the episode go through it: as it is, with a tiny constant added, and with a tiny ramp added.
    """
    chain, gain, behind = Chain([slot], interface, [0] * 3, waits=False), 0.0, 0.0
    names = list(cast(Defense, slot.stage)._targets)
    for step, frame in enumerate(frames):
        three, nudges = frame.take(np.zeros(3, dtype=int)), _NUDGE * np.array([0, 1, step / len(frames)])
        nudged = {name: three.signals[name] + per_row(nudges, three.signals[name]) for name in names}
        handed = chain.lockstep(three.with_signals(nudged), step, three.due).signals
        if step >= len(frames) // 2:  # once it has settled
            _, constant, ramp = sum((handed[name] - handed[name][0]).reshape(3, -1).mean(axis=1) for name in names)  # type: ignore[misc]
            gain, behind = gain + constant, behind + step * constant - len(frames) * ramp
    if not any(key.rpartition("|")[2] != "hemisphere" for key in flattened(chain.states())):
        return 0.0  # it remembers nothing
    return round(float(behind / gain) * interface.dt, 6) + 0.0 if gain > 0.01 * _NUDGE * len(frames) else None
