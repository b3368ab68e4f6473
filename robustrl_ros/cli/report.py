"""`robustrl report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robustrl_ros.cli.options import TrustCode
from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError, RunError

if TYPE_CHECKING:
    from robustrl_ros.results.manifest import Manifest

Folder = Annotated[Path, typer.Argument(help="A results folder, or its episodes.csv.")]
Plugin = Annotated[list[str] | None, typer.Option(metavar="MODULE", help="A module or .py file that the run needed.")]


def open_results(typed: Path, plugin: list[str] | None, trust_code: bool) -> tuple[Path, "Manifest"]:
    from robustrl_ros.results.manifest import read_manifest

    out = typed.expanduser().parent if typed.expanduser().is_file() else typed.expanduser()
    manifest = read_manifest(out)
    if not manifest.conditions and not manifest.compared:
        raise InputError(f"{out} is still running, or was killed; run its command again with --out {out}")
    if trust_code:
        plugins.trust(Path.cwd())
    plugins.import_typed(plugin or ())
    return out, manifest


def report(
    folder: Folder,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write figures as PDF, and tables as Markdown and LaTeX.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier export.")] = False,
    plugin: Plugin = None,
    trust_code: TrustCode = False,
) -> None:
    """Write report.html again from the results on disk, with the traces of the worst episodes."""
    from robustrl_ros.report.export import export_page
    from robustrl_ros.report.publishing import publish
    from robustrl_ros.report.table import console
    from robustrl_ros.results import store
    from robustrl_ros.results.folder import CLOSING, reopen
    from robustrl_ros.results.manifest import read_manifest
    from robustrl_ros.results.summary import read_summary
    from robustrl_ros.runs.closing import conclude_abandoned
    from robustrl_ros.studies.replay import add_playback, add_traces

    out, manifest = open_results(folder, plugin, trust_code)
    screen = console()
    if export and export.exists() and (not export.is_dir() or (any(export.iterdir()) and not overwrite)):
        raise InputError(f"{export} is not an empty folder; choose another, or pass --overwrite", "--export")
    unclosed = manifest.status == "running" or not (out / store.SUMMARY).exists()
    abandoned = unclosed and manifest.kind in ("run", "eval") and (out / store.EPISODES).exists()
    with reopen(out, [*(CLOSING if abandoned else [store.REPORT, store.JUNIT]), store.PLAYBACK]):
        if abandoned:
            conclude_abandoned(out)
        manifest, summary = read_manifest(out), read_summary(out)
        try:
            add_traces(out, manifest, summary)
            add_playback(out, manifest, summary)
        except (InputError, RunError) as reason:
            screen.print(f"no traces: {reason}", style="yellow", soft_wrap=True)
        page = publish(out, manifest, summary)
    screen.print(f"Results: {out / store.REPORT}", soft_wrap=True)
    if export:
        screen.print(f"Wrote {len(export_page(page, export))} files to {export}", soft_wrap=True)
