"""`robustrl run` and `robustrl node`."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robustrl_ros.core.errors import InputError, RunError, choose

if TYPE_CHECKING:
    from robustrl_ros.runs.preparation import Prepared

Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the scenario, as in shifts.0.severity=40ms."),
]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Let it import the Python modules beside it and in this folder.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what an earlier run left in --out.")]
Plant = Annotated[str | None, typer.Option(metavar="sim|real", help="In place of the scenario's.")]
Untested = Annotated[
    bool,
    typer.Option(
        "--allow-untested-severity",
        help="On hardware: skip the shifts' simulated pass and their rise, and accept the scenario's own caps.",
    ),
]
FailedRehearsal = Annotated[
    bool, typer.Option("--allow-failed-rehearsal", help="On hardware: arm a policy that fails in simulation.")
]
UnsafeNetwork = Annotated[
    bool, typer.Option("--unsafe-network", help="Obey the ROS environment, which may reach a real robot.")
]


def with_plant(overrides: list[str] | None, plant: str | None) -> list[str]:
    return [*(overrides or ()), *([f"plant={choose('plant', plant, ('sim', 'real'))}"] if plant else ())]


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
    from robustrl_ros.runs.preparation import checked_plan, prepare

    in_ros = choose("engine", engine, ("ros", "inprocess")) == "ros"
    if in_ros and batch not in (None, 1):
        raise InputError("the ROS engine runs one episode at a time; --batch goes with --engine inprocess")
    if not in_ros and (composed or namespace or unsafe_network):
        raise InputError("--composed, --namespace and --unsafe-network go with the ROS engine")
    plan = checked_plan(scenario, with_plant(overrides, plant) + ["hardware.dry_run=true"] * dry_run, trust_code)
    if not in_ros and (plan.real or resume or untested or failed_rehearsal):
        raise InputError("a real plant needs the ROS engine")
    if not in_ros and plan.scenario.clock == "realtime":
        raise InputError("`clock: realtime` needs the ROS engine; the in-process engine runs in lockstep only")
    prepared = prepare(plan, view, video)
    if in_ros:
        from robustrl_ros.drivers.run import HardwareFlags, ros_run
        from robustrl_ros.nodes.supervisor import supervise

        flags = HardwareFlags(resume, untested, failed_rehearsal)
        raise typer.Exit(supervise(ros_run(prepared, out, overwrite, composed, namespace, unsafe_network, flags)))
    batch = batch or (1 if view else DEFAULT_BATCH)
    with prepared.begin(out, overwrite, "inprocess", batch) as folder:
        raise typer.Exit(_run_in_process(prepared, folder.path, batch))


def _run_in_process(prepared: "Prepared", out: Path, batch: int) -> int:
    from robustrl_ros.engine.plan import Condition
    from robustrl_ros.engine.rollout import Step, run_plan
    from robustrl_ros.report.table import console, print_results, progress_bar
    from robustrl_ros.results import store
    from robustrl_ros.results.summary import conclude
    from robustrl_ros.runs.policy_views import PolicyViews
    from robustrl_ros.runs.viewing import Watcher

    plan, written, steps_run = prepared.plan, 0, 0
    writer = store.EpisodeWriter(out, store.columns(store.read_manifest(out)))
    watcher = Watcher(plan, prepared.view, out / store.VIDEO if prepared.video else None)
    progress, glimpses = progress_bar(), PolicyViews(plan, out)
    bar = progress.add_task("", total=plan.scenario.episodes * len(plan.conditions))

    def watch(condition: Condition, episodes: range, step: Step) -> None:
        nonlocal steps_run
        steps_run += len(step.episodes)
        if step.episodes[0] == 0:
            watcher.see(condition.name, episodes[0], int(step.sensors.sampled[0]))
            glimpses.see(condition.name, step.index, step.defended, int(step.sensors.sampled[0]))
        if step.index % 10 == 0:
            writer.space.check()
            left = len(step.episodes) * (1 - step.index / plan.interface.steps)
            progress.update(bar, completed=written + len(episodes) - left, description=f"{condition.name:8}")

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    outcome, reason = "done", ""
    try:
        with progress:
            for row in run_plan(plan, batch, watch):
                writer.add(row)
                written += 1
    except KeyboardInterrupt:
        outcome = "interrupted"
    except (RunError, InputError) as error:
        outcome, reason = "failed", str(error)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    watcher.close()
    if outcome == "interrupted":
        store.update_manifest(out, steps_run=steps_run)
    status = conclude(out, outcome, reason)
    print_results(out)
    if outcome != "done":
        console(stderr=True).print(f"error: {reason}" if reason else outcome, soft_wrap=True)
    return status


def node(context: typer.Context) -> None:
    """Run nodes by themselves: ROLE... [--unsafe-network] --ros-args -p scenario:=NAME.

    The roles are simulator, sensor_disruptor, defense, policy, actuator_disruptor and recorder.
    """
    from robustrl_ros.nodes.main import main

    main(arguments=context.args)
