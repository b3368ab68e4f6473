"""`robustrl sweep` and `robustrl compare`."""

from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.conduct import ClusterAddress, Junit, Out, WorkerCount, check_junit, close, conduct, flags, trust
from robustrl_ros.cli.run import Overrides, Overwrite, TrustCode
from robustrl_ros.core.errors import InputError


def sweep(
    suite: Annotated[str, typer.Argument(help="A path, or a name from `robustrl list suites`.")],
    policy: Annotated[
        list[str] | None,
        typer.Option(help="In place of the suite's own. A quoted glob is one policy's training seeds."),
    ] = None,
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
    from robustrl_ros.studies.suite import find_suite, load_suite
    from robustrl_ros.studies.sweep import Sweep

    trust(trust_code, find_suite(suite).parent, policy or [])
    study = Sweep(load_suite(suite, overrides or (), policy or (), defense or ()))
    raise typer.Exit(conduct(study, out, overwrite, workers, cluster, junit))


def compare(
    a: Annotated[str, typer.Argument(help="The old one: a results folder, or a policy.")],
    b: Annotated[str, typer.Argument(help="The new one. A quoted glob is one policy's training seeds.")],
    on: Annotated[str | None, typer.Option(help="For policies: the suite or scenario to run. Default: levels.")] = None,
    require: Annotated[str | None, typer.Option(metavar="better|not_worse", help="Exit 1 unless B is so.")] = None,
    tolerance: Annotated[str | None, typer.Option(help="The loss that not_worse allows, as in 10% or 0.1: 5%.")] = None,
    overrides: Overrides = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: WorkerCount = None,
    cluster: ClusterAddress = None,
    junit: Junit = None,
    trust_code: TrustCode = False,
) -> None:
    """Say whether B is better than A, on the same episodes."""
    from robustrl_ros.results import store
    from robustrl_ros.studies.compare import Duel, compare_folders, duel_suite
    from robustrl_ros.studies.gates import Gate

    with flags("require", "tolerance"):
        gate = Gate.build({"require": require.replace("-", "_"), "tolerance": tolerance}) if require else None
    if tolerance and not (gate and gate.require == "not_worse"):
        raise InputError("this goes with --require not_worse", "--tolerance")
    folders = [Path(typed).expanduser() for typed in (a, b)]
    held = [(folder / store.MANIFEST).is_file() for folder in folders]
    if not any(held):
        suite = duel_suite(on or "levels", overrides or (), (a, b))
        trust(trust_code, suite.folder, [a, b])
        raise typer.Exit(conduct(Duel(suite, gate), out, overwrite, workers, cluster, junit))
    if not all(held):
        raise InputError(f"{folders[held.index(False)]} holds no results; give two results folders, or two policies")
    if on or overrides:
        raise InputError("--on and --set go with two policies; these are results")
    if out and out.expanduser().resolve() in (folder.resolve() for folder in folders):
        raise InputError("this is one of the folders being compared; choose another", "--out")
    check_junit(junit)
    manifest, summary = compare_folders(folders[0], folders[1], gate)
    with store.claim(out, "compare", overwrite, store.files_of("compare")) as folder:
        store.write_json(folder.path / store.SUMMARY, summary)
        store.write_json(folder.path / store.MANIFEST, manifest)
        raise typer.Exit(close(folder.path, junit))
