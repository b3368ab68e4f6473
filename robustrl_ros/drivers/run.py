"""A run on hardware, as a list of processes: the graph's nodes, the safe stop, and the operator's services."""

from __future__ import annotations

import dataclasses
import sys
from pathlib import Path

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.folders import OutputFolder
from robustrl_ros.core.plugins import require
from robustrl_ros.drivers.rehearsal import FAILED_REHEARSAL, check_fit, rehearse, simulated_pass
from robustrl_ros.nodes.graph import OPERATOR, SAFE_STOP, Graph
from robustrl_ros.nodes.network import loopback, robot_network
from robustrl_ros.nodes.run import RosRun, node_environment, python_command
from robustrl_ros.report.blocks import Listing
from robustrl_ros.report.table import console, print_listing
from robustrl_ros.results import store
from robustrl_ros.results.episode_file import read_episodes
from robustrl_ros.results.folder import files_of, reopen
from robustrl_ros.results.hops import MEASURES, hop_columns
from robustrl_ros.results.manifest import HardwareFacts, Manifest, read_manifest, update_manifest
from robustrl_ros.results.provenance import options_as_of_now
from robustrl_ros.results.trial_log import TrialLog
from robustrl_ros.runs.closing import episodes_are_kept
from robustrl_ros.runs.preparation import Prepared
from robustrl_ros.safety.caps import UNTESTED

_MAY_CHANGE = ("episodes", "description", "timeout", "require", "require_confidence")  # when a run is resumed


