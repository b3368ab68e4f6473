"""What every node does: read its scenario, acknowledge its leader's orders, and say that it is alive."""

from __future__ import annotations

import functools
import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from robustrl_ros.core.errors import InputError, RunError, choose, unknown
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Signal
from robustrl_ros.engine.calibration import load_rollouts
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import load_scenario
from robustrl_ros.messages import cdr
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.camera_info import info_topics, pinhole_info
from robustrl_ros.nodes.codec import Decoder, Encoder
from robustrl_ros.nodes.diagnostics import Diagnostics, Health
from robustrl_ros.nodes.graph import (
    ACTUATOR_DISRUPTOR,
    BRIDGE,
    GATE,
    OUTPUTS,
    POLICY,
    RECORDER,
    ROLES,
    SIMULATOR,
    Graph,
)
from robustrl_ros.nodes.process import Process
from robustrl_ros.nodes.replacing import is_run, load_by_hand, settings_of
from robustrl_ros.nodes.timers import every
from robustrl_ros.nodes.wire import Tick
from robustrl_ros.nodes.wiring import Connections, Wiring
from robustrl_ros.policies.base import named_actions
from robustrl_ros.results import store
from robustrl_ros.runs.worst_attack import is_worst, strongest_unless_named

DEPTH = 256  # of every queue; the simulator never gets further than this ahead of the recorder
BEAT = 0.25  # s


