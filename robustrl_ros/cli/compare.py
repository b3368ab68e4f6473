"""`robustrl compare`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.options import NodeCommands, Overrides, Overwrite, TrustCode, typed_nodes
from robustrl_ros.cli.study_running import (
    ClusterAddress,
    Junit,
    Out,
    WorkerCount,
    check_junit,
    close,
    flags,
    run_study,
    trust,
)
from robustrl_ros.core.errors import InputError


def compare(
    a: Annotated[str | None, typer.Argument(help="The old one: a results folder, or a policy.")] = None,
    b: Annotated[str | None, typer.Argument(help="The new one. A quoted glob is one policy's training seeds.")] = None,
    node: NodeCommands = None,
    on: Annotated[str | None, typer.Option(help="For policies: the suite or scenario to run. Default: levels.")] = None,
    require: Annotated[
        str | None,
        typer.Option(metavar="better|not_worse|no_clear_loss", help="Exit 1 unless B is so. The last is for margins."),
    ] = None,
    tolerance: Annotated[str | None, typer.Option(help="The loss that is allowed, as in 10% or 0.1: 5%.")] = None,
    overrides: Overrides = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: WorkerCount = None,
    cluster: ClusterAddress = None,
    junit: Junit = None,
    trust_code: TrustCode = False,
) -> None:
    """Say whether B is better than A, on the same episodes or by their margins."""
    from robustrl_ros.results import store
    from robustrl_ros.results.folder import claim, files_of
    from robustrl_ros.studies.compare.criterion import Criterion
    from robustrl_ros.studies.compare.study import PolicyComparison, compare_folders, comparison_suite

    with flags("require", "tolerance"):
        criterion = Criterion.build({"require": require.replace("-", "_"), "tolerance": tolerance}) if require else None
    if tolerance and not (criterion and criterion.require != "better"):
        raise InputError("this goes with --require not_worse or no_clear_loss", "--tolerance")
    if len(both := [*filter(None, (a, b)), *typed_nodes(node)]) != 2:
        raise InputError("give two results folders, or two policies; a --node counts as a policy, and comes last")
    folders = [Path(typed).expanduser() for typed in both]
    held = [os.path.isfile(folder / store.MANIFEST) for folder in folders]  # noqa: PTH113 - a command may be long
    if not any(held):
        suite = comparison_suite(on or "levels", overrides or (), both)
        trust(trust_code, suite.folder, both)
        raise typer.Exit(run_study(PolicyComparison(suite, criterion), out, overwrite, workers, cluster, junit))
    if not all(held):
        raise InputError(f"{folders[held.index(False)]} holds no results; give two results folders, or two policies")
    if on or overrides:
        raise InputError("--on and --set go with two policies; these are results")
    if out and out.expanduser().resolve() in (folder.resolve() for folder in folders):
        raise InputError("this is one of the folders being compared; choose another", "--out")
    check_junit(junit)
    manifest, summary = compare_folders(folders[0], folders[1], criterion)
    with claim(out, "compare", overwrite, files_of("compare")) as folder:
        summary.write(folder.path)
        manifest.write(folder.path)
        raise typer.Exit(close(folder.path, junit))
