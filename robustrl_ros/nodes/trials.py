"""The recorder's work on hardware: it keeps the log, times each hop, and tells the bridge what comes next."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.plan import Plan
from robustrl_ros.messages import cdr
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.graph import ACTUATOR_DISRUPTOR, APPLIED, BRIDGE, SENSOR_DISRUPTOR, Graph
from robustrl_ros.nodes.wire import Tick
from robustrl_ros.results.hops import SAMPLER, SENDER, Hops
from robustrl_ros.results.manifest import update_manifest
from robustrl_ros.results.trial_log import TrialLog
from robustrl_ros.safety.caps import makes_gaps

UNFINISHED = "the run ended during this episode"


def hops_of(graph: Graph) -> list[str]:
    return [SAMPLER, *graph.roles[1:-1], SENDER]


class Trials:
    def __init__(self, plan: Plan, folder: Path, announce: Callable[[], None]) -> None:
        """`announce` sends the recorder's status, which holds `facts`."""
        self.plan, self.folder, self._announce, self.log = plan, folder, announce, TrialLog(plan, folder)
        self._revision, self._timed = 0, -1  # the bridge counts revisions too, to know that `facts` are up to date
        self._failure, self._open = None if plan.hardware.dry_run else 0, False
        self._late_stop: dict[str, Any] = {}
        self._facts = self._look()

    def facts(self) -> dict[str, Any]:
        return self._facts

    def _look(self) -> dict[str, Any]:
        log, (condition, episode) = self.log, self.log.upcoming() or ("", 0)
        last, outcome = log.last, ""
        if last:
            judged = {"1": "success", "0": "failure"}.get(str(last["success"]), "not judged")
            outcome = "stopped" if last["stop_reason"] else "unmarked" if log.unmarked else judged
        return {
            "revision": self._revision, "next_condition": condition, "next_episode": episode, "outcome": outcome,
            "last": f"{last['condition']} {last['episode']}" if last else "", "last_trial": log.last_trial,
        }  # fmt: skip

    def _revised(self) -> None:
        self._revision += 1
        self._facts = self._look()
        self._announce()

    def hear(self, role: str, companion: bytes) -> None:
        facts, readings = cdr.statuses(companion)
        trial, step, now = (int(facts[key]) for key in ("trial", "step", "now"))
        if int(facts["episode"]) == wire.STANDING or trial < self._timed:
            return
        if trial > self._timed:
            self._timed, self._hops, self._readings = trial, self._new_hops(facts["condition"]), dict[str, str]()
        self._readings.update(readings)
        hop = {BRIDGE: SAMPLER, APPLIED: SENDER}.get(role, role)
        self._hops.add(hop, step, int(facts["sent"]), int(facts["due"]) - now)
        if role == BRIDGE and facts["last"] == "0":
            self._hops.schedule(step, int(readings["began"]) + now)

    def _new_hops(self, name: str) -> Hops:
        plan = self.plan
        condition = next(each for each in (*plan.conditions, *plan.rungs) if each.name == name)
        roles = {"observation": SENSOR_DISRUPTOR, "action": ACTUATOR_DISRUPTOR}
        lossy = [roles[s.stage.edge] for s in plan.shifts if s.label in condition.shifts and makes_gaps(s.stage)]
        return Hops(hops_of(Graph.of(plan)), plan.interface.period, lossy)

    def follow(self, tick: Tick, identity: Row, scores: Row) -> None:
        """An episode is on disk as a failure from its first frame, so it counts whichever process then dies."""
        row = identity | {"trial": tick.trial, "mark": ""}
        if tick.last:
            numeric = set(self.log.columns) - set(self.plan.source.logs)
            measured = {name: float(x) for name, x in self._readings.items() if name in numeric}
            measured_text = {name: self._readings.get(name) for name in self.plan.source.logs}
            if self.plan.hardware.dry_run:
                scores["success"] = None
            self.log.add(row | scores | measured | measured_text | self._hops.measures())
            self._open = False
            self._revised()
            self._apply_late_stop()
        elif tick.step == 0:
            self.log.add(row | self._stopped(UNFINISHED))
            self._open = True

    def _stopped(self, reason: str) -> dict[str, Any]:
        failed = dict.fromkeys({"success", "upright"} & set(self.log.columns), self._failure)
        return failed | {"safe_stops": 1, "stop_reason": reason}

    def _apply_late_stop(self) -> None:
        """It comes on another topic than the episode's last frame, so it may come first."""
        if self._late_stop and not self._open:
            self.log.add(self.log.rows[-1] | self._late_stop)
            self._late_stop = {}
            self._revised()

    def heed(self, name: str, values: dict[str, str]) -> None:
        """An entry in another node's status."""
        if name == "verdict":
            self.log.mark(values["verdict"])
            self._revised()
        elif name == "late_stop":
            self._late_stop = self._stopped(values["reason"])
            self._apply_late_stop()
        elif name == "robot":
            update_manifest(self.folder, robot=values["robot"])
