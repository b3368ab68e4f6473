"""The recorder node. It bags every edge, and scores from the plant's own."""

from __future__ import annotations

import contextlib
import functools
import json
import pkgutil
import sys
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.files import WriteError
from robustrl_ros.core.folders import OutputFolder
from robustrl_ros.core.frame import Frame
from robustrl_ros.engine.plan import Condition
from robustrl_ros.engine.scoring import Scorekeeper
from robustrl_ros.messages.cdr import stamp_in
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.bag import Bag
from robustrl_ros.nodes.base import DEPTH, HarnessNode
from robustrl_ros.nodes.camera_info import info_topics
from robustrl_ros.nodes.causes import CauseFinder
from robustrl_ros.nodes.codec import Decoder
from robustrl_ros.nodes.graph import (
    ACTUATOR_DISRUPTOR,
    APPLIED,
    GATE,
    OUTPUTS,
    POLICY,
    RECORDER,
    SENSOR_DISRUPTOR,
    STATES,
)
from robustrl_ros.nodes.process import Process
from robustrl_ros.nodes.replacing import describe_by_hand
from robustrl_ros.nodes.timers import every
from robustrl_ros.nodes.trials import Trials
from robustrl_ros.nodes.wire import Tick
from robustrl_ros.report.publishing import print_results
from robustrl_ros.report.table import progress_bar
from robustrl_ros.results.episode_file import EpisodeWriter, columns, identity
from robustrl_ros.results.folder import DiskSpace, bags, claim, files_of
from robustrl_ros.results.manifest import read_manifest, update_manifest
from robustrl_ros.runs.briefing import print_briefing
from robustrl_ros.runs.closing import conclude
from robustrl_ros.runs.policy_views import PolicyViews

REPORT_EVERY = 32  # steps
ROBOT_PERIOD = 0.0251  # s. It drifts against the robot's own, so that some state is always taken as soon as it comes
_ROBOT_RECORDER = "robustrl_ros.drivers.robot_recorder:RobotRecorder"


