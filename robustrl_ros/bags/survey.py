"""One pass over a bag, measuring each publisher on the topics that a robot's sensors could be on."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Mapping, Sequence

import numpy as np

from robustrl_ros.bags.definitions import Topic
from robustrl_ros.bags.edges import EDGES, Edges
from robustrl_ros.bags.frames import Frames
from robustrl_ros.bags.reading import BagReader
from robustrl_ros.bags.streams import MAX_WAITING, Fit, Pairing, Sample, Stream
from robustrl_ros.core.errors import InputError, unknown
from robustrl_ros.core.units import SECOND
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.messages.frames import STANDARD_SIGNALS
from robustrl_ros.messages.makers import RobotState, traits_of
from robustrl_ros.messages.serialised import FieldMap
from robustrl_ros.robots.robot_file import load_robot

JOINT_STATE, IMU = "sensor_msgs/msg/JointState", "sensor_msgs/msg/Imu"
MAX_PUBLISHERS = 100  # that are measured at once
_SIGNALS = {
    JOINT_STATE: ("joint_position", "joint_velocity"),
    IMU: ("orientation", "angular_velocity"),
    "nav_msgs/msg/Odometry": ("linear_velocity",),
}
_NOT_SENSED = re.compile(r"cmd|command|desired|target|goal|external")
TRUTH = "/emulator/truth/"

Publisher = tuple[str, str, frozenset[str]]
"""A bag does not say who sent a message, so this goes by its topic, its frame and the joints that it names."""


def _joint_state(signals: dict[str, np.ndarray], names: Sequence[str]) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    """A field may be empty. One of another length than the names cannot be matched with them."""
    joints = tuple(names or (f"#{n}" for n in range(max(map(len, signals.values())))))
    if len(set(joints)) < len(joints):
        raise Malformed("it names a joint twice")
    unknown = np.full(len(joints), np.nan)
    return {name: x if len(x) == len(joints) else unknown for name, x in signals.items() if len(x)}, joints


def robot_of(state: RobotState, fields: FieldMap, data: bytes) -> str:
    """The bundled robot that sent this message."""
    if not (variants := state.variants):
        return state.robot
    return variants.robots.get(int(fields.numbers[variants.field].read(data)[0]), state.robot)


@functools.cache
def _joints_of(robot: str) -> tuple[str, ...]:
    return tuple(load_robot(robot).joints)


def _robot_state(state: RobotState, fields: FieldMap, time: int, data: bytes) -> Sample:
    joints = _joints_of(state.robot)
    signals = {name: fields.numbers[path].read(data).copy() for name, path in state.signals.items()}
    signals |= {name: x[: len(joints)] for name, x in signals.items() if name.startswith("joint_")}
    sample = Sample(int(fields.numbers[state.tick].read(data)[0]) * state.tick_length, time, signals, joints)
    return sample.ordered(_joints_of(robot_of(state, fields, data)))


def _sample(topic: Topic, fields: FieldMap, time: int, data: bytes) -> Sample:
    def read(*paths: str) -> np.ndarray:
        return np.concatenate([fields.numbers[path].read(data) for path in paths])

    try:
        if state := traits_of(topic.kind).state:
            return _robot_state(state, fields, time, data)
        sampled = int(read("header.stamp.sec")[0]) * SECOND + int(read("header.stamp.nanosec")[0]) or time
        signals = {name: read(*STANDARD_SIGNALS[name][1]) for name in _SIGNALS.get(topic.kind, ())}
        if topic.kind == JOINT_STATE:
            return Sample(sampled, time, *_joint_state(signals, fields.texts.get("name", ())))
        if topic.kind == IMU:  # a covariance that starts with -1 says that this IMU does not estimate the signal
            given = {name: read(f"{name}_covariance")[0] != -1 for name in signals}
            given["orientation"] &= bool(np.count_nonzero(signals["orientation"]))
            signals = {name: x for name, x in signals.items() if given[name]}
        return Sample(sampled, time, signals)
    except (KeyError, IndexError):
        raise Malformed("it has no header, or not the fields of its type") from None


def _label(publisher: Publisher, joints: Sequence[str]) -> str:
    topic, frame, _ = publisher
    named = joints if len(joints) < 3 else (f"{joints[0]} to {joints[-1]}",)
    return f"{topic} ({', '.join(filter(None, (frame, *named))) or 'no frame'})"


class Survey:
    def __init__(
        self, bag: BagReader, topics: Sequence[str], references: Mapping[str, str], still: bool, condition: str
    ) -> None:
        """`topics`, if there are any, are the only ones measured. `references` gives the true copy of a topic."""
        self._chosen, self._references, self._still = [*topics, *references], dict(references), still
        self.edges, self.kinds = Edges(condition, still), dict[str, str]()
        self.joints: set[str] = set()
        self.robot: str | None = None  # that the bag is of, where it holds a maker's state message
        self._warnings = bag.warnings
        self._streams: dict[Publisher, Stream] = {}
        self._pairings: dict[Publisher, Pairing] = {}
        self._roles: dict[str, list[tuple[str, bool]]] = {}  # the topics that a topic serves, and whether as truth
        self._true = collections.defaultdict[str, collections.deque[Sample]](
            lambda: collections.deque(maxlen=MAX_WAITING)
        )
        frames, unread = Frames(*EDGES), collections.Counter[tuple[str, str]]()
        for topic, time, data in bag:
            try:
                if topic.name not in self.kinds:
                    self.kinds[topic.name] = topic.kind
                    if topic.kind == JOINT_STATE:
                        self.joints.update(topic.fields.of(data).texts.get("name", ()))
                    elif not self.robot and (state := traits_of(topic.kind).state):
                        self.robot = robot_of(state, topic.fields.of(data), data)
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
        fits, mixed = list[Fit](), list[Fit]()
        for publisher, stream in self._streams.items():
            if not (fit := stream.fit()):
                continue
            others = [other for other in self._streams if other[0] == publisher[0] and other != publisher]
            fit.source = _label(publisher, fit.joints) if others else publisher[0]
            # A gap may then be a message that left a joint out, or one that was lost.
            fit.loss_known = not fit.link.loss or not any(other[2] & publisher[2] for other in others)
            (mixed if fit.link.mixed else fits).append(fit)
        for fit in mixed:
            problem = (
                f"the stamps on {fit.source} are those of several publishers, whose messages cannot be told apart. "
                "Record each on a topic of its own"
            )
            if not set(fit.joints) <= {joint for other in fits for joint in other.joints}:
                raise InputError(problem)
            self._warnings.append(problem)
        return fits

    def _roles_of(self, topic: Topic) -> list[tuple[str, bool]]:
        name = topic.name
        shifted = name.replace(TRUTH, "/")  # a stand-in records the true copy first
        if shifted != name and name not in self._chosen and (shifted in self._chosen or not self._chosen):
            self._references.setdefault(shifted, name)
        roles = [(seen, True) for seen, true in self._references.items() if true == name]
        sensed = topic.kind in _SIGNALS or traits_of(topic.kind).state
        usual = not self._chosen and not roles and sensed and not _NOT_SENSED.search(name)
        return [*roles, (name, False)] if name in self._chosen or name in self._references or usual else roles

    def _open(self, publisher: Publisher, topic: Topic, joints: tuple[str, ...]) -> None:
        name = topic.name
        if len(self._streams) >= MAX_PUBLISHERS:
            raise Malformed(f"they are past the limit of {MAX_PUBLISHERS} publishers; choose with --topic")
        stream = self._streams[publisher] = Stream(name, still=self._still and name not in self._references)
        stream.joints = joints
        if name in self._references:
            pairing = self._pairings[publisher] = Pairing(stream)
            stream.overtaking = (0.002 if TRUTH in self._references[name] else 1e-4, False)
            for earlier in self._true[name]:
                pairing.add(earlier, True)
        else:
            stream.one_clock = not traits_of(topic.kind).state

    def _add(self, topic: Topic, time: int, data: bytes) -> None:
        if topic.name not in self._roles:
            self._roles[topic.name] = self._roles_of(topic)
        for name, true in self._roles[topic.name]:
            fields = topic.fields.of(data)
            sample = _sample(topic, fields, time, data)
            if topic.kind == JOINT_STATE:
                self.joints.update(sample.joints)
            if true:
                self._true[name].append(sample)
                for publisher, pairing in self._pairings.items():
                    if publisher[0] == name:
                        pairing.add(sample, True)
                continue
            frame = " ".join([*fields.texts.get("header.frame_id", ()), *fields.texts.get("child_frame_id", ())])
            if (publisher := (name, frame, frozenset(sample.joints))) not in self._streams:
                self._open(publisher, topic, sample.joints)
            if publisher in self._pairings:
                self._pairings[publisher].add(sample, False)
            else:
                stream = self._streams[publisher]
                stream.one_clock &= sample.sampled != time  # it has no stamp, or the bag runs on the stamps
                stream.add(sample.ordered(stream.joints))
