"""A bag's motor commands and states, as arrays on one clock."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import minimum_filter1d, uniform_filter1d

from robustrl_ros.bags.definitions import Topic
from robustrl_ros.bags.reading import BagReader
from robustrl_ros.bags.survey import TRUTH, robot_of
from robustrl_ros.core.errors import InputError, some
from robustrl_ros.core.units import SECOND
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.messages.makers import traits_of
from robustrl_ros.robots.robot_file import load_robot

MAX_STATES = 600_000  # ten minutes at 1 kHz
LEAST_RATE = 190  # Hz, of the states
LONGEST_GAP = 0.012  # s between states, that may be bridged
CLOCK_JUMP = 0.25  # s between the robot's clock and the recorder's, at which one of them was set anew
ENVELOPE = 2.0  # s in which some state is taken to have come as fast as any can


@dataclass
class MotorLog:
    """Times are seconds on the recorder's clock. Arrays have a row for each message, and a column for each joint."""

    robot: str  # the bundled one that sends such messages
    times: np.ndarray  # at which each state would have come, on the link at its fastest
    states: dict[str, np.ndarray]  # signals, and `accelerometer`
    sent: np.ndarray
    commands: dict[str, np.ndarray]  # the fields of a `MotorCommand`

    @property
    def period(self) -> float:
        return float(np.median(np.diff(self.times)))

    def about_gaps(self) -> str:
        """Empty unless there is more than one a second."""
        if (gaps := int((np.diff(self.times) > LONGEST_GAP).sum())) <= np.ptp(self.times):
            return ""
        return (
            f"Its states have {gaps:,} gaps of over {1e3 * LONGEST_GAP:g} ms, near which nothing is fitted. "
            "Record on a computer with less to do, and over a cable."
        )


def _paths(topic: Topic) -> dict[str, str]:
    traits = traits_of(topic.kind)
    if state := traits.state:
        return (
            {**state.signals, "accelerometer": state.accelerometer, "tick": state.tick} if state.accelerometer else {}
        )
    return traits.command._asdict() if traits.command else {}


def _collect(
    bag: BagReader, chosen: Sequence[str]
) -> tuple[dict[Topic, list[int]], dict[Topic, dict[str, bytearray]], str]:
    times, robot, unread = collections.defaultdict[Topic, list[int]](list), "", 0
    columns = collections.defaultdict[Topic, dict[str, bytearray]](lambda: collections.defaultdict(bytearray))
    first: dict[str, Topic] = {}  # a split bag has a `Topic` in each file
    for topic, time, data in bag:
        topic = first.setdefault(topic.name, topic)
        wanted = topic.name in chosen if chosen else TRUTH not in topic.name and "/lf/" not in topic.name
        if not wanted or not (paths := _paths(topic)):
            continue
        if len(times[topic]) >= MAX_STATES:
            bag.warnings.append(f"only the first {MAX_STATES:,} messages on {topic.name} were read")
            break
        unread += 1
        with contextlib.suppress(Malformed, KeyError):
            fields = topic.fields.of(data)
            values = {name: fields.numbers[path].read(data) for name, path in paths.items()}
            for name, x in values.items():
                columns[topic][name] += x.astype(float if name == "tick" else np.float32).tobytes()
            times[topic].append(time)
            robot = robot_of(state, fields, data) if (state := traits_of(topic.kind).state) else robot
            unread -= 1
    bag.warnings += [f"{unread:,} messages could not be read, and were left out"] * bool(unread)
    return {topic: own for topic, own in times.items() if own}, columns, robot


def _only(topics: list[Topic], what: str) -> Topic:
    if len(topics) > 1:
        raise InputError(f"it has {what} on {some([each.name for each in topics])}; name two topics with --topic")
    if not topics:
        raise InputError(
            f"it has no {what} of a legged robot's motors. Record the robot's own state and command topics, as a run "
            "of the task `excite` does, or any run with --set hardware.record=true"
        )
    return topics[0]


def read_log(bag: BagReader, chosen: Sequence[str] = ()) -> MotorLog:
    times, columns, robot = _collect(bag, chosen)
    state = _only([topic for topic in times if traits_of(topic.kind).state], "states")
    command = _only([topic for topic in times if traits_of(topic.kind).command], "commands")
    layout = traits_of(state.kind).state
    assert layout
    slots = [list(load_robot(layout.robot).joints).index(joint) for joint in load_robot(robot).joints]

    def table(topic: Topic, name: str) -> np.ndarray:
        rows = np.frombuffer(columns[topic][name], np.float32).reshape(len(times[topic]), -1)
        return rows[:, slots] if topic is command or name.startswith("joint_") else rows

    came, sent = ((np.array(times[topic]) - times[state][0]) / SECOND for topic in (state, command))
    ticks = np.frombuffer(columns[state].pop("tick")) * (layout.tick_length / SECOND)
    states, commands = ({name: table(topic, name) for name in columns[topic]} for topic in (state, command))
    sound = np.flatnonzero(_finite(states) & (np.diff(ticks, prepend=np.nan) != 0))
    sampled = _on_the_recorders_clock(ticks[sound], came[sound])
    rising = sampled > np.maximum.accumulate(np.concatenate([[-np.inf], sampled[:-1]]))
    order = np.argsort(sent, kind="stable")
    order = order[_finite(commands)[order]]
    if rising.sum() < LEAST_RATE or len(order) < 2:
        raise InputError(f"it has only {rising.sum()} sound states and {len(order)} commands")
    log = MotorLog(
        robot, sampled[rising], {name: x[sound[rising]] for name, x in states.items()},
        sent[order], {name: x[order] for name, x in commands.items()},
    )  # fmt: skip
    if log.period > 1 / LEAST_RATE:
        raise InputError(f"{state.name} has {1 / log.period:.0f} states a second, and a fit needs 200")
    return log


def _finite(tables: dict[str, np.ndarray]) -> np.ndarray:
    return np.logical_and.reduce([np.isfinite(x).all(axis=1) for x in tables.values()])


def _on_the_recorders_clock(ticks: np.ndarray, came: np.ndarray) -> np.ndarray:
    """The robot's ticks are even, where arrivals jitter. The least lateness joins the two, and follows their drift."""
    lateness = came - ticks
    jumps = np.flatnonzero((np.abs(np.diff(lateness)) > CLOCK_JUMP) | (np.diff(ticks) < -CLOCK_JUMP)) + 1
    parts = []
    for own_ticks, own in zip(np.split(ticks, jumps), np.split(lateness, jumps), strict=True):
        width = max(round(ENVELOPE * len(own) / max(np.ptp(own_ticks), ENVELOPE)), 1) if len(own) else 1
        parts.append(own_ticks + uniform_filter1d(minimum_filter1d(own, width), 2 * width))
    return np.concatenate(parts)
