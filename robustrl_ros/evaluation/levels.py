"""Levels L1 to L3 and each axis's ladder of severities, from `config/levels/`."""

from __future__ import annotations

import functools
from typing import Any

from pydantic import Field

from robustrl_ros.core.documents import read_document
from robustrl_ros.core.options import Options
from robustrl_ros.core.resources import shipped
from robustrl_ros.evaluation.scenario import LEVELS
from robustrl_ros.shifts.spec import ShiftSpec


class Axis(Options):
    shift: dict[str, Any]  # a shift without its severity
    ladder: list[Any]  # from mild to severe
    ladder_down: list[Any] = Field([])  # for an axis with two directions

    def at(self, severity: Any, **changed: Any) -> ShiftSpec:
        return ShiftSpec.build(self.shift | {"severity": severity} | changed)


class Levels(Options):
    format: int
    like: str | None = None  # another file, whose entries this one adds to and replaces
    axes: dict[str, Axis]
    l1: dict[str, Any] = Field({})  # the axes that it adds, each with a severity, or with that and keys to change
    l2: dict[str, Any] = Field({})
    l3: dict[str, Any] = Field({})

    def shifts(self, level: str) -> list[ShiftSpec]:
        """Those of `level` and of the levels below it."""
        added = [entry for name in LEVELS[: LEVELS.index(level) + 1] for entry in getattr(self, name.lower()).items()]
        return [self.axes[axis].at(**how) if isinstance(how, dict) else self.axes[axis].at(how) for axis, how in added]


@functools.cache
def load_levels(name: str) -> Levels:
    document = read_document(shipped("levels")[name])
    with document.placing():
        levels = Levels.build(document.data)
    if levels.like is None:
        return levels
    base = load_levels(levels.like)
    return base.model_copy(
        update={key: getattr(base, key) | getattr(levels, key) for key in ("axes", "l1", "l2", "l3")}
    )
