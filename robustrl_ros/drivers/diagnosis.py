"""What is wrong between the harness and a robot. `robustrl check` and the bridge, before it arms, both ask."""

from __future__ import annotations

import time
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, LivelinessPolicy, QoSProfile

from robustrl_ros.drivers.inbox import Inbox
from robustrl_ros.drivers.port import STATE_DEPTH, Port, port_class
from robustrl_ros.engine.plan import Plan

EMULATOR = "robustrl_emulator"
EXAMINER, RECORDER = "robustrl_check", "robot_recorder"
OURS = ("bridge_port", "safe_stop", EXAMINER, RECORDER)
FOREVER = 10**18  # ns; each middleware has its own figure for no limit, all above this
QUIET = 1.0  # s for which nobody else must have commanded the robot


def open_port(plan: Plan, node: Node, spun: Node | None = None, mute: bool = False) -> Port:
    port: Port = port_class(plan.hardware)(node, plan.robot, plan.hardware, STATE_DEPTH, mute)
    port.deadman = plan.limits.deadman_button(plan.hardware.dry_run)
    port.equip(spun, list(plan.interface.observations), plan.reads, plan.interface.dt)
    port.watch({name: s for name, s in plan.interface.observations.items() if s.kind == "image"}, plan.interface.dt)
    return port


def danger(port: Port, plan: Plan) -> str:
    """Why the robot may not be commanded now. It is quick enough for every tick."""
    assert plan.gate
    if (age := time.monotonic() - port.fresh) > plan.limits.watchdog:
        why = f": {port.flaw}" if port.flaw else port.silence_hint
        return f"no sound state has come on {port.state.topic} for {1e3 * age:.0f} ms (`watchdog`){why}"
    for inbox in port.needed:
        if inbox.silence > plan.limits.sensor_timeout:
            return f"nothing has come on {inbox.topic} for {1e3 * inbox.silence:.0f} ms (`sensor_timeout`)"
    return port.fault() or plan.gate.inspect(port.batched())[0]


def robot_kind(port: Port) -> str:
    publishers = port.node.get_publishers_info_by_topic(port.state.topic)
    ours = publishers and all(each.node_name == EMULATOR for each in publishers)
    return "emulated" if ours or port.simulated else "real"


def problems(port: Port, plan: Plan) -> list[str]:
    found = [p + inbox.advice for inbox in (port.state, *port.needed) for p in _topic_problems(inbox)]
    if not found and time.monotonic() - port.fresh > QUIET:
        found.append(f"{port.state.topic} cannot be used: {port.flaw}")
    elif not found and port.state.rate < 0.9 / plan.interface.dt:
        rates = f"{port.state.rate:.0f} Hz, and the policy runs at {1 / plan.interface.dt:.0f} Hz"
        found.append(f"wrong rate: {port.state.topic} comes at {rates}")
    if not found and (reason := danger(port, plan)):
        found.append(reason)
    return found + port.problems() + _command_problems(port, plan.hardware.dry_run)


def _type_name(message_type: Any) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


def _named(endpoint: Any) -> str:
    """A robot's own endpoints may belong to no node."""
    nameless = endpoint.node_name.startswith("_")
    return "a program outside ROS" if nameless else f"{endpoint.node_namespace.rstrip('/')}/{endpoint.node_name}"


def _wrong_type(topic: str, wanted: Any, endpoint: Any) -> list[str]:
    if endpoint.topic_type == _type_name(wanted):
        return []
    return [f"wrong type: {_named(endpoint)} has {topic} as {endpoint.topic_type}, not {_type_name(wanted)}"]


def _demands(qos: QoSProfile) -> list[str]:
    """What a reader asks for that our reliable, volatile publisher does not offer. Our readers suit any publisher."""
    demands = {
        "transient-local durability": qos.durability == DurabilityPolicy.TRANSIENT_LOCAL,
        "a deadline": 0 < qos.deadline.nanoseconds < FOREVER,
        "a liveliness lease": 0 < qos.liveliness_lease_duration.nanoseconds < FOREVER,
        "manual liveliness": qos.liveliness == LivelinessPolicy.MANUAL_BY_TOPIC,
    }
    return [demand for demand, made in demands.items() if made]


def _topic_problems(inbox: Inbox) -> list[str]:
    publishers = inbox.node.get_publishers_info_by_topic(inbox.topic)
    if not publishers:
        alike = [name for name, types in inbox.node.get_topic_names_and_types() if _type_name(inbox.type) in types]
        alike = [name for name in alike if inbox.node.count_publishers(name)][:8]
        where = f"on ROS domain {inbox.node.context.get_domain_id()}"
        others = f"; of its type there are {', '.join(alike)}" if alike else ""
        return [f"missing topic: nothing publishes {inbox.topic} {where}{others}"]
    found = [p for each in publishers for p in _wrong_type(inbox.topic, inbox.type, each)]
    if not found and inbox.silence > QUIET:
        return [f"{inbox.topic} is silent, though {_named(publishers[0])} offers it"]
    return found


def _command_problems(port: Port, dry_run: bool) -> list[str]:
    node, topic, found = port.node, port.command_topic, []

    def others(endpoints: list[Any]) -> list[Any]:
        return [e for e in endpoints if e.node_name not in OURS or e.node_namespace != node.get_namespace()]

    readers = [each for each in node.get_subscriptions_info_by_topic(topic) if each.node_name not in OURS]
    if not readers:
        found.append(f"missing topic: no controller listens on {topic}")
    for reader in readers:
        found += _wrong_type(topic, port.command_type, reader)
        if demands := " and ".join(_demands(reader.qos_profile)):
            found.append(f"QoS mismatch: {_named(reader)} asks {topic} for {demands}, so it would hear no command")
    if dry_run:  # the robot may be under another controller
        return found
    writers = others(node.get_publishers_info_by_topic(topic))
    if time.monotonic() - port.foreign < QUIET:
        first = "hoist the robot, say `hoisted`, and " * port.needs_hoist
        advice = f"; if it is the built-in controller, {first}say `release`" * ("release" in port.procedures)
        found.append(f"other publisher: {' or '.join(map(_named, writers)) or 'something'} commands {topic}{advice}")
    else:  # a robot may keep a silent one of its own
        rivals = [each for each in writers if not each.node_name.startswith("_") and each.node_name != EMULATOR]
        found += [f"other publisher: {_named(each)} can command {topic}; stop it first" for each in rivals]
    return found
