"""Starting a run of the ROS engine, for `robustrl run` and for the launch file, which also closes it through this."""

from __future__ import annotations

import dataclasses
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from robustrl_ros.core.errors import BAD_INPUT, FAILED, INTERRUPTED, InputError, RunError, choose, within
from robustrl_ros.nodes.network import simulation_network
from robustrl_ros.nodes.run import RosRun
from robustrl_ros.policies.node import is_node
from robustrl_ros.runs.preparation import Prepared, prepare, read_scenario, runner_for

AUTO = "auto"
ARGUMENTS: list[tuple[str, str | None, str]] = [
    ("scenario", None, "A path, or the name of a shipped scenario"),
    ("policy", "", "In place of the scenario's"),
    ("plant", "", "In place of the scenario's"),
    ("set", "", "KEY=VALUE changes to the scenario, with spaces between them"),
    ("out", "", "The results folder; by default a new one under results/"),
    ("namespace", "", "Of the topics; by default /robustrl, or the next that is free"),
    ("overwrite", "false", "Replace what an earlier run left in out"),
    ("composed", AUTO, "true puts all the nodes in one process, and false each in its own"),
    ("view", "false", "Watch in MuJoCo's viewer"),
    ("video", "false", "Write each condition's first episode to video.mp4"),
    ("trust_code", "false", "Let the scenario import the Python modules beside it and in this folder"),
    ("dry_run", "false", "On hardware: run everything, and command nothing"),
    ("resume", "false", "On hardware: go on with the episodes that the run in out has left"),
    ("allow_untested_severity", "false", "On hardware: skip the shifts' simulated pass and their rise"),
    ("allow_failed_rehearsal", "false", "On hardware: arm a policy that fails in simulation"),
    ("unsafe_network", "false", "Obey the ROS environment, which may reach a real robot"),
]


@dataclasses.dataclass(frozen=True)
class HardwareFlags:
    resume: bool = False
    untested: bool = False  # --allow-untested-severity
    failed_rehearsal: bool = False  # --allow-failed-rehearsal


def ros_run(
    prepared: Prepared, out: Path | None, overwrite: bool, composed: bool | None, namespace: str | None,
    unsafe_network: bool, flags: HardwareFlags,
) -> RosRun:  # fmt: skip
    """The run that the scenario's `plant` asks for."""
    if not prepared.plan.real:
        if flags != HardwareFlags():
            raise InputError("--resume, --allow-untested-severity and --allow-failed-rehearsal go with `plant: real`")
        return RosRun(prepared, simulation_network(unsafe_network), out, overwrite, composed, namespace)
    if composed:
        raise InputError("on hardware every node needs a process of its own, so that it can fail alone")
    from robustrl_ros.drivers.run import HardwareRun

    return HardwareRun(prepared, out, overwrite, namespace, unsafe_network, **dataclasses.asdict(flags))


def _switch(name: str, typed: str) -> bool:
    with within(name):
        return choose("value", typed, ("true", "false", "1", "0")) in ("true", "1")


class Launched:
    """`ros2 launch` has no exit status of ours to give, so this ends it with `SystemExit` where that is not zero."""

    def __init__(self, given: Mapping[str, str]) -> None:
        try:
            flags = {}
            for name in (name for name, default, _ in ARGUMENTS if default == "false"):
                flags[name] = _switch(name, given[name])
            composed = None if given["composed"].lower() == AUTO else _switch("composed", given["composed"])
            overrides = shlex.split(given["set"]) + [f"{key}={given[key]}" for key in ("policy", "plant") if given[key]]
            overrides += ["hardware.dry_run=true"] * flags["dry_run"]
            stated = read_scenario(given["scenario"], overrides, flags["trust_code"])
            if is_node(stated.policy):
                raise InputError("a node is started anew for each episode, which only `robustrl run` can do", "policy")
            runner = runner_for(stated)
            prepared, out = prepare(runner, flags["view"], flags["video"]), Path(given["out"]) if given["out"] else None
            self.run = ros_run(
                prepared, out, flags["overwrite"], composed, given["namespace"] or None,
                flags["unsafe_network"],
                HardwareFlags(flags["resume"], flags["allow_untested_severity"], flags["allow_failed_rehearsal"]),
            )  # fmt: skip
        except (ValueError, RunError) as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(BAD_INPUT if isinstance(error, ValueError) else FAILED)
        self._left = {process.name for process in self.run.processes}
        self._codes: dict[str, int] = {}
        self._stopping = self._interrupted = False

    def stopping(self) -> None:
        self._interrupted |= not self._stopping  # by Ctrl-C, or by a launch file that includes ours
        self._stopping = True

    def exited(self, name: str, code: int) -> float | None:
        """In how many seconds the other processes must be stopped, if they must."""
        self._left.discard(name)
        wait = None
        if not self._stopping:
            self._codes[name], self._interrupted = code, code == INTERRUPTED
            wait = 0.0 if code else 3.0 if self.run.is_complete(self._codes) else None
            self._stopping = wait is not None
        if self._left:
            return wait
        try:
            status = self.run.finish(self._codes, self._interrupted)
        except RunError as error:
            print(f"error: {error}", file=sys.stderr)
            status = FAILED
        if status:
            sys.exit(status)
        return 0.0
