"""Levels L1 to L3 and each axis's ladder of severities, from `config/levels/`."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from robustrl_ros.core.commas import Doubtful
from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError, choose, unknown, within
from robustrl_ros.core.options import Options
from robustrl_ros.core.resources import shipped
from robustrl_ros.engine.scenario import LEVELS
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.tasks.base import Scoring

_MERGED = ("axes", "l1", "l2", "l3")


class Axis(Options):
    shift: dict[str, Any]  # a shift without its severity
    ladder: list[Any]  # from mild to severe
    ladder_down: list[Any] = Field([])  # for an axis with two directions

    @field_validator("ladder", "ladder_down", mode="before")
    @classmethod
    def _no_decimal_comma(cls, ladder: Any) -> Any:
        if isinstance(ladder, Doubtful):
            raise ladder.refusal()
        return ladder

    def at(self, severity: Any, **changed: Any) -> ShiftSpec:
        return ShiftSpec.build(self.shift | {"severity": severity} | changed)


class Levels(Options):
    format: int
    like: str | None = None  # another file, whose entries this one adds to and replaces
    axes: dict[str, Axis] = Field({})
    l1: dict[str, Any] = Field({})  # the axes that it adds, each with a severity, or with that and keys to change
    l2: dict[str, Any] = Field({})
    l3: dict[str, Any] = Field({})

    def shifts(self, level: str) -> list[ShiftSpec]:
        """Those of `level` and of the levels below it."""
        added = [entry for name in LEVELS[: LEVELS.index(level) + 1] for entry in getattr(self, name.lower()).items()]
        return [self.axes[axis].at(**how) if isinstance(how, dict) else self.axes[axis].at(how) for axis, how in added]


@functools.cache
def load_levels(name: str) -> Levels:
    """A shipped file by its name, or a YAML file of a plug-in's. A task that has neither takes `mujoco`."""
    named = shipped("levels")
    document = read_document(Path(name) if name.endswith((".yaml", ".yml")) else named.get(name, named["mujoco"]))
    with document.placing():
        levels = Levels.build(document.data)
        if levels.like is not None:
            with within("like"):
                base = load_levels(choose("file of levels", levels.like, named))
            levels = base.model_copy(update={key: getattr(base, key) | getattr(levels, key) for key in _MERGED})
        for level in LEVELS:
            for axis in getattr(levels, level.lower()).keys() - levels.axes.keys():
                raise InputError(unknown("axis", axis, levels.axes), level, axis)
    return levels


def axes_of(task: Scoring) -> dict[str, Axis]:
    """Those of its file of levels, those of its cameras, and those that follow from its options."""
    own = {name: Axis.build(axis) for name, axis in task.axes().items()}
    return load_levels(task.level_file()).axes | vision_axes(task) | own


def vision_axes(task: Scoring) -> dict[str, Axis]:
    return load_levels("vision").axes if task.has_cameras() else {}
