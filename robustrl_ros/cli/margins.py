"""`robustrl margins`."""

from typing import Annotated

import typer

from robustrl_ros.cli.options import NodeCommand, Overrides, Overwrite, TrustCode, with_node
from robustrl_ros.cli.study_running import ClusterAddress, Out, WorkerCount, flags, run_study

ScenarioName = Annotated[str, typer.Argument(help="A scenario, or an export. See `robustrl list scenarios`.")]
Axes = Annotated[
    list[str] | None, typer.Option(metavar="NAME[=END]", help="From `robustrl list axes`, or all. Repeat it.")
]
Target = Annotated[str | None, typer.Option(help="The success rate that must hold: 0.9.")]
Confidence = Annotated[str | None, typer.Option(help="In each axis's two figures: 0.95.")]
Steps = Annotated[int | None, typer.Option(help="Of the grid from neutral to an axis's end: 40.")]
Metric = Annotated[
    str | None, typer.Option(metavar="success|upright", help="What must hold: success, where the task has any.")
]


def margins(
    scenario: ScenarioName,
    axis: Axes = None,
    target: Target = None,
    confidence: Confidence = None,
    steps: Steps = None,
    metric: Metric = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only a first estimate, with no --target.")] = False,
    node: NodeCommand = None,
    overrides: Overrides = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: WorkerCount = None,
    cluster: ClusterAddress = None,
    trust_code: TrustCode = False,
) -> None:
    """Find how much of each shift a policy can take."""
    from robustrl_ros.runs.preparation import load_runner
    from robustrl_ros.studies.margins.study import Margins, QuickMargins

    runner = load_runner(scenario, with_node(overrides, node), trust_code)
    with flags("target", "confidence", "steps", "metric"):
        kind = QuickMargins if quick else Margins
        study = kind(runner, axis or (), target=target, confidence=confidence, steps=steps, metric=metric)
    raise typer.Exit(run_study(study, out, overwrite, workers, cluster))
