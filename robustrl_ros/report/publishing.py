"""From a manifest and a summary of any kind to the page, the JUnit file and the terminal."""

from __future__ import annotations

from pathlib import Path

from robustrl_ros.report import causes, doubts, plots
from robustrl_ros.report.blocks import Listing, Page
from robustrl_ros.report.compare import comparison_page
from robustrl_ros.report.eval import eval_page
from robustrl_ros.report.html import write_html
from robustrl_ros.report.junit import write_junit
from robustrl_ros.report.league import league_page, watch_page
from robustrl_ros.report.margins import margins_page, preflight_page, search_page
from robustrl_ros.report.motion import fragile_seconds
from robustrl_ros.report.run import run_page
from robustrl_ros.report.sweep import sweep_page
from robustrl_ros.report.table import print_page
from robustrl_ros.results import store
from robustrl_ros.results.defense_choice import add_defense_findings
from robustrl_ros.results.episode_file import each_episode, read_episodes, read_table
from robustrl_ros.results.explanation import read_explanation
from robustrl_ros.results.manifest import NONE, Manifest, read_manifest
from robustrl_ros.results.summarising import whole_conditions
from robustrl_ros.results.summary import Summary, read_summary

_PAGES = {
    "eval": eval_page, "sweep": sweep_page, "margins": margins_page, "search": search_page,
    "preflight": preflight_page, "compare": comparison_page, "league": league_page, "watch": watch_page,
}  # fmt: skip


def page_of(out: Path, manifest: Manifest, summary: Summary) -> Page:
    of_run = manifest.kind == "run"
    defended = [own for own in summary.conditions.values() if own.defense != NONE and own.change]
    if defended and not any(own.change_from_clean for own in defended):  # an earlier release wrote this summary
        add_defense_findings(summary, manifest, whole_conditions(manifest, read_table(out, manifest)))
    page = run_page(manifest, summary, read_episodes(out)) if of_run else _PAGES[manifest.kind](manifest, summary)
    if "motion_to" in manifest.logs and manifest.kind in ("run", "margins"):
        page.add(fragile_seconds(each_episode(out), "condition" if of_run else "shift"))
    if found := read_explanation(out):
        page.explanation = causes.explanation_lines(found)
        page.blocks[:0] = [
            x for x in causes.explanation_blocks(found) if (x.rows if isinstance(x, Listing) else x.texts)
        ]
    causes.add_causes(page, summary)
    page.first = doubts.first_words(manifest, summary)
    notes = [*manifest.notes, *summary.notes, *doubts.assumed(manifest), *(f"left out {x}" for x in manifest.left_out)]
    (page.warnings if manifest.kind in ("run", "eval") else page.remarks).extend(dict.fromkeys(notes))
    page.exported += [plots.trace(f"trace of row {each.row}", each.trace) for each in summary.worst if each.trace]
    return page


def publish(out: Path, manifest: Manifest, summary: Summary) -> Page:
    write_junit(out / store.JUNIT, manifest, summary)
    write_html(out, page := page_of(out, manifest, summary), manifest, summary)
    return page


def print_results(out: Path) -> None:
    print_page(page_of(out, read_manifest(out), read_summary(out)), out)
