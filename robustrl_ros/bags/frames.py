"""The harness's own frames, among the messages of a run's bag."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from robustrl_ros.bags.definitions import Topic
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.frame import Frame
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.messages.frames import FrameAssembler, OtherFormat

_EDGE = re.compile(r".*/(sensors|disrupted|command|actuators)/(\w+|image/\w+)")


class Recorded(NamedTuple):
    edge: str
    frame: Frame
    facts: dict[str, str]  # the companion's
    stamp: int
    time: int  # at which the recorder had all of it

    def number(self, key: str) -> int:
        return int(self.facts[key])


class Frames:
    def __init__(self, *edges: str, joints: Sequence[str] = ()) -> None:
        """Joints are put in the order of `joints`, or else of the first frame that names any, on all these edges."""
        order = {"joint_states": list(joints)}
        self._edges = {edge: FrameAssembler(order) for edge in edges}
        self._places: dict[Topic, tuple[str, str] | None] = {}

    def add(self, topic: Topic, time: int, data: bytes) -> Recorded | None:
        """The frame that this message completes, if any. Raises `Malformed`."""
        if topic not in self._places:
            match = _EDGE.fullmatch(topic.name)
            self._places[topic] = (match[1], match[2]) if match and match[1] in self._edges else None
        if not (place := self._places[topic]):
            return None
        edge, part = place
        try:
            whole = self._edges[edge].add(part, topic.fields, data)
        except OtherFormat as error:
            raise InputError(f"in the bag, {error}; upgrade robustrl_ros") from None
        except (KeyError, IndexError, TypeError, ValueError, RunError, struct.error) as error:
            raise Malformed(f"it is not part of a frame ({error})") from None
        return Recorded(edge, *whole, time) if whole else None
