"""`robustrl why`."""

from typing import Annotated

import typer

from robustrl_ros.cli.options import TrustCode
from robustrl_ros.cli.report import Folder, Plugin, open_results
from robustrl_ros.core.errors import InputError


def why(
    folder: Folder,
    row: Annotated[int | None, typer.Option(min=1, help="Of episodes.csv, from 1: the worst that failed.")] = None,
    remedies: Annotated[bool, typer.Option(help="Also try defenses and gain changes, which takes a minute.")] = True,
    plugin: Plugin = None,
    trust_code: TrustCode = False,
) -> None:
    """Say why an episode failed, prove it, and try what might help."""
    from robustrl_ros.report.blocks import Listing
    from robustrl_ros.report.causes import REMEDIES, explanation_blocks, explanation_lines
    from robustrl_ros.report.publishing import publish
    from robustrl_ros.report.table import console, print_listing
    from robustrl_ros.results import store
    from robustrl_ros.results.explanation import read_explanation
    from robustrl_ros.results.folder import reopen
    from robustrl_ros.results.playback_file import failures, write_playback
    from robustrl_ros.results.summary import read_summary
    from robustrl_ros.studies.why.explaining import OnTheEdge, explain

    out, manifest = open_results(folder, plugin, trust_code)
    manifest.refuse_proxy(out)
    if manifest.compared:
        raise InputError(f"its episodes are in other folders; give one, such as {out / manifest.compared[0]}")
    summary, screen = read_summary(out), console()
    if not (numbers := [row] if row else [each.row for each in failures(summary)]):
        raise InputError("no episode failed here; `robustrl margins` finds where one does")
    with reopen(out, [store.WHY, store.PLAYBACK, store.REPORT, store.JUNIT]):
        for number in numbers:
            try:
                found, played = explain(out, manifest, number, remedies, console(stderr=True).print)
                break
            except OnTheEdge:
                if number == numbers[-1]:
                    raise
        if not remedies and (earlier := read_explanation(out)) and earlier.row == number:
            found.remedies = earlier.remedies
        store.write_json(out / store.WHY, found.as_json())
        write_playback(out, number, played)
        publish(out, manifest, summary)
    for block in explanation_blocks(found):
        if isinstance(block, Listing) and block.rows:
            print_listing(block, 3 if block.title == REMEDIES else None)
    screen.print(*explanation_lines(found), sep="\n", style="bold", soft_wrap=True)
    screen.print(
        f"Results{', with ranges to train under' * bool(found.snippets)}: {out / store.REPORT}", soft_wrap=True
    )
