"""A run of the ROS engine as a list of processes. `robustrl run` and the launch file both start this description."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from robustrl_ros.core.cores import all_cores
from robustrl_ros.core.errors import DONE, FAILED, INTERRUPTED
from robustrl_ros.core.files import WriteError, note_growing
from robustrl_ros.core.folders import OutputFolder
from robustrl_ros.core.plugins import require
from robustrl_ros.engine.plan import Plan
from robustrl_ros.nodes.bag import mend
from robustrl_ros.nodes.graph import BRIDGE, RECORDER, SIMULATOR, Graph
from robustrl_ros.nodes.isolation import Reservation, sweep_shared_memory
from robustrl_ros.nodes.network import Network
from robustrl_ros.report.publishing import print_results
from robustrl_ros.results import store
from robustrl_ros.results.folder import bags
from robustrl_ros.runs.closing import conclude, print_failure
from robustrl_ros.runs.preparation import Prepared

COMPOSED = "composed"  # the name of a process with several nodes


def python_command(module: str, call: str = "main()") -> list[str]:
    """Not `python -m`, which would put the working folder on the import path."""
    start = f"import sys; sys.path[:] = filter(None, sys.path); from robustrl_ros.{module} import main; {call}"
    return [sys.executable, "-c", start]


def node_environment(network: Network) -> dict[str, str]:
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    return threads | network.environment() | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


def process_groups(plan: Plan, composed: bool | None) -> list[tuple[str, ...]]:
    """The nodes of each process. Unless the user has chosen, the loop shares one where its nodes would share cores.

    In lockstep only one node of the loop works at a time, and the recorder works beside it. In real time, a slow policy
    must not hold up the simulator's clock.
    """
    roles = Graph.of(plan).roles
    if composed is None and plan.scenario.clock == "lockstep" and all_cores() < len(roles):
        return [roles[:-1], roles[-1:]] if all_cores() > 1 else [roles]
    return [roles] if composed else [(role,) for role in roles]


@dataclass(frozen=True)
class NodeProcess:
    name: str
    command: list[str]
    namespace: str
    parameters: dict[str, str | bool]
    remappings: dict[str, str]
    environment: dict[str, str]  # the whole of it


class RosRun:
    poll = 0.05  # s between looks at the processes

    def __init__(
        self, prepared: Prepared, network: Network, out: Path | None, overwrite: bool, composed: bool | None,
        namespace: str | None = None,
    ) -> None:  # fmt: skip
        """Takes the namespace and the results folder, and writes the manifest. Nothing has started yet."""
        require("rclpy", "ros", "the ROS engine (unlike --engine inprocess)")
        self.network, self.reservation = network, Reservation(network.domain, namespace)
        self._since = time.time() - 1
        self.runner, self.timeout = prepared.runner, prepared.plan.scenario.timeout
        self.folder = self.begin(prepared, out, overwrite)
        self.out = self.folder.path
        (self.out / store.FAILURE).unlink(missing_ok=True)
        note_growing(self.out / store.FAILURE)
        folder = self.out.resolve()
        parameters: dict[str, str | bool] = {
            "scenario": str(folder / store.RESOLVED), "out": str(folder), "managed": True, "view": prepared.view,
        }  # fmt: skip
        if prepared.video:
            parameters["video"] = str(folder / store.VIDEO)
        self.processes = [
            NodeProcess(
                COMPOSED if len(group) > 1 else group[0],
                [*python_command("nodes.main", "main(managed=True)"), *group],
                self.reservation.namespace,
                parameters,
                {"/clock": self.reservation.clock},
                node_environment(network),
            )
            for group in process_groups(prepared.plan, composed)
        ]

    def begin(self, prepared: Prepared, out: Path | None, overwrite: bool) -> OutputFolder:
        return prepared.begin(out, overwrite, prepared.manifest("ros", 1, self.reservation.namespace))

    @property
    def banner(self) -> str:
        names = ", ".join(role for process in self.processes for role in process.command[3:])
        count = f"{len(self.processes)} process" + "es" * (len(self.processes) > 1)
        return f"Starting {names} ({count}) in {self.reservation.namespace}, on {self.network}"

    def is_complete(self, codes: Mapping[str, int]) -> bool:
        """Whether all that writes results has ended well. A node that then lingers in DDS's teardown harms nothing."""
        writers = (SIMULATOR, BRIDGE, RECORDER, COMPOSED)
        return all(codes.get(p.name) == DONE for p in self.processes if p.name in writers)

    def finish(self, codes: Mapping[str, int], interrupted: bool, reason: str = "") -> int:
        """Close the results once every process is gone, print them, and return the exit status.

        `codes` holds the status of each process that exited before it was told to.
        """
        failure = self.out / store.FAILURE
        died = [_death(name, code) for name, code in codes.items() if code not in (DONE, FAILED)]
        gave_up = [f"{name} failed" for name, code in codes.items() if code == FAILED]
        stated = failure.read_text(encoding="utf-8") if failure.exists() else ""
        reason = "" if interrupted else next(filter(None, (reason, *died, stated, *gave_up)), "")
        failure.unlink(missing_ok=True)
        self.reservation.release()
        sweep_shared_memory(self._since)
        with self.folder:
            status = self.conclude("interrupted" if interrupted else "failed" if reason else "done", reason)
            for bag in bags(self.out)[0]:
                with contextlib.suppress(WriteError):  # it takes a copy's room, and `score` reads a cut bag as it is
                    mend(bag)
        print_results(self.out)
        print_failure(self.out)
        return status

    def conclude(self, outcome: str, reason: str) -> int:
        return conclude(self.out, outcome, reason, self.runner)


def _death(name: str, code: int) -> str:
    if code == INTERRUPTED:
        return f"{name} was told to stop from outside the run"
    how = f"died: it was killed by {signal.Signals(-code).name}" if code < 0 else f"died with exit status {code}"
    return f"a process of several nodes {how}; --no-composed shows which" if name == COMPOSED else f"{name} {how}"
