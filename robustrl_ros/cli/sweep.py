"""`robustrl sweep`."""

from typing import Annotated

import typer

from robustrl_ros.cli.options import NodeCommands, Overwrite, TrustCode, typed_nodes
from robustrl_ros.cli.study_running import ClusterAddress, Junit, Out, WorkerCount, run_study, trust


def sweep(
    suite: Annotated[str, typer.Argument(help="A path, or a name from `robustrl list suites`.")],
    policy: Annotated[
        list[str] | None,
        typer.Option(help="In place of the suite's own. A quoted glob is one policy's training seeds."),
    ] = None,
    node: NodeCommands = None,
    defense: Annotated[list[str] | None, typer.Option(help="One more to compare: a name, or YAML in braces.")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change the suite, as in episodes=5.")
    ] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: WorkerCount = None,
    cluster: ClusterAddress = None,
    junit: Junit = None,
    trust_code: TrustCode = False,
) -> None:
    """Run policies under shifts, severities and defenses, on every core."""
    from robustrl_ros.studies.sweep.study import Sweep
    from robustrl_ros.studies.sweep.suite import find_suite, load_suite

    trust(trust_code, find_suite(suite).parent, policy or [])
    study = Sweep(load_suite(suite, overrides or (), [*(policy or ()), *typed_nodes(node)], defense or ()))
    raise typer.Exit(run_study(study, out, overwrite, workers, cluster, junit))
