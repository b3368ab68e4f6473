"""What the tasks of a legged robot share: its model, its height scan, and how it starts."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.options import Options
from robustrl_ros.core.units import Seconds
from robustrl_ros.policies.height_scan_term import HEIGHT_SCAN, ScanSignal
from robustrl_ros.robots.description import Length, Robot
from robustrl_ros.simulators.base import Scan, Scene, Start
from robustrl_ros.tasks.base import Task

MAX_CELLS = 10_000
_Extent = Annotated[Length, Field(ge=0, le=20)]


class ScanGrid(Options):
    """Isaac Lab's grid: its points run from -size / 2 in steps of `resolution`, and it turns with the body's yaw."""

    body: str | None = None  # by default, the base
    size: tuple[_Extent, _Extent] = (1.6, 1.0)
    resolution: Length = Field(0.1, ge=0.001)
    offset: tuple[Length, Length] = (0.0, 0.0)  # of its centre, ahead of the body and to its left

    @model_validator(mode="after")
    def _not_too_many(self) -> ScanGrid:
        if (cells := np.prod([len(axis) for axis in self._axes()])) > MAX_CELLS:
            raise InputError(f"a scan may have {MAX_CELLS:,} cells, not {cells:,}", "resolution")
        return self

    def _axes(self) -> list[np.ndarray]:
        pairs = zip(self.size, self.offset, strict=True)
        return [centre + np.arange(-size / 2, size / 2 + 1e-9, self.resolution) for size, centre in pairs]

    def points(self) -> np.ndarray:
        return np.stack(np.meshgrid(*self._axes()), axis=-1).reshape(-1, 2)

    def signal(self) -> ScanSignal:
        xs, ys = self._axes()
        labels = tuple(f"x{x:+g}_y{y:+g}" for x, y in self.points().round(4) + 0.0)
        return ScanSignal((len(labels),), "m", labels=labels, scale=0.05, grid=(len(ys), len(xs)))


def _switch(typed: object) -> object:
    return {} if typed is True else None if typed is False else typed


class LeggedTask(Task):
    initial_noise: float = Field(0.01, ge=0, le=0.5)  # rad, the standard deviation about the starting pose
    physics_step: Seconds | None = Field(None, ge=1e-4, le=0.01)
    model: Path | None = None
    self_collision: bool = False
    height_scan: Annotated[ScanGrid | None, BeforeValidator(_switch)] = None

    @classmethod
    def why_unsuited(cls, robot: Robot) -> str:
        return "" if robot.floating and robot.model else "it needs a model with a floating base"

    def why_not_real(self) -> str:
        return "no driver gives a height scan" if self.height_scan else ""

    def locate(self, folder: Path) -> None:
        super().locate(folder)
        self.model = self.model and (folder / self.model.expanduser()).resolve()

    def scene(self) -> Scene:
        assert self.robot.model
        scan = Scan(self.height_scan.body, self.height_scan.points()) if self.height_scan else None
        return Scene(self.model or self.robot.model, self.physics_step, self_collision=self.self_collision, scan=scan)

    def observations(self) -> dict[str, Signal]:
        return {HEIGHT_SCAN: self.height_scan.signal()} if self.height_scan else {}

    def reset(self, random: np.random.Generator, seed: int, episode: int, values: Mapping[str, np.ndarray]) -> Start:
        return Start(self.initial_noise * random.standard_normal(len(self.robot.joints)))
