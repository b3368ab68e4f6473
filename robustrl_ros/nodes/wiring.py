"""Who reads and writes each edge of a run by hand, from ROS's graph. The first frame waits until the loop is closed."""

from __future__ import annotations

import json
import time
from collections.abc import Collection, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from rclpy.node import Node

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.stage import Slot
from robustrl_ros.defenses.base import Defense
from robustrl_ros.engine.plan import Plan
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.graph import OUTPUTS, POLICY, RECORDER, SIMULATOR
from robustrl_ros.shifts.base import Shift
from robustrl_ros.shifts.signal import SignalShift

SETTLING = 0.5  # s for which the user's endpoints must stay as they are, since ROS announces them one by one
_UNKNOWN = "_NODE_NAME_UNKNOWN_"  # until a node has told whose an endpoint is
_SHARED = {"/parameter_events", "/rosout", "/diagnostics", "/tf", "/tf_static"}  # which any node publishes
_ORDER = (*OUTPUTS, RECORDER)


class Connections(NamedTuple):
    """What each of our nodes says of itself in its status, as `wiring`."""

    node: str  # its full name
    settings: Mapping[str, str]
    reads: dict[str, str]  # by part, the topics of the edge that it reads, after remapping
    writes: dict[str, str]


class Wiring:
    def __init__(self, node: Node, plan: Plan, role: str, nodes: Collection[str], own: Connections) -> None:
        self._node, self._plan, self._role, self._own = node, plan, role, own
        self._nodes = [each for each in _ORDER if each in nodes]
        self.own_nodes = {each: "" for each in (SIMULATOR, POLICY) if each not in nodes}
        self.awaited = ""  # what the user has yet to start
        self._seen: tuple[object, float] = (None, 0.0)
        self._closed = False

    def closed(self, reports: Mapping[str, Mapping[str, str]]) -> bool:
        """Whether the first frame would come round. Raises `RunError` where the results would not be true."""
        if self._closed:
            self._refuse_second_writers()
            return True
        self._hear(reports)
        if any(role not in reports and role != self._role for role in self._nodes):
            return False
        self._writers = {role: self._others(own.reads, writing=True) for role, own in self._ours.items()}
        self._readers = {role: self._others(own.writes, writing=False) for role, own in self._ours.items()}
        if (self._writers, self._readers) != self._seen[0]:
            self._seen = ((self._writers, self._readers), time.monotonic())
        names = "".join(name for found in self._writers.values() for name in found)
        if names and (time.monotonic() - self._seen[1] < SETTLING or _UNKNOWN in names):
            self.awaited = "your nodes to finish connecting"
            return False
        self._refuse_shortcuts()
        self._refuse_second_writers()
        self.awaited = next(filter(None, map(self._missing_before, self._ours)), "")
        self._closed = not self.awaited
        return self._closed

    def _hear(self, reports: Mapping[str, Mapping[str, str]]) -> None:
        """A node of the user's may acknowledge under a role's name only where we record nothing."""
        self._ours: dict[str, Connections] = {}
        for role in self._nodes:
            if role == self._role:
                self._ours[role] = self._own
            elif "wiring" in reports.get(role, ()):
                self._ours[role] = theirs = Connections(*json.loads(reports[role]["wiring"]))
                if differ := [key for key, x in self._own.settings.items() if theirs.settings.get(key) != x]:
                    advice = "give every node the same `scenario`, `set` and `nodes`"
                    raise RunError(f"{role} was started with another {', '.join(differ)}; {advice}")
            elif role in reports and self._role == RECORDER:
                raise RunError(f"the node that answers as {role} is not ours, so leave {role} out of `nodes`")
        self._loop = [role for role in self._ours if role != RECORDER]

    def _others(self, topics: Mapping[str, str], writing: bool) -> dict[str, set[str]]:
        """The parts that each node which is not one of ours writes or reads."""
        node, found = self._node, dict[str, set[str]]()
        for part, topic in topics.items():
            endpoints = (node.get_publishers_info_by_topic if writing else node.get_subscriptions_info_by_topic)(topic)
            names = list(map(_name_of, endpoints))
            for own in self._ours.values():
                if own.node in names and topic in (own.writes if writing else own.reads).values():
                    names.remove(own.node)  # only once, since the user's may have the same name
            for name in names:
                found.setdefault(name, set()).add(part)
        return found

    def _refuse_shortcuts(self) -> None:
        """One of our nodes at most reads each topic of the loop."""
        read: dict[str, str] = {}
        for role in self._loop:
            for topic in self._ours[role].reads.values():
                if read.setdefault(topic, role) != role:
                    raise RunError(f"{role} reads {topic}, as {read[topic]} does, so one of them would have no effect")

    def _refuse_second_writers(self) -> None:
        """It is asked again at each order, so that no episode in which two nodes shared a topic is written."""
        for topic in (topic for own in self._ours.values() for topic in own.reads.values()):
            if self._node.count_publishers(topic) > 1:
                names = " and ".join(sorted(map(_name_of, self._node.get_publishers_info_by_topic(topic))))
                raise RunError(f"{names} each publish {topic}. Stop yours, or leave ours out of `nodes`")

    def _missing_before(self, role: str) -> str:
        """What the user has yet to start between one of our nodes and the one before it. It notes what is there."""
        companion, writers = self._ours[role].reads[wire.COMPANION], self._writers[role]
        senders = sorted(name for name, parts in writers.items() if wire.COMPANION in parts)
        if not senders and all(companion not in own.writes.values() for own in self._ours.values()):
            return f"a node of yours that publishes {companion}"
        place = _ORDER.index(role) if role != RECORDER else _ORDER.index(SIMULATOR) + 1
        between = takewhile(lambda each: each not in self._loop, reversed(_ORDER[place:] + _ORDER[:place]))
        replaced = next((each for each in between if each in self.own_nodes), None)
        if writers and (replaced or role != RECORDER):
            self.own_nodes[replaced or f"before {role}"] = ", ".join(sorted(writers))
        if not senders or role == RECORDER:
            return ""
        previous, feeders = self._loop[self._loop.index(role) - 1], self._feeders(senders[0])
        if replaced == POLICY and _ORDER.index(previous) < _ORDER.index(POLICY):
            self._refuse_unreached(previous, feeders)
        if wire.COMPANION not in self._read_by(feeders, previous):
            return f"{senders[0]} to read {self._ours[previous].writes[wire.COMPANION]}"
        return ""

    def _feeders(self, name: str) -> set[str]:
        """A node of the user's, and those of theirs that it listens to, since a policy may be several. No viewer."""
        found, ours = [name], {own.node for own in self._ours.values()}
        for each in found:
            topics = {topic: topic for topic in self._subscriptions(each) - _SHARED}
            found += self._others(topics, writing=True).keys() - ours - {*found}
        return set(found)

    def _subscriptions(self, name: str) -> set[str]:
        namespace, _, short = name.rpartition("/")
        try:
            return {topic for topic, _ in self._node.get_subscriber_names_and_types_by_node(short, namespace or "/")}
        except RuntimeError:  # it has gone, or is a plain DDS program
            return set()

    def _read_by(self, names: set[str], role: str) -> set[str]:
        return {part for name in names for part in self._readers[role].get(name, ())}

    def _refuse_unreached(self, last: str, policy: set[str]) -> None:
        """The user's `policy` must read the edge that `last` writes, and there what each shift and defense changes."""
        topics, read, name = self._ours[last].writes, self._read_by(policy, last), self.own_nodes[POLICY]
        for role in self._loop[: self._loop.index(last)]:
            for part in sorted(self._read_by(policy, role) - read):
                bypass = self._ours[role].writes[part]
                raise RunError(f"{name} reads {bypass}, on which our {last} has not acted; read {topics[part]}")
        tool, objects = map(self._node.resolve_topic_name, ("tool_pose", "objects"))
        for topic in sorted(topic for each in policy for topic in self._subscriptions(each)):
            if self._plan.shifts_on("observation") and (topic in ("/tf", tool) or topic.startswith(f"{objects}/")):
                raise RunError(f"{name} reads {topic}, which holds the true state, past the shifts on the observations")
        for slot in (*self._plan.shifts, *self._plan.defenses) if wire.COMPANION in read else ():
            if (parts := _parts_changed(slot, self._plan)) and not parts & read:
                changed = " or ".join(topics[part] for part in sorted(parts))
                raise RunError(f"{slot.label} would reach nothing, since {name} does not read {changed}")


def _name_of(endpoint: Any) -> str:
    return f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def _parts_changed(slot: Slot, plan: Plan) -> set[str]:
    """Of the edges to the policy. It is empty for a stage that acts elsewhere, or on whole frames."""
    stage: Any = slot.stage
    signals = plan.interface.observations
    if isinstance(stage, Shift) and stage.spec.channel in ("image", "scene"):
        names = [name for name, signal in signals.items() if signal.kind == "image"]
    elif stage.edge == "observation" and isinstance(stage, SignalShift):
        names = [target.name for target in stage.targets]
    else:
        names = list(stage._targets) if stage.edge == "observation" and isinstance(stage, Defense) else []
    return {wire.part_of(name, signals[name]) for name in names}
