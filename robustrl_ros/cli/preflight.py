"""`robustrl preflight`."""

from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.options import Overwrite
from robustrl_ros.cli.study_running import Junit, Out, RobotName, WorkerCount, flags, pairs, run_study, trust
from robustrl_ros.core.errors import InputError, choose, within


def preflight(
    policy: Annotated[str, typer.Argument(help="A bundled name, a card, an export folder or module:callable.")],
    task: Annotated[str | None, typer.Option(help="By default, the one task of its robot.")] = None,
    robot: RobotName = None,
    measured: Annotated[
        str | None, typer.Option(metavar="FILE", help="Your own robot, from calibrate --dynamics, in place of --robot.")
    ] = None,
    latency: Annotated[
        str | None,
        typer.Option(
            metavar="TIME|DIR",
            help="25ms, or the results of a run in real time. Without it, the most that it can take.",
        ),
    ] = None,
    has: Annotated[list[str] | None, typer.Option(metavar="INPUT", help="An input that you supply.")] = None,
    limit: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Change a limit.")] = None,
    episodes: Annotated[int | None, typer.Option(help="Of each manoeuvre: 29, which shows a rate of 90 %.")] = None,
    duration: Annotated[str | None, typer.Option(help="Of each of a walker's manoeuvres: 10 s.")] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="An option, as in task_options.motion=dance.csv."),
    ] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: WorkerCount = None,
    junit: Junit = None,
) -> None:
    """Give one verdict on whether a policy is ready for the robot. Exits 1 if it is not."""
    from robustrl_ros.core.documents import Document
    from robustrl_ros.engine.scenario import locate_unless_expert, override
    from robustrl_ros.robots.robot_file import locate_robot
    from robustrl_ros.studies.preflight import Preflight, PreflightSettings, measured_latency

    trust(False, Path.cwd(), [policy])
    options = Document("", {})
    for typed in overrides or ():
        override(options, typed)
    with within("--set"):
        for key in options.data:
            choose("key", key, ("task_options", "policy_options"))
    with flags("task", "robot", "measured", "latency", "has", "limit", "episodes", "duration"):
        stated = {"policy": locate_unless_expert(policy, Path.cwd()), "task": task, "has": has, "episodes": episodes}
        seconds = measured_latency(Path(latency)) if latency and Path(latency).is_dir() else latency
        stated_too = {
            "latency": seconds,
            "measured": bool(measured),
            "limit": pairs("--limit", limit, "NAME=VALUE, such as chatter=0.08"),
            "duration": duration,
        }
        with within("measured" if measured else "robot"):
            if measured and robot:
                raise InputError("it names the robot, so leave --robot out")
            stated["robot"] = (named := measured or robot) and locate_robot(named, Path.cwd())
        study = Preflight(PreflightSettings.build(stated | stated_too | options.data))
    raise typer.Exit(run_study(study, out, overwrite, workers, None, junit))
