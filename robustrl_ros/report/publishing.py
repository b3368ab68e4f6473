"""From a manifest and a summary of any kind to the page, the JUnit file and the terminal."""

from __future__ import annotations

from pathlib import Path

from robustrl_ros.report import plots, wording
from robustrl_ros.report.blocks import Gallery, Listing, Page
from robustrl_ros.report.comparison import comparison_page
from robustrl_ros.report.curves import curves_page, write_curves_page
from robustrl_ros.report.html import write_html
from robustrl_ros.report.junit import write_junit
from robustrl_ros.report.limits import margins_page, preflight_page, search_page
from robustrl_ros.report.page import run_page, write_page
from robustrl_ros.report.sweep import sweep_page
from robustrl_ros.report.table import console, new_table
from robustrl_ros.report.wording import Json

MAX_PRINTED = 60  # rows of a table, in the terminal
_PAGES = {
    "sweep": sweep_page, "margins": margins_page, "search": search_page, "preflight": preflight_page,
    "compare": comparison_page,
}  # fmt: skip


def _nominal(manifest: Json, summary: Json) -> dict[str, Json]:
    """A study's condition with no shift and no defense, for each policy that has one."""
    found: dict[str, Json] = {}
    for name, own in summary.get("conditions", {}).items():
        cell = manifest["cells"][name]
        neutral = summary.get("margins", {}).get(cell.get("shift"), {}).get("neutral", "none")
        shifted = manifest["definition"].get("shifts") if cell.get("severity") == neutral else cell["doses"]
        if not shifted and cell.get("defense", "none") == "none" and not cell.get("selection"):
            found.setdefault(cell["policy"], own)
    return found


def publish(out: Path, manifest: Json, summary: Json, rows: list[dict[str, str]] | None = None) -> Page:
    """`rows` are the episodes, which only the page of `run` draws."""
    path = out / "report.html"
    if "kind" in manifest:
        page = _PAGES[manifest["kind"]](manifest, summary)
        page.first = wording.first_words(manifest, _nominal(manifest, summary))
        page.remarks += [*manifest["notes"], *wording.assumed(manifest)]
        page.remarks += [f"left out {reason}" for reason in manifest["left_out"]]
        settings = manifest.get("definition", manifest.get("compared"))
        write_html(path, "study.html.j2", manifest, summary, settings, page=page, blocks=page.blocks)
        write_junit(out / "junit.xml", manifest, summary)
    elif "eval" in manifest:
        page = curves_page(manifest, summary)
        write_curves_page(path, manifest, summary)
    else:
        page = run_page(manifest, summary)
        write_page(path, manifest, summary, rows or [])
    traced = [episode for episode in summary.get("worst", ()) if "trace" in episode]
    page.add(Gallery("Traces", [plots.trace(f"trace of row {each['row']}", each["trace"]) for each in traced]))
    return page


def print_report(page: Page, out: Path) -> None:
    screen = console()
    for line in page.first:
        screen.print(f"\n{line}", style="bold yellow", soft_wrap=True)
    screen.print(f"\n{page.title}\n", soft_wrap=True)
    for listing in (block for block in page.blocks if isinstance(block, Listing) and block.headline):
        table = new_table(*listing.headings, left=listing.left)
        for row in listing.rows[:MAX_PRINTED]:
            table.add_row(*row)
        screen.print(table, *[f"and {len(listing.rows) - MAX_PRINTED} more"] * (len(listing.rows) > MAX_PRINTED), "")
    for remark in wording.some(page.remarks, 8):
        screen.print(remark, style="yellow", soft_wrap=True)
    for line in page.verdict:
        screen.print(line, style={None: "bold", True: "green", False: "bold red"}[page.good], soft_wrap=True)
    screen.print(f"Results: {out / 'report.html'}", soft_wrap=True)
