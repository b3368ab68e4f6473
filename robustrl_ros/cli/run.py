"""`robustrl run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robustrl_ros.cli.options import (
    FailedRehearsal,
    NodeCommand,
    Overrides,
    Overwrite,
    Plant,
    TrustCode,
    UnsafeNetwork,
    Untested,
    with_node,
    with_plant,
)
from robustrl_ros.core.errors import InputError, choose

if TYPE_CHECKING:
    from robustrl_ros.engine.scenario import Scenario


def run(
    scenario: Annotated[str, typer.Argument(help="A path, or a name from `robustrl list scenarios`.")],
    engine: Annotated[str | None, typer.Option(metavar="ros|inprocess", help="By default, ros.")] = None,
    node: NodeCommand = None,
    workers: Annotated[int | None, typer.Option(min=1, max=64, help="Copies of a node side by side.")] = None,
    batch: Annotated[int | None, typer.Option(min=1, max=4096, help="Episodes side by side, in process: 32.")] = None,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="The results folder: a new one under results/.")] = None,
    overwrite: Overwrite = False,
    composed: Annotated[bool | None, typer.Option(help="All the nodes in one process, or each in its own.")] = None,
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
    from robustrl_ros.policies.node import is_node
    from robustrl_ros.runs.in_process import run_in_process
    from robustrl_ros.runs.preparation import prepare, read_scenario, runner_for

    in_ros = choose("engine", engine or "ros", ("ros", "inprocess")) == "ros"
    if in_ros and batch not in (None, 1):
        raise InputError("the ROS engine runs one episode at a time; --batch goes with --engine inprocess")
    if not in_ros and (composed is not None or namespace or unsafe_network):
        raise InputError("--composed, --namespace and --unsafe-network go with the ROS engine")
    not_for_a_node = {
        "--engine inprocess": not in_ros, "--composed": composed, "--no-composed": composed is False,
        "--namespace": namespace, "--resume": resume,
        "--unsafe-network": unsafe_network, "--dry-run": dry_run, "--allow-untested-severity": untested,
        "--allow-failed-rehearsal": failed_rehearsal,
    }  # fmt: skip
    overrides = with_plant(with_node(overrides, node), plant) + ["hardware.dry_run=true"] * dry_run
    stated = read_scenario(scenario, overrides, trust_code)
    if is_node(stated.policy):
        for flag in (flag for flag, given in not_for_a_node.items() if given):
            raise InputError(f"a node runs against a stand-in on this machine, so it takes no {flag}")
        raise typer.Exit(_run_node(stated, out, overwrite, workers, view, video))
    if workers:
        raise InputError("--workers goes with --node")
    runner = runner_for(stated)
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
    batch = prepared.plan.task.batch_size(batch or (1 if view else DEFAULT_BATCH))
    with prepared.begin(out, overwrite, prepared.manifest("inprocess", batch)) as folder:
        raise typer.Exit(run_in_process(prepared, folder.path, batch))


def _run_node(
    scenario: "Scenario", out: Path | None, overwrite: bool, workers: int | None, view: bool, video: bool
) -> int:
    from robustrl_ros.drivers.user_node.domains import own_domain
    from robustrl_ros.drivers.user_node.side_by_side import episodes_side_by_side
    from robustrl_ros.runs.in_process import run_in_process
    from robustrl_ros.runs.preparation import prepare, runner_for
    from robustrl_ros.studies.execution.workers import worker_count

    if (view or video) and (scenario.clock == "realtime" or (workers or 1) > 1):
        raise InputError("--view and --video would hold a node up: use RViz, or one copy and --set clock=lockstep")
    prepared = prepare(runner_for(scenario), view, video)
    plan = prepared.plan
    assert plan.node
    count = min(worker_count(1 if view or video else workers, [plan]), plan.scenario.episodes * len(plan.conditions))
    where = f"ROS domain {own_domain(plan.node.options.domain)}" if count == 1 else f"{count} ROS domains side by side"
    typer.echo(f"The node runs on {where}, on this machine only.")
    with prepared.begin(out, overwrite, prepared.manifest("stand-in", 1)) as folder:
        rows = episodes_side_by_side(plan, folder.path, count) if count > 1 else None
        return run_in_process(prepared, folder.path, 1, rows)
