"""The nodes that put a chain of stages on an edge: the two disruptors, and the defense."""

from __future__ import annotations

import heapq
import itertools
import time
from collections.abc import Callable, Sequence

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.stage import Slot
from robustrl_ros.core.state import State, flattened, nested
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.shifted_plant import observed
from robustrl_ros.nodes.base import HarnessNode, first
from robustrl_ros.nodes.graph import ACTUATOR_DISRUPTOR, DEFENSE, SENSOR_DISRUPTOR, STATES
from robustrl_ros.nodes.process import Process
from robustrl_ros.nodes.severity import SeverityParameters
from robustrl_ros.nodes.timers import Alarm
from robustrl_ros.nodes.wire import Tick


class StageNode(HarnessNode):
    edge: str  # `observation` or `action`

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        source, destination = self.edges()
        signals = self.interface.observations if self.edge == "observation" else self.interface.actions
        self.send = self.publish_edge(destination, signals, self.readers())
        self.subscribe_edge(source, signals, self._hear)
        self._victims = self.graph.watched.get(self.role, ())
        for victim in self._victims:
            self.subscribe_edge(STATES[victim], {}, lambda *state, victim=victim: self._hear_victim(victim, *state))
        self._alarm, self._count = Alarm(self, self.guarded(self._release)), itertools.count()

    def slots(self, condition: Condition) -> Sequence[Slot]:
        raise NotImplementedError

    def reset(self, condition: Condition, seed: int) -> None:
        self.chain = Chain(self.slots(condition), self.interface, [seed], waits=self.edge == "observation")
        self._watches = any(slot.stage.watches_victim for slot in self.chain.slots)
        self._states: dict[str, tuple[int, State]] = dict.fromkeys(self._victims, (-1, {}))
        self._unanswered: tuple[Frame, Tick] | None = None
        self._delayed: list[tuple[int, int, int, Frame, Tick]] = []  # a heap, by when each is due

    def readings(self) -> dict[str, float]:
        return first(self.chain.readings())

    def emit(self, frame: Frame, tick: Tick) -> None:
        if tick.step > self.step:  # stamps never go back, so a frame that has been overtaken is of no use
            self.step = tick.step
            self.send(frame, tick, self.readings())

    def _hear(self, frame: Frame, tick: Tick) -> None:
        if not self.accepts(tick) or tick.last:
            return
        frame = observed(frame, self.interface) if self.edge == "observation" else self.checked_command(frame, tick)
        if self.lockstep:
            self._unanswered = (frame, tick)
            self._answer()
        else:
            self._pass_on(time.monotonic_ns(), 0, frame, tick)

    def _hear_victim(self, victim: str, frame: Frame, tick: Tick) -> None:
        if self.accepts(tick):
            self._states[victim] = (tick.step, nested(frame.signals))
            self._answer()

    def _victim(self) -> State:
        known = {key: value for _, state in self._states.values() for key, value in state.items()}
        return {key: value for key, value in known.items() if key != "seen" or self.edge == "action"}

    def _answer(self) -> None:
        """In lockstep an attacker waits for its victim's state: the last step's before the policy, this one's after."""
        if self._unanswered is None:
            return
        frame, tick = self._unanswered
        needed = tick.step - (self.edge == "observation")
        if not self._watches or all(step >= needed for step, _ in self._states.values()):
            self._unanswered = None
            self.emit(self.chain.lockstep(frame, tick.step, np.array([tick.now]), self._victim()), tick)

    def _pass_on(self, arrived: int, stage: int, frame: Frame, tick: Tick) -> None:
        """Real time: a delay is a timer, and a frame that is lost is not sent."""
        emitted, stage = self.chain.realtime(frame, tick.step, stage, self._victim())
        if emitted is None:
            return
        if (lag := int(emitted.due[0] - frame.due[0])) <= 0:
            self.emit(emitted, tick)
            return
        heapq.heappush(self._delayed, (arrived + lag, next(self._count), stage, emitted, tick))
        self._alarm.set(self._delayed[0][0])

    def _release(self) -> None:
        while self.running and self._delayed and self._delayed[0][0] <= time.monotonic_ns():
            due, _, stage, frame, tick = heapq.heappop(self._delayed)
            self._pass_on(due, stage, frame, tick)
        if self.running and self._delayed:
            self._alarm.set(self._delayed[0][0])


class DisruptorNode(StageNode):
    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self._severities = SeverityParameters(self, (self.edge,), lambda new: self.chain.set_severities(new))
        for slot in self.plan.shifts_on(self.edge):
            slot.stage.warm_up()

    def reset(self, condition: Condition, seed: int) -> None:
        if condition.shifts:
            self._severities.begin_episode()
        super().reset(condition, seed)
        self.chain.set_severities(self._severities.current)
        for context in self.chain.contexts:
            context.share = condition.share

    def slots(self, condition: Condition) -> Sequence[Slot]:
        return self.plan.shifts_on(self.edge, condition)


class SensorDisruptorNode(DisruptorNode):
    role, edge = SENSOR_DISRUPTOR, "observation"


class ActuatorDisruptorNode(DisruptorNode):
    role, edge = ACTUATOR_DISRUPTOR, "action"


class DefenseNode(StageNode):
    role, edge = DEFENSE, "observation"

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self.tell = state_publisher(self)

    def slots(self, condition: Condition) -> Sequence[Slot]:
        return self.plan.defenses_on(self.edge, condition)

    def emit(self, frame: Frame, tick: Tick) -> None:
        self.tell({"defenses": self.chain.states()}, frame, tick)
        super().emit(frame, tick)


def state_publisher(node: HarnessNode) -> Callable[[State, Frame, Tick], None]:
    """What publishes a node's state for its attackers. It does nothing where there are none."""
    watchers = node.graph.watchers_of(node.role)
    if not watchers:
        return lambda *_: None
    send = node.publish_edge(STATES[node.role], {}, sum(watcher in node.peers for watcher in watchers))
    return lambda state, frame, tick: send(Frame(flattened(state), frame.sampled, frame.due), tick)
