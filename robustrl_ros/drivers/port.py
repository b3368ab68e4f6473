"""A robot's own topics, in the harness's terms. The bridge and the safe stop each have a port."""

from __future__ import annotations

import math
import pkgutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Signal
from robustrl_ros.drivers.inbox import Inbox
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.hardware import Hardware

if TYPE_CHECKING:
    from robustrl_ros.robots.odometry import LegOdometry

STATE_DEPTH = 128


class Port:
    """A subclass writes `decode`, `encode` and `safe_stop`. Signals here have no batch axis."""

    packages: ClassVar[tuple[str, ...]] = ()  # the maker's, which `interfaces.provide` must have made importable
    balances: ClassVar[bool] = False  # it needs its policy even to stand still
    needs_hoist: ClassVar[bool] = False  # it cannot get up by itself, and falls when it goes limp
    stop_repeats: ClassVar[float] = 3  # how often the safe stop is sent
    stop_name: ClassVar[str] = "holding its pose"
    silence_hint: ClassVar[str] = ""  # what may have made its state stop
    procedures: ClassVar[Mapping[str, tuple[str, tuple[str, ...]]]] = {}
    """By the operator's word, which names a generator method: the phase meanwhile, and those that it may start from."""

    def __init__(
        self, node: Node, robot: Robot, hardware: Hardware, state_type: Any, command_type: Any, depth: int, mute: bool
    ) -> None:
        """`node` must be in no executor. `depth` states may come between two polls. A `mute` port has no publisher."""
        self.node, self.robot, self.hardware = node, robot, hardware
        self.state = Inbox(node, state_type, hardware.state_name, depth)
        self.command_type, self.command_topic = command_type, hardware.topic(hardware.command_topic)
        self.publisher = (
            None if mute or hardware.dry_run else node.create_publisher(command_type, self.command_topic, 1)
        )
        self.signals: dict[str, np.ndarray] = {}
        self.needed: list[Inbox] = []  # the slower topics that must keep coming
        self.cameras: dict[str, Any] = {}  # each one's CameraInfo
        self.commands: Inbox | None = None
        self.fresh = self.foreign = -math.inf  # when a new, sound state last came; and someone else's command
        self.flaw = ""  # of the last state that was not sound
        self.simulated = False  # its state shows that it comes from a maker's simulator
        self.buttons: frozenset[str] = frozenset()  # that are down on its remote
        self.words: list[str] = []  # what the operator has said through the robot
        self.deadman: str | None = None  # the button that must be held
        self.odometry: LegOdometry | None = None
        self._own, self._polled = 0, time.monotonic()
        self.forget()

    def equip(self, spun: Node | None, observations: Sequence[str], reads: frozenset[str], dt: float) -> None:
        """Add all that the safe stop does without. Services and actions go on `spun`, where there is one."""
        self.commands = Inbox(self.node, self.command_type, self.command_topic, STATE_DEPTH)
        if self.robot.feet:
            from robustrl_ros.robots.odometry import LegOdometry  # which loads MuJoCo

            self.odometry = LegOdometry(self.robot)

    def watch(self, cameras: Mapping[str, Signal], dt: float) -> None:
        """Add the task's cameras."""

    def decode(self, messages: list[bytes]) -> bool:
        """Put the newest sound state in `signals`, and say if there was one. Keeps `stamps`, `corrupt` and `work`."""
        raise NotImplementedError

    def encode(self, command: Signals) -> Any:
        raise NotImplementedError

    def safe_stop(self) -> Any:
        """The message that makes the robot safe."""
        raise NotImplementedError

    def prepare(self) -> Iterator[None]:
        """What comes before the move to the default pose. It yields while it waits, and raises `RunError`."""
        yield from ()

    def batched(self) -> dict[str, np.ndarray]:
        """Its signals as a batch of one, as the gate takes them."""
        return {name: x[None] for name, x in self.signals.items()}

    def steering(self) -> np.ndarray:
        """The velocity that the operator asks for, where its settings have `steering_limits`."""
        raise NotImplementedError

    def fault(self) -> str:
        """A reason to stop that the gate cannot see."""
        return ""

    def problems(self) -> list[str]:
        """Reasons not to arm, besides those that any robot can have."""
        return []

    def poll(self) -> None:
        before, self._polled = self._polled, time.monotonic()
        if (messages := self.state.take()) and self.decode(messages):
            age = time.time_ns() - self.state.arrival if self.state.arrival else 0
            self._ages += [age] * bool(age)
            # From when it came, so that the time between polls does not add to the watchdog's.
            self.fresh = before if self.flaw else max(time.monotonic() - max(age, 0) / 1e9, before)
        if self.commands:
            self._own -= len(self.commands.take())  # neither maker's message says who sent it
            if self._own < 0:
                self._own, self.foreign = 0, time.monotonic()

    def send(self, command: Signals, stalled: Callable[[], object]) -> None:
        """`stalled` is asked at the last moment, since the safe stop may have acted while the message was made."""
        message = self.encode(command)
        if not stalled():
            self._publish(message)

    def stop(self) -> None:
        self._publish(self.safe_stop())

    def _publish(self, message: Any) -> None:
        if self.publisher:
            self.publisher.publish(message)
            self._own += 1

    def flush(self) -> None:
        if self.publisher:
            self.publisher.wait_for_all_acked(Duration(seconds=0.2))

    def forget(self) -> None:
        """Start the record anew."""
        self.stamps: list[float] = []  # s on the robot's own clock, of each sound state
        self.corrupt, self.work = 0, 0.0
        self._ages: list[int] = []

    def link_readings(self) -> dict[str, float]:
        """Of the hop from the robot, since `forget`. Its clock is not ours, so its latency is unknown."""
        gaps = np.diff(self.stamps)
        gaps = gaps[gaps > 0]
        if len(gaps) < 2:
            return {}
        usual = np.median(gaps)
        lost = np.maximum(np.round(gaps / usual) - 1, 0).sum()
        readings = {
            "state_rate": len(gaps) / gaps.sum(), "state_jitter": gaps.std(), "state_loss": lost / (lost + len(gaps)),
            "state_corrupt": self.corrupt / (self.corrupt + len(self.stamps)),
        }  # fmt: skip
        age = {"state_age": np.mean(self._ages) / 1e9} if self._ages else {}
        return {name: float(value) for name, value in (readings | age).items()}


def port_class(hardware: Hardware) -> Any:
    """Its message packages are importable afterwards."""
    from robustrl_ros.drivers.interfaces import provide

    kind = pkgutil.resolve_name(hardware.port)
    provide(*kind.packages)
    return kind
