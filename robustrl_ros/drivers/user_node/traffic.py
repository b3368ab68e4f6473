"""The topics that the user's program uses, and what is wrong with them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rclpy.qos import DurabilityPolicy, ReliabilityPolicy

from robustrl_ros.core.errors import some
from robustrl_ros.drivers.emulator.node import NAME, StandIn

_OF_EVERY_NODE = ("/rosout", "/parameter_events")


class Traffic:
    """It remembers, since a program that has died has no topics."""

    def __init__(self, stand_in: StandIn, onlookers: set[bytes]) -> None:
        self._stand_in, self._onlookers = stand_in, onlookers
        self.read: dict[str, str] = {}  # with why nothing reaches it there, if nothing does
        self.written: dict[str, str] = {}  # with its type
        self._best_effort: set[str] = set()  # among those

    def endpoints(self) -> set[bytes]:
        """Of the readers that there are now."""
        node = self._stand_in
        readers = (node.get_subscriptions_info_by_topic(topic) for topic, _ in node.get_topic_names_and_types())
        return {bytes(reader.endpoint_gid) for each in readers for reader in each}

    def look(self) -> None:
        node = self._stand_in
        for topic in {name for name, _ in node.get_topic_names_and_types()}.difference(_OF_EVERY_NODE):
            writers = node.get_publishers_info_by_topic(topic)
            for writer in (each for each in writers if not each.node_name.startswith(NAME)):
                self.written[topic] = writer.topic_type
                if writer.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT:
                    self._best_effort.add(topic)
            for reader in node.get_subscriptions_info_by_topic(topic):
                if not reader.node_name.startswith(NAME) and bytes(reader.endpoint_gid) not in self._onlookers:
                    self.read[topic] = _why_unheard(reader, writers)

    def remarks(self) -> list[str]:
        return [f"The node subscribes to {topic}, but {why}." for topic, why in sorted(self.read.items()) if why]

    def described(self) -> list[str]:
        node = self._stand_in
        used = f"It subscribed to {_listed(self.read)}, and published on {_listed(self.written)}."
        lines = [used if self.read or self.written else "It used no topic.", *self.remarks()]
        (wanted,) = (each for each in node.subscriptions if each.topic_name == f"/{node.command_topic}")
        kind = wanted.msg_type.__module__.partition(".")[0] + f"/msg/{wanted.msg_type.__name__}"
        if self.written.get(wanted.topic_name) != kind:
            lines.append(f"The robot takes {kind} on {wanted.topic_name}.")
        elif wanted.topic_name in self._best_effort and wanted.qos_profile.reliability == ReliabilityPolicy.RELIABLE:
            lines.append(f"A publisher on {wanted.topic_name} must be reliable.")
        if not any(outlet.topic in self.read for outlet in node.outlets if outlet.carries) or self.remarks():
            offered = [outlet.topic for outlet in node.outlets if outlet.carries]
            lines.append(f"The robot publishes {', '.join(offered)}.")
        return lines


def _listed(topics: dict[str, str]) -> str:
    return some(sorted(topics)) if len(topics) > 20 else ", ".join(sorted(topics)) or "nothing"


def _why_unheard(reader: Any, writers: Sequence[Any]) -> str:
    if not writers:
        return "nothing publishes that"
    asked, offered = reader.qos_profile, [each.qos_profile for each in writers]
    if all(each.topic_type != reader.topic_type for each in writers):
        return f"as {reader.topic_type}, and it is {writers[0].topic_type}"
    if asked.reliability == ReliabilityPolicy.RELIABLE and all(q.reliability != asked.reliability for q in offered):
        return "as reliable, and the robot publishes it best effort: use `qos_profile_sensor_data`"
    if asked.durability == DurabilityPolicy.TRANSIENT_LOCAL and all(q.durability != asked.durability for q in offered):
        return "as transient local, and it is volatile"
    return ""
