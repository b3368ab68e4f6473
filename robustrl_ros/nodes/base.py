"""What every node does: read its scenario, acknowledge its leader's orders, and say that it is alive."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from robustrl_ros.core.errors import InputError, RunError, choose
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
from robustrl_ros.nodes.graph import BRIDGE, GATE, OUTPUTS, RECORDER, ROLES, SIMULATOR, Graph
from robustrl_ros.nodes.process import Process
from robustrl_ros.nodes.timers import every
from robustrl_ros.nodes.wire import Tick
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
        self.runner = self._load()
        self.plan = self.runner.plan
        self.graph, self.interface = Graph.of(self.plan), self.plan.interface
        if self.role in (SIMULATOR, BRIDGE, GATE) and self.role not in self.graph.roles:
            raise InputError(f"a scenario with `plant: {self.plan.scenario.plant}` has no {self.role}")
        self.continues = False
        self.lockstep = self.plan.scenario.clock == "lockstep"
        nodes = self.setting("nodes", list(self.graph.roles), "the nodes of this run, which all wait for each other")
        self.peers = [role for role in (choose("node", typed, ROLES) for typed in nodes) if role != self.role]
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

    def _load(self) -> Runner:
        scenario = self.setting("scenario", "", "a path, or the name of a shipped scenario")
        overrides = self.setting("set", [""], "KEY=VALUE overrides of the scenario")
        if not scenario:
            raise InputError(f"{self.role} needs a scenario: add --ros-args -p scenario:=NAME_OR_PATH")
        frozen = self.out / store.CALIBRATION if self.out and self.managed else None
        calibration = load_rollouts(frozen) if frozen and frozen.exists() else None
        stated = load_scenario(scenario, list(filter(None, overrides)))
        if any(is_worst(strongest_unless_named(spec)) for spec in stated.shifts):
            raise InputError("nodes by themselves cannot choose the worst attack; name one, or use `robustrl run`")
        return Runner.load(stated, calibration)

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
        self._listeners += [(publisher, readers + (RECORDER in self.peers)) for publisher in publishers.values()]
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

    def readers(self) -> int:
        """1 if the next node of the loop is among the peers. Without it, nothing is waited for."""
        loop = [role for role in OUTPUTS if role in self.graph.roles or role == self.role]
        return int(loop[(loop.index(self.role) + 1) % len(loop)] in self.peers)

    def connected(self) -> bool:
        if all(publisher.get_subscription_count() >= wanted for publisher, wanted in self._listeners):
            self._listeners = []
        return not self._listeners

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
        conditions = {each.name: each for each in (*self.plan.conditions, *self.plan.rungs)}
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
        own = wire.status(self.role, progress | self.facts())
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
        for role in self.silence.keys() & set(self.peers):
            self.silence[role] += BEAT
            stopping = self._order is not None and self._order["order"] == "stop"
            if self.silence[role] > timeout and self.graph.leader in (role, self.role) and not stopping:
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
