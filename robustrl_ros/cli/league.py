"""`robustrl league`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.margins import Axes, Confidence, Metric, Steps, Target
from robustrl_ros.cli.options import Overrides, Overwrite, TrustCode
from robustrl_ros.cli.study_running import (
    ClusterAddress,
    Out,
    WorkerCount,
    close,
    close_one_of_several,
    finished,
    flags,
)
from robustrl_ros.core.errors import InputError, within

On = Annotated[
    str | None, typer.Option(metavar="SCENARIO", help="Its task and options. By default, each policy's own.")
]
MOST_POLICIES = 100


def league(
    policies: Annotated[list[str], typer.Argument(help="Exports, cards or scenarios. NAME=PATH names one.")],
    on: On = None,
    axis: Axes = None,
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
    """Rank policies by their margins."""
    from robustrl_ros.report.table import console
    from robustrl_ros.results.folder import claim_or_resume, league_folders, remove_results
    from robustrl_ros.results.manifest import Manifest
    from robustrl_ros.runs.preparation import load_runner
    from robustrl_ros.studies.league import standing, summary_of
    from robustrl_ros.studies.margins.study import Margins

    if not 2 <= len(policies) <= MOST_POLICIES:
        raise InputError(f"give 2 to {MOST_POLICIES} policies; `robustrl margins` measures one")
    studies, log = dict[str, Margins](), console(stderr=True)
    for typed in policies:
        named = None if Path(typed).exists() else re.fullmatch(r"(\w[\w.-]*)=(.+)", typed)
        policy = named[2] if named else typed
        runner = load_runner(on or policy, [*(overrides or ()), *[f"policy={policy}"] * bool(on)], trust_code)
        name = named[1] if named else re.sub(r"[^\w.-]|^\.", "_", runner.plan.source.name)
        if name.lower() in map(str.lower, studies):
            raise InputError(f"two policies are called {name}; name them, as in old={policy}")
        with within(name), flags("target", "confidence", "steps", "metric"):
            studies[name] = Margins(
                runner, axis or (), target=target, confidence=confidence, steps=steps, metric=metric
            )
    manifest, found = Manifest.begin("league", "league"), []
    earlier = league_folders(out.expanduser()) if out and overwrite else []
    with claim_or_resume(out, manifest, overwrite) as folder:
        for inner in earlier:
            remove_results(inner)
        for number, (name, study) in enumerate(studies.items(), 1):
            log.print(f"Policy {number} of {len(studies)}: {name}", style="bold")
            with finished(study, folder.path / name, overwrite, workers, cluster, resumes=folder.path) as own:
                close_one_of_several(study, own)
            found.append(standing(name, folder.path, own))
        manifest.status = "done"
        summary_of(manifest, folder.path, found).write(folder.path)
        manifest.write(folder.path)
        raise typer.Exit(close(folder.path))
