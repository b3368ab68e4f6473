"""A report's figures as PDF, and its tables as Markdown and LaTeX."""

from __future__ import annotations

import re
from pathlib import Path

from robustrl_ros.core.files import write_file
from robustrl_ros.core.folders import OutputFolder
from robustrl_ros.report import plots
from robustrl_ros.report.blocks import Gallery, Listing, Page

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$", "×": r"$\times$",
    "−": "$-$", "ε": r"$\varepsilon$", "…": r"\ldots{}",
}  # fmt: skip


def markdown(listing: Listing) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"[\\`*_<>|&~$]|\](?=[(\[])", r"\\\g<0>", cell) for cell in cells) + " |\n"

    rule = "|" + "".join("---|" if index < listing.left else "--:|" for index in range(len(listing.headings))) + "\n"
    return line(listing.headings) + rule + "".join(map(line, listing.rows))


def latex(listing: Listing) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in cells) + " \\\\\n"

    columns = "l" * listing.left + "r" * (len(listing.headings) - listing.left)
    body = "".join(map(line, listing.rows))
    return (
        f"\\begin{{tabular}}{{{columns}}}\n\\hline\n{line(listing.headings)}\\hline\n{body}\\hline\n\\end{{tabular}}\n"
    )


def export_page(page: Page, folder: Path) -> list[Path]:
    files: dict[str, bytes] = {}

    def add(title: str, suffix: str, content: bytes) -> None:
        stem = re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")[:80] or "untitled"
        names = (f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in range(1, len(files) + 2))
        files[next(name for name in names if name not in files)] = content

    drawn = [plot for block in page.blocks if isinstance(block, Gallery) for plot in block.plots]
    for listing in (block for block in page.blocks if isinstance(block, Listing)):
        add(listing.title, ".md", markdown(listing).encode())
        add(listing.title, ".tex", latex(listing).encode())
        drawn += [plots.heat_map(listing)] * bool(listing.shades)
    for plot in (*drawn, *page.exported):
        add(plot.title, ".pdf", plots.render(plot, "pdf"))
    with OutputFolder(folder, "export") as taken:
        taken.check(files)
        taken.begin(files, clear=True)
        for name, content in files.items():
            write_file(folder / name, content)
    return [folder / name for name in files]
