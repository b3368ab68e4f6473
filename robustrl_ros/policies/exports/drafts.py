"""A card with gaps in it. Each gap holds words that no card accepts, so a draft cannot run until all are filled."""

from __future__ import annotations

import os
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robustrl_ros.core.documents import yaml_text
from robustrl_ros.policies.card import FORMAT


@dataclass
class Draft:
    card: dict[str, Any] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)

    def gap(self, place: str, why: str, advice: str = "") -> str:
        """The value to leave at `place`."""
        self.gaps.append(f"{place}: {why}")
        return f"FILL IN, {why}{advice}"

    def remarks(self) -> list[str]:
        return [*(f"To fill in, {gap}." for gap in self.gaps), *self.notes, *self.assumptions]

    def text(self, folder: Path) -> str:
        """The card's file, for saving in `folder`."""
        card = {"format": FORMAT, **_without_blanks(self.card)}
        if isinstance(card["model"], Path):
            card["model"] = os.path.relpath(card["model"], folder)
        remarks = [*self.remarks(), "Before you trust it, run: robustrl check CARD --recording FILE"]
        comments = [f"# {line}\n" for remark in remarks for line in textwrap.wrap(ascii(remark)[1:-1], 116)]
        return "".join(comments) + yaml_text(card, width=116)


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_blanks(item) for key, item in value.items() if item is not None and item != {}}
    return [_without_blanks(item) for item in value] if isinstance(value, list) else value
