"""`robustrl search`."""

from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.margins import Confidence, Metric, ScenarioName, Steps, Target
from robustrl_ros.cli.options import NodeCommand, Overrides, Overwrite, TrustCode, with_node
from robustrl_ros.cli.study_running import ClusterAddress, Out, WorkerCount, flags, run_study
from robustrl_ros.core.errors import InputError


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
    node: NodeCommand = None,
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

    runner = load_runner(scenario, with_node(overrides, node), trust_code)
    if known and out and known.resolve() == out.resolve():
        raise InputError("this is the folder with the margins; choose another", "--out")
    with flags("target", "confidence", "steps", "metric"):
        study = Search(runner, axis or (), known, target=target, confidence=confidence, steps=steps, metric=metric)
    raise typer.Exit(run_study(study, out, overwrite, workers, cluster))
