"""The policy node."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.frame import Frame
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.standing import standing_runner, with_no_command
from robustrl_ros.nodes.base import HarnessNode, first
from robustrl_ros.nodes.graph import POLICY
from robustrl_ros.nodes.process import Process
from robustrl_ros.nodes.severity import SeverityParameters
from robustrl_ros.nodes.stages import state_publisher
from robustrl_ros.nodes.timers import Alarm
from robustrl_ros.nodes.wire import STANDING, Tick


class PolicyNode(HarnessNode):
    role = POLICY

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self.policy = self.runner.policy  # loaded now, so that no episode waits for it
        self._standing = standing_runner(self.plan)
        self._standing_policy = self._standing and self._standing.policy
        observations, commands = self.edges()
        self.send = self.publish_edge(commands, self.interface.actions, self.readers())
        self.tell = state_publisher(self)
        self.subscribe_edge(observations, self.interface.observations, self._hear)
        self._wake = Alarm(self, self.guarded(self._act))
        self._newest: tuple[Frame, Tick] | None = None
        self.agent: Agent
        self._origin: int | None = None  # the stamp at which the policy's clock began
        self._stands = False  # the standing policy is in charge
        self._severities = SeverityParameters(self, ("policy",), lambda new: self.agent.shifts.set_severities(new))

    def reset(self, condition: Condition, seed: int) -> None:
        """A robot that is balancing cannot have its policy's history emptied, or its gait's clock set back.

        But a policy that takes over from another starts afresh.
        """
        stands, stood = bool(self._standing) and self.episode == STANDING, self._stands
        state = self.agent.state if self.continues and self._origin is not None and stands == stood else None
        self._stands, self._newest = stands, None
        if stands and self._standing and self._standing_policy:
            self.agent = Agent(self._standing.plan, self._standing_policy, condition, [seed])
        else:
            if condition.shifts:
                self._severities.begin_episode()
            self.agent = Agent(self.plan, self.policy, condition, [seed], self._severities.current)
            for context in self.agent.shifts.contexts:
                context.share = condition.share
        if state is None:
            self._origin = None
        else:
            self.agent.state = state

    def readings(self) -> dict[str, float]:
        return first(self.agent.readings())

    def _hear(self, frame: Frame, tick: Tick) -> None:
        if self.accepts(tick) and not tick.last:
            self._newest = (frame, tick)
            if self.lockstep:
                self._act()
            else:  # after the frames that are already queued, so that a slow policy skips them
                self._wake.set(0)

    def _act(self) -> None:
        if self._newest is None or not self.running:
            return
        (frame, tick), self._newest = self._newest, None
        if self.plan.real:
            self._origin = self._origin or tick.stamp - tick.now
            self.agent.epoch = tick.stamp - tick.now - self._origin
        given = with_no_command(frame) if self._stands else frame
        command = self.agent.act(given, tick.step, np.array([tick.now]) if self.lockstep else frame.due)
        self.step = tick.step
        seen = {
            name: frame.signals[name]
            for name, s in self.interface.observations.items()
            if s.kind != "image" or self.interface.is_gymnasium
        }
        self.tell({"policy": self.agent.state, "seen": seen}, frame, tick)
        self.send(command, tick, self.readings())
