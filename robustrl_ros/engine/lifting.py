"""A loop in which the shifts spare some joints or signals, to test whether those are why an episode fails."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from robustrl_ros.core.frame import Frame
from robustrl_ros.core.state import State
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.loop import Loop
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.rollout import Rollout
from robustrl_ros.engine.runner import Runner


class _SparingLoop(Loop):
    joints: np.ndarray  # whether each is spared: it is sensed truly and at once, and gets its own newest target
    spared_signals: Sequence[str]

    def observe(self, victim: State | None = None) -> Frame:
        seen, true = super().observe(victim), self.frame.signals
        clean = {name: true[name] for name in self.spared_signals}
        for name in {"joint_position", "joint_velocity"} - clean.keys() if self.joints.any() else ():
            clean[name] = np.where(self.joints, true[name], seen.signals[name])
        self.observation = seen.with_signals(clean)
        return self.observation

    def send(self, command: Frame, victim: State | None = None) -> Frame:
        shifted = super().send(command, victim)
        if self.joints.any():
            self.plant.overrule("joint_target", self.joints, command.signals["joint_target"])
        return shifted


def sparing(runner: Runner, condition: Condition, seed: int, joints: Sequence[str], signals: Sequence[str]) -> Rollout:
    plan = runner.plan
    loop = _SparingLoop(plan, runner.plant, condition, [seed])
    loop.joints, loop.spared_signals = np.isin(list(plan.robot.joints) if plan.robot else [], joints), signals
    return Rollout(loop, Agent(plan, runner.policy, condition, [seed]))
