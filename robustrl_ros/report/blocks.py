"""What a report is made of, whether it goes to a terminal, a page or a paper."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any


class Bold(str):
    """A cell that stands out on the page."""

    bold = True


@dataclass(frozen=True)
class Listing:
    title: str
    headings: list[str]
    rows: list[list[str]]
    left: int = 1  # columns of text
    note: str = ""
    shades: list[list[float | None]] | None = None  # makes it a map: from 0 (bad) to 1, for each cell right of the text
    headline: bool = False  # also printed in the terminal


@dataclass(frozen=True)
class Plot:
    title: str
    draw: Callable[[Any], None]  # on a Matplotlib figure
    size: tuple[float, float] = (4.2, 3.0)  # inches


@dataclass(frozen=True)
class Gallery:
    title: str
    plots: Sequence[Plot]
    note: str = ""


@dataclass(frozen=True)
class Strip:
    """One metric's episodes, each as a place from 0 to 1 along an axis that all the conditions share."""

    title: str
    low: str
    high: str
    dots: dict[str, list[tuple[float, bool, str]]]  # by condition: place, not failed, episode


@dataclass(frozen=True)
class Strips:
    """The page draws these by itself, so that the recorder node need not load Matplotlib."""

    title: str
    strips: Sequence[Strip]
    note: str


@dataclass(frozen=True)
class Snippets:
    title: str
    texts: dict[str, str]  # by their names
    note: str = ""


@dataclass
class Page:
    title: str
    first: list[str] = field(default_factory=list)  # what must be read before the verdict
    verdict: list[str] = field(default_factory=list)
    cause: str = ""  # what its episodes failed of
    explanation: list[str] = field(default_factory=list)  # from `robustrl why`
    leading: int = 0  # lines of the verdict that the terminal also prints before its tables
    good: bool | None = None  # None where nothing was required
    requirements: list[tuple[bool, str]] = field(default_factory=list)  # each with whether it is met
    warnings: list[str] = field(default_factory=list)  # all are shown
    remarks: list[str] = field(default_factory=list)  # the first few are shown
    blocks: list[Listing | Gallery | Strips | Snippets] = field(default_factory=list)
    exported: list[Plot] = field(default_factory=list)  # further figures, for `--export` alone

    def add(self, *blocks: Listing | Gallery) -> None:
        self.blocks += [block for block in blocks if (block.rows if isinstance(block, Listing) else block.plots)]