class RecorderNode(HarnessNode):
    role = RECORDER

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        overwrite = self.setting("overwrite", False, "replace the results in `out`")
        self._claimed: OutputFolder | None = None  # a managed run's folder is held by whoever started it
        self._own_nodes = dict(self.wiring.own_nodes) if self.wiring else {}
        if self.managed and self.out:
            self.folder = self.out
        else:
            self._claimed = claim(self.out, self.plan.scenario.name, overwrite, files_of("run"))
            self.folder = self._claimed.path
            manifest = describe_by_hand(self.plan, self._own_nodes)
            manifest.write(self.folder)
            print_briefing((shift.understood() for shift in self.plan.shifts), manifest)
        self._space = DiskSpace(self.folder)
        self.decoder = Decoder(self.interface.observations, self.interface.period)
        self.bag = Bag(bags(self.folder)[1])
        self.trials = Trials(self.plan, self.folder, self.announce) if self.plan.real else None
        self.causes = None if self.trials else CauseFinder(self.plan)
        if not self.trials:
            self.episodes = EpisodeWriter(self.folder, columns(read_manifest(self.folder)))
        for role in self.graph.roles[:-1]:
            acts = role in (POLICY, ACTUATOR_DISRUPTOR, GATE)
            for part in wire.parts_of(self.interface.actions if acts else self.interface.observations):
                self._listen(f"{OUTPUTS[role]}/{part}", wire.message_type(part), role, part)
            for part in wire.parts_of({}) if self.graph.watchers_of(role) else ():
                self._listen(f"{STATES[role]}/{part}", wire.message_type(part))
        for topic in info_topics(self.interface.observations).values():
            self._listen(f"{OUTPUTS[self.graph.leader]}/{topic}", CameraInfo)
        self.views, self._seen = (
            PolicyViews(self.plan, self.folder),
            Decoder(self.interface.observations, self.interface.period),
        )
        self._facing = self.graph.roles[self.graph.roles.index(POLICY) - 1]
        for topic, message_type in (("/clock", Clock), ("control", DiagnosticArray), ("status", DiagnosticArray)):
            self._listen(topic, message_type)
        if self.trials:
            self._listen(f"{APPLIED}/{wire.COMPANION}", DiagnosticArray, APPLIED, wire.COMPANION)
        self._robot: Any = None
        if self.plan.records_robot:
            self._robot = pkgutil.resolve_name(_ROBOT_RECORDER)(self.plan, self.get_namespace(), self.bag)
            every(self, ROBOT_PERIOD, self.guarded(self._robot.write))
        self._doses: dict[str, dict[str, str]] = {}
        self._steps_run = 0
        self._changes: list[dict[str, Any]] = read_manifest(self.folder).severity_changes
        self.progress = progress_bar()
        self._bar = self.progress.add_task("connecting", total=self.plan.scenario.episodes * len(self.plan.conditions))
        self.progress.disable |= self.plan.real  # the terminal is the operator's
        self.progress.start()

    def _listen(self, topic: str, message_type: Any, role: str = "", part: str = "") -> None:
        record = functools.partial(self._record, self.resolve_topic_name(topic), message_type, role, part)
        self.create_subscription(message_type, topic, self.guarded(record), DEPTH, raw=True)
        if role == self.graph.leader:
            self.connections.reads[part] = self.resolve_topic_name(topic)

    def _record(self, topic: str, message_type: Any, role: str, part: str, data: bytes) -> None:
        """In lockstep the bag runs on simulated time, so that it plays back at the robot's own pace."""
        self.bag.write(topic, message_type, data, stamp_in(data) if self.lockstep else time.time_ns())
        if self.trials and part == wire.COMPANION:
            self.trials.hear(role, data)
        if role == self.graph.leader and (whole := self.decoder.add(part, data)):
            self._tally(*whole)
        if role == SENSOR_DISRUPTOR and self.causes:
            self.causes.hear(part, data)
        if role == self._facing and self.views.cameras and (seen := self._seen.add(part, data)):
            self.views.see(seen[1].condition, seen[1].step, seen[0], seen[1].now)

    def reset(self, condition: Condition, seed: int) -> None:
        if self.wiring and self.wiring.own_nodes != self._own_nodes:  # their names are known only now
            self._own_nodes = dict(self.wiring.own_nodes)
            named = describe_by_hand(self.plan, self._own_nodes).model_dump(
                include={"own_nodes", "notes", "policy", "scenario"}
            )
            update_manifest(self.folder, **named)
        self.score = Scorekeeper(self.plan, 1)
        self._row: dict[str, Any] | None = None
        if not self.trials and (reason := self.cannot_record()):
            raise RunError(reason)

    def cannot_record(self) -> str:
        """The episode that is under way is finished first. On hardware, a failure here would drop the robot."""
        try:
            self._space.check()
        except WriteError as error:
            return str(self.bag.error or error)
        return str(self.bag.error or "")

    def _tally(self, frame: Frame, tick: Tick) -> None:
        if not self.accepts(tick) or tick.episode == wire.STANDING:
            return
        if tick.step != self.step + 1:
            self.fail(f"{self.role} missed step {self.step + 1} of the sensors, so it cannot score the episode")
            return
        self.step, self._steps_run = tick.step, self._steps_run + 1
        self.score.tally(frame)
        if self.causes:
            self.causes.add(self.condition, frame, tick)
        if self.trials:
            if tick.last:
                self.bag.flush()
            self.trials.follow(tick, self.row(), self.score.scores([0])[0] if tick.last else {})
        elif tick.last:
            self._row = self.score.scores([0])[0]
            self.obey()
        elif tick.step % REPORT_EVERY == 0:
            self.announce()
            done = self.trial + tick.step / self.interface.steps
            self.progress.update(self._bar, completed=done, description=f"{tick.condition:8}")

    def heard(self, role: str, message: DiagnosticArray) -> None:
        self._doses[role] = wire.values_of(message.status[1])
        for entry in message.status[2:]:
            if entry.name == "severity_change":
                self._changes.append(json.loads(wire.values_of(entry)["change"]))
                update_manifest(self.folder, severity_changes=self._changes)
            elif self.trials:
                self.trials.heed(entry.name, wire.values_of(entry))
        self.obey()

    def facts(self) -> dict[str, Any]:
        return self.trials.facts() | {"cannot_record": self.cannot_record()} if self.trials else {}

    def row(self) -> dict[str, Any]:
        """The columns of this episode that do not depend on how it went."""
        changed = any(change["shift"] in self.condition.shifts for change in self._changes)
        row = identity(self.plan, self.condition, self.episode, range(self.episode, self.episode + 1))
        return row | {"severity_changed": int(changed)}

    def settled(self) -> bool:
        """It writes the row once it has the last frame, and every node's doses, which come with its acknowledgement."""
        ended = str(self.acknowledged + 1)
        if self._row is None or any(self.reports.get(role, {}).get("acknowledged") != ended for role in self.peers):
            return False
        self.bag.flush()
        told = {column: dose for role in self.peers for column, dose in self._doses[role].items()}
        doses = {column: dose if column in self.plan.source.logs else float(dose) for column, dose in told.items()}
        self.episodes.add(self.row() | self._row | doses | (self.causes.columns(self._row) if self.causes else {}))
        self.progress.update(self._bar, completed=self.trial + 1)
        return True

    def close(self) -> None:
        self.progress.stop()
        if self._robot:
            self._robot.close()
        self.bag.close()
        if self.bag.error and self.process.outcome == "done":
            print(f"warning: {self.bag.error}. The bag is cut short", file=sys.stderr)
        if self.process.outcome != "done":
            with contextlib.suppress(WriteError):
                update_manifest(self.folder, steps_run=self._steps_run)
        if self._claimed:
            with self._claimed:
                self.process.code = conclude(self.folder, self.process.outcome, self.process.reason, self.runner)
            print_results(self.folder)
