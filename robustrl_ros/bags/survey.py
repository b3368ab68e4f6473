"""One pass over a bag, measuring each topic that a robot's sensors could be on."""

from __future__ import annotations

import collections
import re
from collections.abc import Mapping, Sequence

import numpy as np

from robustrl_ros.bags.definitions import Topic
from robustrl_ros.bags.edges import EDGES, Edges
from robustrl_ros.bags.frames import Frames, signal_in, stamp_in
from robustrl_ros.bags.reading import BagReader
from robustrl_ros.bags.streams import Fit, Pairing, Sample, Stream
from robustrl_ros.core.errors import InputError, unknown
from robustrl_ros.core.serialised import Malformed, Shape
from robustrl_ros.drivers.unitree import MOTORS

JOINT_STATE, LOWSTATE = "sensor_msgs/msg/JointState", "unitree_hg/msg/LowState"
MAX_TOPICS = 100  # that are measured at once
_SIGNALS = {
    JOINT_STATE: ("joint_position", "joint_velocity"),
    "sensor_msgs/msg/Imu": ("orientation", "angular_velocity"),
    "nav_msgs/msg/Odometry": ("linear_velocity",),
    LOWSTATE: (),
}
_IN_LOWSTATE = {
    "joint_position": "motor_state.q", "joint_velocity": "motor_state.dq",
    "orientation": "imu_state.quaternion", "angular_velocity": "imu_state.gyroscope",
}  # fmt: skip
_NOT_SENSED = re.compile(r"cmd|command|desired|target|goal|external")
_TRUTH = "/emulator/truth/"


def _sample(topic: Topic, shape: Shape, time: int, data: bytes) -> Sample:
    try:
        if topic.kind == LOWSTATE:
            signals = {name: shape.numbers[path].read(data)[:MOTORS].copy() for name, path in _IN_LOWSTATE.items()}
            return Sample(int(shape.numbers["tick"].read(data)[0]) * 1_000_000, time, signals)
        signals = {name: signal_in(name, shape, data) for name in _SIGNALS.get(topic.kind, ())}
        if "orientation" in signals and not np.count_nonzero(signals["orientation"]):
            del signals["orientation"]  # this IMU does not estimate one
        return Sample(stamp_in(shape, data) or time, time, signals)
    except (KeyError, IndexError):
        raise Malformed("it has no header, or not the fields of its type") from None


class Survey:
    def __init__(
        self, bag: BagReader, topics: Sequence[str], references: Mapping[str, str], still: bool, condition: str
    ) -> None:
        """`topics`, if there are any, are the only ones measured. `references` gives the true copy of a topic."""
        self._chosen, self._references, self._still = [*topics, *references], dict(references), still
        self.edges, self.kinds = Edges(condition, still), dict[str, str]()
        self.joints: set[str] = set()
        self._streams: dict[str, Stream] = {}
        self._pairings: dict[str, Pairing] = {}
        self._roles: dict[str, list[tuple[str, bool]]] = {}  # the streams that a topic feeds, and whether as truth
        frames, unread = Frames(*EDGES), collections.Counter[tuple[str, str]]()
        for topic, time, data in bag:
            try:
                if topic.name not in self.kinds:
                    self.kinds[topic.name] = topic.kind
                    if topic.kind == JOINT_STATE:
                        self.joints.update(topic.shapes.of(data).texts.get("name", ()))
                if not self._chosen and (recorded := frames.add(topic, time, data)):
                    self.edges.add(recorded)
                if not self.edges.conditions:
                    self._add(topic, time, data)
            except Malformed as error:
                unread[topic.name, str(error)[:80]] += 1
        bag.warnings += [f"{n:,} messages on {name} were left out: {why}" for (name, why), n in unread.most_common(10)]
        for name in (*self._chosen, *references.values()):
            if name not in self.kinds:
                raise InputError(unknown("topic", name, self.kinds))

    def fits(self) -> list[Fit]:
        return [fit for stream in self._streams.values() if (fit := stream.fit())]

    def _meet(self, topic: Topic) -> list[tuple[str, bool]]:
        name = topic.name
        shifted = name.replace(_TRUTH, "/")  # a stand-in records the true copy first
        if shifted != name and name not in self._chosen and (shifted in self._chosen or not self._chosen):
            self._references.setdefault(shifted, name)
        roles = [(seen, True) for seen, true in self._references.items() if true == name]
        usual = not self._chosen and not roles and topic.kind in _SIGNALS and not _NOT_SENSED.search(name)
        if name in self._chosen or name in self._references or (usual and len(self._streams) < MAX_TOPICS):
            roles.append((name, False))
        for own in (own for own, _ in roles if own not in self._streams):
            stream = self._streams[own] = Stream(own, still=self._still and own not in self._references)
            if own in self._references:
                self._pairings[own] = Pairing(stream)
                stream.overtaking = (0.002 if _TRUTH in self._references[own] else 1e-4, False)
            else:
                stream.one_clock = topic.kind != LOWSTATE
        return roles

    def _add(self, topic: Topic, time: int, data: bytes) -> None:
        if topic.name not in self._roles:
            self._roles[topic.name] = self._meet(topic)
        for name, true in self._roles[topic.name]:
            shape, stream = topic.shapes.of(data), self._streams[name]
            sample = _sample(topic, shape, time, data)
            stream.joints = stream.joints or tuple(shape.texts.get("name", ()))
            if name in self._pairings:
                self._pairings[name].add(sample, true)
            else:
                stream.one_clock &= sample.sampled != time  # it has no stamp, or the bag runs on the stamps
                stream.add(sample)
