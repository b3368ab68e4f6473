"""Short episodes that show whether a stage or a policy keeps the harness's rules."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from robustrl_ros.core.arrays import Array, like, namespace
from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.seeds import generator
from robustrl_ros.core.stage import Context, Stage
from robustrl_ros.core.state import State, flattened
from robustrl_ros.engine.runner import Runner
from robustrl_ros.policies.base import Policy, PolicySource

SEEDS = (0, 1, 2)
Trace = dict[int, list[np.ndarray]]
"""By seed, and at each step, all that was sensed, handed to the policy and sent to the plant."""


class Probe(Policy, PolicySource):
    """A fixed random linear policy, which fits any plant and has a gradient and a critic."""

    name = "a stand-in policy"
    interface: Interface

    def load(self, interface: Interface) -> Policy:
        probe = Probe()
        probe.interface = interface
        return probe

    def methods(self) -> frozenset[str]:
        return frozenset({"forward", "value"})

    def _mixed(self, signals: Signals, width: int) -> Array:
        x = self.interface.flat_observation(signals)
        weights = like(generator(0, "probe").standard_normal((x.shape[1], width)), x)
        return namespace(x).tanh(0.2 * (x[:, :, None] * weights).sum(axis=1))  # a product's last bit would vary

    def value(self, signals: Signals, state: State) -> Array:
        return self._mixed(signals, 1)[:, 0]

    def forward(self, signals: Signals, state: State) -> Signals:
        driven = self.interface.driven
        if all(signal.continuous for signal in driven.values()):
            return self.interface.from_flat_action(0.2 * self._mixed(signals, sum(s.size for s in driven.values())))
        return {"action": self._mixed(signals, int(np.asarray(driven["action"].high)) + 1)}

    def act(self, signals: Signals, state: State) -> Signals:
        actions = self.forward(signals, state)
        return {name: x if self.interface.actions[name].continuous else x.argmax(1) for name, x in actions.items()}


def _guarded(call: Callable[[], Any], given: Signals, state: State, batch: int) -> Any:
    arrays = {**given, **{f"state[{key!r}]": x for key, x in flattened(state).items()}}
    before = {name: np.copy(x) for name, x in arrays.items()}
    result = call()
    for name, x in arrays.items():
        if np.asarray(x).tobytes() != before[name].tobytes():
            raise RunError(f"it changes {name} in place; make a new array, since others hold the old one")
    for key, x in flattened(state).items():
        if not isinstance(x, np.ndarray) or x.shape[:1] != (batch,):
            raise RunError(f"state[{key!r}] is not an array with a row for each episode")
    return result


def guard_stage(stage: Stage) -> None:
    apply = stage.apply

    def guarded(frame: Frame, context: Context) -> Frame | None:
        emitted = _guarded(lambda: apply(frame, context), frame.signals, context.state, len(frame.due))
        for name, x in frame.signals.items() if isinstance(emitted, Frame) else ():
            y = np.asarray(emitted.signals.get(name))
            if y.shape != x.shape:
                raise RunError(f"it gives {name} the shape {y.shape}, not {x.shape}")
            if y.dtype.kind == "f" and not np.isfinite(y).all():
                raise RunError(f"it makes {name} NaN or infinite")
        return emitted

    vars(stage)["apply"] = guarded


class GuardedPolicy(Policy):
    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def act(self, signals: Signals, state: State) -> Signals | Array:
        return _guarded(lambda: self.policy.act(signals, state), signals, state, len(signals["time"]))


def trace(runner: Runner, seeds: tuple[int, ...] = SEEDS, shifted: bool = True) -> Trace:
    traces: Trace = {seed: [] for seed in seeds}
    plan = runner.plan
    for step in runner.rollout(plan.conditions[-1 if shifted else 0], seeds):
        seen = (*plan.interface.sensed, "learner_reward", "learner_cost")
        parts = [x for name, x in step.sensors.signals.items() if name in seen]
        parts += [*(step.defended.signals[name] for name in plan.interface.sensed), *step.actuators.signals.values()]
        values = np.concatenate([x.reshape(len(x), -1) for x in parts], axis=1, dtype=float)
        for row, episode in enumerate(step.episodes):
            traces[seeds[episode]].append(values[row])
    return traces


def same(first: Trace, second: Mapping[int, list[np.ndarray]], tolerance: float = 0.0) -> bool:
    """For the seeds of `second`."""
    return all(
        len(first[seed]) == len(steps) and np.allclose(first[seed], steps, rtol=tolerance, atol=tolerance)
        for seed, steps in second.items()
    )


def broken_rule(make: Callable[[], Runner]) -> str | None:
    """`make` builds the plug-in anew. Raises `RunError` for a rule that is broken within a step."""
    runner = make()
    first = trace(runner)
    if not same(first, trace(make())):
        return (
            "a seed does not repeat. Draw from context.random(), and keep nothing in a global or on the class: "
            "nothing may outlive an episode"
        )
    if not same(first, trace(runner)):
        return "something outlives an episode: the same object gives other results a second time. Keep it in `state`"
    if not same(first, trace(make(), SEEDS[1:2]), tolerance=1e-4):
        return "an episode depends on the others in its batch; the first axis is the episode"
    return None
