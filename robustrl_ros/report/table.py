"""The terminal: a page's tables and verdict, and the progress bar before them."""

from __future__ import annotations

import functools
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from robustrl_ros.report import wording
from robustrl_ros.report.blocks import Listing, Page
from robustrl_ros.results import store

MAX_PRINTED = 60  # rows of a table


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


def print_listing(listing: Listing, most: int | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, heading in enumerate(listing.headings):
        table.add_column(heading, justify="left" if index < listing.left else "right", overflow="fold")
    for row in listing.rows[:most]:
        table.add_row(*row)
    left_out = len(listing.rows) - table.row_count
    console().print(table, *[f"and {left_out} more"] * bool(left_out), "")


def print_page(page: Page, out: Path) -> None:
    say = functools.partial(console().print, soft_wrap=True)
    for line in page.first:
        say(f"\n{line}", style="bold yellow")
    say(f"\n{page.title}\n")
    if page.leading:
        say(*page.verdict[: page.leading], "", sep="\n", style="bold")
    for listing in (block for block in page.blocks if isinstance(block, Listing) and block.headline):
        print_listing(listing, MAX_PRINTED)
    for remark in (*wording.some(page.remarks, 8), *page.warnings):
        say(remark, style="yellow")
    for good, line in (*((page.good, line) for line in page.verdict), *page.requirements):
        say(line, style={None: "bold", True: "green", False: "bold red"}[good])
    if page.cause:
        say(page.cause, style="bold")
    say(f"Results: {out / store.REPORT}")