class HarnessNode(Node):
    role: str

    def __init__(self, process: Process) -> None:
        super().__init__(self.role)
        self.process = process
        self.managed: bool = self.setting("managed", False, "started by `robustrl run` or the launch file")
        out = self.setting("out", "", "the results folder")
        self.out = Path(out) if out else None
        typed = self.setting("nodes", [""], "our nodes in this run, which wait for each other; by default all")
        named = list(dict.fromkeys(choose("node", role, ROLES) for role in typed if role))
        self.runner = self._load([*named, self.role] if named else None)
        self.plan = self.runner.plan
        self.graph, self.interface = Graph.of(self.plan), self.plan.interface
        if self.role in (SIMULATOR, BRIDGE, GATE) and self.role not in self.graph.roles:
            raise InputError(f"a scenario with `plant: {self.plan.scenario.plant}` has no {self.role}")
        self.continues = False
        self.lockstep = self.plan.scenario.clock == "lockstep"
        self.peers = [role for role in named or self.graph.roles if role != self.role]
        self.nodes = [self.role, *self.peers]
        settings = {} if self.managed else settings_of(self.plan, self.nodes)
        self.connections = Connections(self.get_fully_qualified_name(), settings, {}, {})
        judges = not self.managed and self.role in (SIMULATOR, RECORDER)
        self.wiring = Wiring(self, self.plan, self.role, self.nodes, self.connections) if judges else None
        self.trial, self.running, self.step, self.stamp = -1, False, -1, 0
        self.reports: dict[str, dict[str, str]] = {}  # each peer's last status
        self.silence: dict[str, float] = {}  # counted in our own beats, so that a pause of the whole machine is none
        self.cameras: dict[str, Any] = {}  # of a plant: each one's CameraInfo
        self._order: dict[str, str] | None = None
        self._obeyed = self.acknowledged = -1
        self._readings: Mapping[str, float] = {}
        self._listeners: list[tuple[Any, int]] = []
        self._status = self.create_publisher(DiagnosticArray, "status", DEPTH)
        self.create_subscription(DiagnosticArray, "status", self.guarded(self._hear_status), DEPTH)
        self.create_subscription(DiagnosticArray, "control", self.guarded(self._hear_order), DEPTH)
        every(self, BEAT, self.guarded(self.beat))
        self._diagnostics = Diagnostics(self, self.plan.scenario.task, self._health)

    def setting(self, name: str, default: Any, description: str) -> Any:
        described = ParameterDescriptor(description=description, read_only=True)
        return self.declare_parameter(name, default, described).value

    def _load(self, nodes: list[str] | None) -> Runner:
        scenario = self.setting("scenario", "", "a path, or the name of a shipped scenario")
        overrides = self.setting("set", [""], "KEY=VALUE overrides of the scenario")
        if not scenario:
            raise InputError(f"{self.role} needs a scenario: add --ros-args -p scenario:=NAME_OR_PATH")
        frozen = self.out / store.CALIBRATION if self.out and self.managed else None
        calibration = load_rollouts(frozen) if frozen and frozen.exists() else None
        stated = load_scenario(scenario, list(filter(None, overrides)))
        if any(is_worst(strongest_unless_named(spec)) for spec in stated.shifts):
            raise InputError("nodes by themselves cannot choose the worst attack; name one, or use `robustrl run`")
        return Runner.load(stated, calibration) if self.managed else load_by_hand(stated, nodes)

    def guarded(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Whatever goes wrong in a callback ends the run, with this node's name."""

        def call(*message: Any) -> None:
            if self.process.ended:
                return
            self.process.busy = (self.role, time.monotonic())
            try:
                callback(*message)
            except (RunError, InputError) as error:
                self.fail(f"{self.role}: {error}")
            except Exception as error:
                self.fail(f"{self.role}: {type(error).__name__}: {error}")
            self.process.busy = None

        return call

    def edges(self) -> tuple[str, str]:
        """The edge that it reads and the one that it writes."""
        return (
            self.setting("input", self.graph.input_of(self.role), "the edge to read"),
            self.setting("output", OUTPUTS[self.role], "the edge to write"),
        )

    def publish_edge(self, edge: str, signals: Mapping[str, Signal], readers: int) -> Callable[..., None]:
        """Returns `send(frame, tick, readings)`. No order is acknowledged until the edge's readers are connected."""
        encoder = Encoder(signals, self.interface.period)
        publishers = {
            p: self.create_publisher(wire.message_type(p), f"{edge}/{p}", DEPTH) for p in wire.parts_of(signals)
        }
        for part, publisher in publishers.items():  # a node of the user's need not read every part
            wanted = readers or (part == wire.COMPANION and bool(signals) and is_run(self.nodes))
            self._listeners.append((publisher, wanted + (RECORDER in self.peers)))
            self.connections.writes.update({part: publisher.topic_name} if signals else {})
        topics = info_topics(signals) if edge == OUTPUTS[SIMULATOR] else {}
        infos = {name: self.create_publisher(CameraInfo, f"{edge}/{topic}", DEPTH) for name, topic in topics.items()}
        self.cameras.update({name: pinhole_info(name, signals[name]) for name in topics})

        def send(frame: Frame, tick: Tick, readings: Mapping[str, float] | None = None) -> None:
            for part, message in encoder.encode(frame, tick, readings or {}, self.plan.real):
                publishers[part].publish(message)
                for name in (name for name, topic in topics.items() if topic == f"{part}/camera_info"):
                    self.cameras[name].header.stamp = wire.to_time(tick.stamp)
                    infos[name].publish(bytes(cdr.serialise(self.cameras[name])))

        return send

    def subscribe_edge(self, edge: str, signals: Mapping[str, Signal], callback: Callable[[Frame, Tick], None]) -> None:
        decoder = Decoder(signals, self.interface.period)

        def hear(part: str, message: bytes) -> None:
            if whole := decoder.add(part, message):
                callback(*whole)

        for part in wire.parts_of(signals):
            heard = self.guarded(functools.partial(hear, part))
            self.create_subscription(wire.message_type(part), f"{edge}/{part}", heard, DEPTH, raw=True)
            self.connections.reads.update({part: self.resolve_topic_name(f"{edge}/{part}")} if signals else {})

    def readers(self) -> int:
        """1 if the next node of the loop is among the peers."""
        loop = [role for role in OUTPUTS if role in self.graph.roles or role == self.role]
        return int(loop[(loop.index(self.role) + 1) % len(loop)] in self.peers)

    def connected(self) -> bool:
        if all(publisher.get_subscription_count() >= wanted for publisher, wanted in self._listeners):
            self._listeners = []
        return (not self.wiring or self.wiring.closed(self.reports)) and not self._listeners

    def awaited(self) -> str:
        """What it waits for before its first episode, besides our other nodes."""
        unread = [publisher.topic_name for publisher, n in self._listeners if publisher.get_subscription_count() < n]
        return (self.wiring and self.wiring.awaited) or (f"a reader of {unread[-1]}" if unread else "")

    def checked_command(self, frame: Frame, tick: Tick) -> Frame:
        """A command as our policy node would have sent it, since in a run by hand it may be the user's."""
        if self.managed:
            return frame
        for name in frame.signals.keys() - self.interface.actions.keys():
            raise RunError(f"a command came with an {unknown('action', name, self.interface.actions)}")
        actions = named_actions(frame.signals, self.interface, 1)
        for name, signal in self.interface.driven.items():
            if name not in actions:
                raise RunError(f"a command came without a {name} of shape {signal.shape}")
            if not np.isfinite(actions[name]).all():
                raise RunError(f"a command came with NaN or infinity in {name} at step {tick.step}")
        # The user's policy repeats the `due` of the frame that it answers, which a delay on that frame has moved.
        repeated = self.lockstep and POLICY not in self.peers and ACTUATOR_DISRUPTOR not in self.peers
        return Frame(actions, frame.sampled, np.array([tick.now]) if repeated else frame.due)

    def accepts(self, tick: Tick) -> bool:
        """Whether to act on a frame. One of a new episode starts it, so a node also works with no orders at all."""
        if tick.trial > self.trial:
            self.continues = tick.continues
            self._start(tick.trial, tick.condition, tick.episode, tick.seed)
        if tick.trial < self.trial or not self.running:
            return False
        self.stamp = max(self.stamp, tick.stamp)
        return True

    def _start(self, trial: int, condition: str, episode: int, seed: int) -> None:
        conditions = {each.name: each for each in (*self.plan.conditions, *self.plan.rungs, self.plan.between)}
        self.condition = conditions[choose("condition", condition, conditions)]
        self.trial, self.episode, self.running, self.step, self._readings = trial, episode, True, -1, {}
        self.reset(self.condition, seed)

    def reset(self, condition: Condition, seed: int) -> None:
        """Forget the last episode, and make ready for this one."""
        raise NotImplementedError

    def readings(self) -> dict[str, float]:
        """The episode's doses so far, by column."""
        return {}

    def facts(self) -> dict[str, Any]:
        """What it adds to its status."""
        return {}

    def concern(self) -> str:
        """What makes its entry on `/diagnostics` a warning."""
        return ""

    def _health(self) -> Health:
        stamp = time.time_ns() if self.plan.real else self.stamp
        if not self.running:
            facts = self.facts()
            return Health(stamp, facts.get("phase", "between episodes"), facts, self.concern())
        place = {"condition": self.condition.name, "episode": self.episode, "step": self.step}
        summary = f"{self.condition.name} episode {self.episode}"
        return Health(stamp, summary, place | self.facts() | self.readings(), self.concern())

    def settled(self) -> bool:
        """Whether it is done with the episode that has ended."""
        return True

    def _hear_order(self, message: DiagnosticArray) -> None:
        self._order = wire.values_of(message.status[0]) | {"order": message.status[0].name}
        self.stamp = max(self.stamp, wire.stamp_of(message))
        self.obey()

    def obey(self) -> None:
        order = self._order
        if order is None or (sequence := int(order["sequence"])) == self.acknowledged or not self.connected():
            return
        if sequence != self._obeyed:
            self._obeyed = sequence
            if order["order"] == "reset":
                self._start(int(order["trial"]), order["condition"], int(order["episode"]), int(order["seed"]))
            elif order["order"] == "end":
                self._readings = self.readings()
        if order["order"] == "end" and not self.settled():
            return
        self.running, self.acknowledged = order["order"] == "reset", sequence
        self.announce()
        if order["order"] == "stop" and self.role != self.graph.leader:
            self.process.finish(self.role)

    def announce(self, *more: DiagnosticStatus, failure: str = "") -> None:
        progress = {"acknowledged": self.acknowledged, "trial": self.trial, "step": self.step}
        wiring = {} if self.managed else {"wiring": json.dumps(self.connections)}
        own = wire.status(self.role, progress | wiring | self.facts())
        own.level, own.message = DiagnosticStatus.ERROR if failure else DiagnosticStatus.OK, failure
        message = DiagnosticArray(status=[own, wire.status("readings", self._readings), *more])
        message.header.stamp = wire.to_time(self.stamp)
        self._status.publish(message)

    def _hear_status(self, message: DiagnosticArray) -> None:
        role = message.status[0].name
        if message.status[0].level == DiagnosticStatus.ERROR:
            self.process.fail(message.status[0].message, own=False)
            return
        self.reports[role] = wire.values_of(message.status[0])
        self.silence[role] = 0.0
        self.heard(role, message)

    def heard(self, role: str, message: DiagnosticArray) -> None:
        """A node's status has come."""

    def beat(self) -> None:
        self.announce()
        self.obey()
        timeout = self.plan.scenario.timeout
        grace = 4 * BEAT * (self.lockstep and self.role == RECORDER)  # for a composed loop to name the node that hangs
        for role in self.silence.keys() & set(self.peers):
            self.silence[role] += BEAT
            stopping = self._order is not None and self._order["order"] == "stop"
            if self.silence[role] > timeout + grace and self.graph.leader in (role, self.role) and not stopping:
                self.fail(f"{role} has died or hung: it has been silent for {timeout:g} s (the scenario's `timeout`)")

    def fail(self, reason: str) -> None:
        self.process.fail(reason, own=True)
        self.announce(failure=reason)
        self._diagnostics.fail(reason, time.time_ns() if self.plan.real else self.stamp)

    def flush(self) -> None:
        """Give the last status time to arrive."""
        self._status.wait_for_all_acked(Duration(seconds=0.2))

    def close(self) -> None:
        """The process is about to exit."""


def first(readings: Mapping[str, Any]) -> dict[str, float]:
    """The readings of a batch of one."""
    return {column: values[0].item() for column, values in readings.items()}
