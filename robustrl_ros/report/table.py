"""The table that closes a run, and the progress bar before it."""

from __future__ import annotations

import json
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from robustrl_ros.report import wording


def console(stderr: bool = False) -> Console:
    """Users' text is printed as it is, never as markup. A log or a pipe has no edge to wrap at."""
    plain = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not plain.is_terminal:
        plain.width = max(plain.width, 160)
    return plain


def progress_bar() -> Progress:
    parts = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    screen = console(stderr=True)
    return Progress(*parts, console=screen, transient=True, disable=not screen.is_terminal)


def new_table(*headings: str, left: int = 1) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < left else "right", overflow="fold")
    return table


def print_results(out: Path) -> None:
    manifest, summary = (json.loads((out / f"{name}.json").read_bytes()) for name in ("manifest", "summary"))
    conditions, units, screen = summary["conditions"], summary["units"], console()
    main = [name for name in ("nominal", "shifted") if name in conditions]
    counts = " and ".join(f"{conditions[name]['episodes']} {name}" for name in main)
    for line in wording.first_words(manifest, {manifest["policy"]["name"]: conditions["nominal"]}):
        screen.print(f"\n{line}", style="bold yellow", soft_wrap=True)
    screen.print(
        f"\n{manifest['policy']['name']} on {manifest['scenario']['task']}: {counts} episodes, 95% intervals\n"
    )
    if conditions["nominal"]["metrics"]["steps"]["n"] or "hardware" in manifest:
        table = new_table("", *main, *["paired change"][: len(main) - 1])
        for metric, unit in units.items():
            cells = [wording.interval(conditions[name]["metrics"][metric], unit) for name in main]
            cells += [wording.interval(conditions[name]["change"][metric], unit, "+") for name in main[1:]]
            table.add_row(wording.heading(metric, unit), *cells)
        screen.print(table, "")
    if others := [name for name in conditions if name not in main]:
        table = new_table("condition", "success rate (%)", "return", "change in return")
        for name in sorted(others, key=lambda name: conditions[name]["change"]["return"]["mean"] or 0):
            metrics, change = conditions[name]["metrics"], conditions[name]["change"]["return"]
            rate, mean = wording.interval(metrics["success_rate"], "ratio"), wording.interval(metrics["return"], "")
            table.add_row(name, rate, mean, wording.interval(change, "", "+"))
        screen.print(table, "")
    if conditions[main[-1]]["readings"] and manifest["shifts"]:
        table = new_table("shift", "severity", "dose delivered")
        for row in wording.doses(manifest, summary):
            table.add_row(*row)
        screen.print(table, "")
    for remark in wording.remarks(manifest, summary):
        screen.print(remark, style="yellow", soft_wrap=True)
    for met, line in wording.verdicts(summary):
        screen.print(line, style="green" if met else "bold red", soft_wrap=True)
    screen.print(f"Results: {out / 'report.html'}", soft_wrap=True)
