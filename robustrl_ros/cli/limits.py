"""`robustrl margins`, `search` and `preflight`: where a policy's limits are."""

from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.conduct import ClusterAddress, Junit, Out, WorkerCount, conduct, flags, trust
from robustrl_ros.cli.run import Overrides, Overwrite, TrustCode
from robustrl_ros.core.errors import InputError

ScenarioName = Annotated[str, typer.Argument(help="A path, or a name from `robustrl list scenarios`.")]
Target = Annotated[str | None, typer.Option(help="The success rate that must hold: 0.9.")]
Confidence = Annotated[str | None, typer.Option(help="That what is reported for an axis is true: 0.95.")]
Steps = Annotated[int | None, typer.Option(help="Of the grid from neutral to an axis's end: 40.")]
Metric = Annotated[
    str | None, typer.Option(metavar="success|upright", help="What must hold: success, where the task has any.")
]


def margins(
    scenario: ScenarioName,
    axis: Annotated[
        list[str] | None, typer.Option(metavar="NAME[=END]", help="From `robustrl list axes`, or all. Repeat it.")
    ] = None,
    target: Target = None,
    confidence: Confidence = None,
    steps: Steps = None,
    metric: Metric = None,
    overrides: Overrides = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: WorkerCount = None,
    cluster: ClusterAddress = None,
    trust_code: TrustCode = False,
) -> None:
    """Find how much of each shift a policy can take."""
    from robustrl_ros.runs.preparation import load_runner
    from robustrl_ros.studies.margins import Margins

    runner = load_runner(scenario, overrides or (), trust_code)
    with flags("target", "confidence", "steps", "metric"):
        study = Margins(runner, axis or (), target=target, confidence=confidence, steps=steps, metric=metric)
    raise typer.Exit(conduct(study, out, overwrite, workers, cluster))


def search(
    scenario: ScenarioName,
    axis: Annotated[
        list[str] | None, typer.Option(metavar="NAME=END", help="One side of the envelope, as in mass=1.3. Repeat it.")
    ] = None,
    known: Annotated[
        Path | None, typer.Option("--margins", metavar="DIR", help="Results of `margins`, to save measuring them.")
    ] = None,
    target: Target = None,
    confidence: Confidence = None,
    steps: Steps = None,
    metric: Metric = None,
    overrides: Overrides = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: WorkerCount = None,
    cluster: ClusterAddress = None,
    trust_code: TrustCode = False,
) -> None:
    """Find the mildest combination of shifts that makes a policy fail."""
    from robustrl_ros.runs.preparation import load_runner
    from robustrl_ros.studies.search import Search

    runner = load_runner(scenario, overrides or (), trust_code)
    if known and out and known.resolve() == out.resolve():
        raise InputError("this is the folder with the margins; choose another", "--out")
    with flags("target", "confidence", "steps", "metric"):
        study = Search(runner, axis or (), known, target=target, confidence=confidence, steps=steps, metric=metric)
    raise typer.Exit(conduct(study, out, overwrite, workers, cluster))


def preflight(
    policy: Annotated[str, typer.Argument(help="A bundled name, a card, an export folder or module:callable.")],
    task: Annotated[str | None, typer.Option(help="By default, the one task of its robot.")] = None,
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
    out: Out = None,
    overwrite: Overwrite = False,
    workers: WorkerCount = None,
    junit: Junit = None,
) -> None:
    """Give one verdict on whether a policy is ready for the robot. Exits 1 if it is not."""
    from robustrl_ros.engine.scenario import locate_unless_expert
    from robustrl_ros.studies.preflight import Flight, Preflight, limits_from, measured_latency

    trust(False, Path.cwd(), [policy])
    with flags("task", "latency", "has", "limit", "episodes", "duration"):
        stated = {"policy": locate_unless_expert(policy, Path.cwd()), "task": task, "has": has, "episodes": episodes}
        measured = measured_latency(Path(latency)) if latency and Path(latency).is_dir() else latency
        stated_too = {"latency": measured, "limit": limits_from(limit or ()), "duration": duration}
        study = Preflight(Flight.build(stated | stated_too))
    raise typer.Exit(conduct(study, out, overwrite, workers, None, junit))
