"""`robustrl run`."""

from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.options import (
    FailedRehearsal,
    Overrides,
    Overwrite,
    Plant,
    TrustCode,
    UnsafeNetwork,
    Untested,
    with_plant,
)
from robustrl_ros.core.errors import InputError, choose


def run(
    scenario: Annotated[str, typer.Argument(help="A path, or a name from `robustrl list scenarios`.")],
    engine: Annotated[str, typer.Option(metavar="ros|inprocess")] = "ros",
    batch: Annotated[int | None, typer.Option(min=1, max=4096, help="Episodes side by side, in process: 32.")] = None,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="The results folder: a new one under results/.")] = None,
    overwrite: Overwrite = False,
    composed: Annotated[bool, typer.Option("--composed", help="Put all the nodes in one process.")] = False,
    namespace: Annotated[str | None, typer.Option(help="Of the topics: /robustrl, or the next that is free.")] = None,
    view: Annotated[bool, typer.Option("--view", help="Watch in MuJoCo's viewer.")] = False,
    video: Annotated[bool, typer.Option("--video", help="Write each condition's first episode to video.mp4.")] = False,
    trust_code: TrustCode = False,
    plant: Plant = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="On hardware: run everything, command nothing.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="On hardware: go on with the run in --out.")] = False,
    untested: Untested = False,
    failed_rehearsal: FailedRehearsal = False,
    unsafe_network: UnsafeNetwork = False,
) -> None:
    """Run a scenario and its nominal twin."""
    from robustrl_ros.engine.rollout import DEFAULT_BATCH
    from robustrl_ros.runs.in_process import run_in_process
    from robustrl_ros.runs.preparation import load_runner, prepare

    in_ros = choose("engine", engine, ("ros", "inprocess")) == "ros"
    if in_ros and batch not in (None, 1):
        raise InputError("the ROS engine runs one episode at a time; --batch goes with --engine inprocess")
    if not in_ros and (composed or namespace or unsafe_network):
        raise InputError("--composed, --namespace and --unsafe-network go with the ROS engine")
    runner = load_runner(scenario, with_plant(overrides, plant) + ["hardware.dry_run=true"] * dry_run, trust_code)
    if not in_ros and (runner.plan.real or resume or untested or failed_rehearsal):
        raise InputError("a real plant needs the ROS engine")
    if not in_ros and runner.plan.scenario.clock == "realtime":
        raise InputError("`clock: realtime` needs the ROS engine; the in-process engine runs in lockstep only")
    prepared = prepare(runner, view, video)
    if in_ros:
        from robustrl_ros.cli.launching import HardwareFlags, ros_run
        from robustrl_ros.nodes.supervisor import supervise

        flags = HardwareFlags(resume, untested, failed_rehearsal)
        raise typer.Exit(supervise(ros_run(prepared, out, overwrite, composed, namespace, unsafe_network, flags)))
    batch = batch or (1 if view else DEFAULT_BATCH)
    with prepared.begin(out, overwrite, prepared.manifest("inprocess", batch)) as folder:
        raise typer.Exit(run_in_process(prepared, folder.path, batch))