class HardwareRun(RosRun):
    poll = 0.01  # a node that dies stops the robot through us, sooner than through a watchdog

    def __init__(
        self, prepared: Prepared, out: Path | None, overwrite: bool, namespace: str | None, unsafe_network: bool,
        resume: bool, untested: bool, failed_rehearsal: bool,
    ) -> None:  # fmt: skip
        if resume and (out is None or overwrite):
            raise InputError("--resume takes the run's folder as --out, and no --overwrite")
        network = robot_network(prepared.plan.hardware.state_name, unsafe_network)
        require("rclpy", "ros", "a real plant")
        from robustrl_ros.drivers.port import port_class
        from robustrl_ros.nodes.trials import hops_of

        self.plan, self.resume, self.untested = prepared.plan, resume, untested
        self.hops, self.notes = hops_of(Graph.of(self.plan)), list(prepared.notes)
        check_fit(self.plan)
        if not self.plan.hardware.dry_run:
            console(stderr=True).print(f"Rehearsing {self.plan.source.name} in simulation", style="dim")
        self.rehearsal = rehearse(prepared.runner, failed_rehearsal)
        self.simulated_pass = simulated_pass(prepared.runner, self.untested)
        inherited = list(sys.path)
        port_class(self.plan.hardware)  # so that a missing message package is found before anything starts
        sys.path[:] = inherited  # one that we built needs its libraries too, which each process loads for itself
        super().__init__(prepared, network, out, overwrite, False, namespace)
        bridge = self.processes[0]
        bridge.parameters["allow_untested_severity"] = self.untested  # which they all share
        beside = [(OPERATOR, "operator_services", loopback(network.domain))]
        beside += [(SAFE_STOP, "safe_stop", network.over_sockets())] * (not self.plan.hardware.dry_run)
        for name, module, own in beside:
            command, environment = [*python_command(f"drivers.{module}"), name], node_environment(own)
            self.processes.append(dataclasses.replace(bridge, name=name, command=command, environment=environment))

    def begin(self, prepared: Prepared, out: Path | None, overwrite: bool) -> OutputFolder:
        plan = self.plan
        manifest = prepared.manifest("ros", 1, self.reservation.namespace)
        rungs = [] if self.untested or plan.hardware.dry_run else [rung.name for rung in plan.rungs]
        manifest.robot = "real"  # until the bridge has heard that it is a stand-in
        manifest.conditions += rungs
        manifest.readings += hop_columns(self.hops)
        manifest.hardware = facts = HardwareFacts(
            robot=plan.interface.robot or "", settings=plan.hardware.model_dump(mode="json"),
            limits=plan.limits.model_dump(mode="json"), rehearsal=self.rehearsal, simulated_pass=self.simulated_pass,
            rungs=rungs, allow_untested_severity=self.untested,
        )  # fmt: skip
        if not self.resume or out is None:
            return prepared.begin(out, overwrite, manifest)
        out = out.expanduser()
        earlier = self._resumable(out, manifest)
        assert earlier.hardware
        facts.allow_untested_severity |= earlier.hardware.allow_untested_severity
        manifest.conditions = list(dict.fromkeys(earlier.conditions + manifest.conditions))
        manifest.resumed, manifest.started = [*earlier.resumed, manifest.started], earlier.started
        manifest.robot, manifest.severity_changes = earlier.robot, earlier.severity_changes
        folder = reopen(out, files_of("run"), carried=(store.EPISODES, store.VOIDED))
        prepared.write(out, manifest)
        return folder

    def _resumable(self, out: Path, fresh: Manifest) -> Manifest:
        earlier = read_manifest(out)
        if not earlier.hardware:
            raise InputError(f"{out} holds a simulated run, and only one on hardware can be resumed")
        if earlier.format != fresh.format:
            raise InputError(f"{out} holds results of format {earlier.format}, in which success has another meaning")
        old, new = (dict(own.scenario) for own in (earlier, fresh))
        old["policy"], new["policy"] = (own.policy.sha256 or own.policy.name for own in (earlier, fresh))
        old["task_options"] = options_as_of_now(old["task_options"], self.plan.task)
        if changed := [key for key in {**old, **new} if key not in _MAY_CHANGE and old.get(key) != new.get(key)]:
            raise InputError(f"the run in {out} had another {', '.join(changed)}, so its episodes would not compare")
        if new["episodes"] < old["episodes"] and any(int(r["episode"]) >= new["episodes"] for r in read_episodes(out)):
            raise InputError(f"the run in {out} has more than {new['episodes']} episodes already")
        return earlier

    def conclude(self, outcome: str, reason: str) -> int:
        """A run that the operator finishes early is `interrupted`, so that no `require` is judged on a part of it."""
        log = TrialLog(self.plan, self.out)
        left = log.upcoming() is not None
        with episodes_are_kept(self.out, len(log.rows)):
            update_manifest(self.out, notes=self.notes + self._remarks(log, left))
        self._print_hops(log)
        return super().conclude("interrupted" if outcome == "done" and left else outcome, reason)

    def _remarks(self, log: TrialLog, left: bool) -> list[str]:
        rows, facts = log.rows, read_manifest(self.out).hardware
        marked, failure = sum(bool(row["mark"]) for row in rows), self.rehearsal and self.rehearsal["failure"]
        missed, lost = (
            max((float(row[column] or 0) for row in rows), default=0) for column in ("missed_deadlines", "state_loss")
        )
        remarks = {
            "this was a dry run: the robot was sent nothing, so no episode is judged": self.plan.hardware.dry_run,
            f"the policy failed its rehearsal ({failure}), and the operator gave {FAILED_REHEARSAL}": failure,
            f"the operator gave {UNTESTED}": facts and facts.allow_untested_severity,
            f"the operator marked the outcome of {marked} of {len(rows)} episodes": marked,
            f"the operator voided {len(log.voided)} more, which {store.VOIDED} keeps. The figures leave them out, "
            "and `require` counts those that had failed": log.voided,
            f"an episode missed {missed:.1%} of its deadlines: this machine's load is in these results": missed > 0.01,
            f"an episode lost {lost:.1%} of the robot's state messages: see `state_loss`": lost > 0.01,
            "episodes are left: run it again with --resume and this folder as --out": left,
        }
        stops = [f"{r['condition']} {r['episode']} was stopped: {r['stop_reason']}" for r in rows if r["stop_reason"]]
        return stops + [remark for remark, holds in remarks.items() if holds]

    def _print_hops(self, log: TrialLog) -> None:
        headings = ["condition", "hop", "latency (ms)", "99th percentile", "jitter", "lost (%)", "late (%)"]
        table = Listing("Hops", headings, [], 2)
        for condition in self.plan.conditions[:2]:
            rows = [row for row in log.rows if row["condition"] == condition.name]
            for hop in self.hops:
                if timed := [row for row in rows if row[f"{hop}_latency"]]:
                    means = (sum(float(row[f"{hop}_{measure}"]) for row in timed) / len(timed) for measure in MEASURES)
                    cells = (
                        f"{mean * scale:.2f}" for mean, scale in zip(means, (1e3, 1e3, 1e3, 100, 100), strict=True)
                    )
                    table.rows.append([condition.name, hop, *cells])
        if table.rows:
            console().print()
            print_listing(table)
