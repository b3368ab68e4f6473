"""The episodes in a run's bag, each with what the policy was sent and what it answered."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from robustrl_ros.bags.edges import EDGES
from robustrl_ros.bags.frames import Frames
from robustrl_ros.bags.reading import BagReader
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Interface
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.results import store
from robustrl_ros.results.episode_file import read_episodes

OPEN_TRIALS = 2  # the recorder may get a trial's last frames after the next one's first


@dataclass
class Trial:
    """Frames by their steps."""

    condition: str
    counts: bool  # it was asked for: the robot was not just standing, and the operator did not void it
    continues: bool  # the policy kept its state and its clock from the trial before
    epoch: int  # ns on the policy's clock when it began
    edges: dict[str, dict[int, Frame]] = field(default_factory=lambda: {edge: {} for edge in EDGES})

    @property
    def sensors(self) -> dict[int, Frame]:
        return self.edges["sensors"]

    @property
    def seen(self) -> dict[int, Frame]:
        """After the shifts, and before any defense."""
        return self.edges["disrupted"] or self.sensors

    @property
    def commands(self) -> dict[int, Frame]:
        return self.edges["command"]

    @property
    def actuators(self) -> dict[int, Frame]:
        return self.edges["actuators"]


def trials(bag: BagReader, interface: Interface, conditions: Collection[str] = ()) -> Iterator[Trial]:
    """With `conditions`, only those count."""
    joints = interface.observations.get("joint_position")
    frames, opened, origin = Frames(*EDGES, joints=joints.labels if joints else ()), dict[str, Trial](), 0
    voided = {row["trial"] for row in read_episodes(bag.folder, store.VOIDED)}
    for message in bag:
        try:
            recorded = frames.add(*message)
        except Malformed:
            continue  # its step is then missing
        if not recorded:
            continue
        facts = recorded.facts
        if facts["trial"] not in opened:
            began, continues = recorded.stamp - recorded.number("now"), facts.get("continues") == "1"
            origin = origin if continues else began
            wanted = not conditions or facts["condition"] in conditions
            counts = wanted and recorded.number("episode") >= 0 and facts["trial"] not in voided
            opened[facts["trial"]] = Trial(facts["condition"], counts, continues, began - origin)
        opened[facts["trial"]].edges[recorded.edge][recorded.number("step")] = recorded.frame
        if len(opened) > OPEN_TRIALS:
            yield opened.pop(next(iter(opened)))
    yield from opened.values()
