"""LIBERO as a task: `libero:SUITE/N`, or a whole suite."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.options import one_of, one_or_many
from robustrl_ros.core.pictures import Size
from robustrl_ros.core.state import State
from robustrl_ros.plants.libero.expert import BasketExpert
from robustrl_ros.plants.libero.library import check_installed
from robustrl_ros.plants.libero.plant import LiberoPlant
from robustrl_ros.plants.libero.simulation import CAMERAS
from robustrl_ros.tasks.base import Extremes, Scoring


class Suite(NamedTuple):
    tasks: int
    steps: int  # the time limit of OpenVLA's evaluation, which openpi and vla-eval took over


SUITES = {
    "libero_spatial": Suite(10, 220), "libero_object": Suite(10, 280), "libero_goal": Suite(10, 300),
    "libero_10": Suite(10, 520), "libero_90": Suite(90, 400),
}  # fmt: skip


class LiberoTask(Scoring):
    """An episode ends as soon as LIBERO's own test finds the task done."""

    logs: ClassVar[tuple[str, ...]] = ("libero_task", "initial_state")

    cameras: Annotated[list[Annotated[str, one_of("camera", *CAMERAS)]], one_or_many] | None = None  # the card's
    image_size: Size = (256, 256)
    max_steps: int | None = Field(None, gt=0, le=100_000)
    env_seed: int = Field(7, ge=0, lt=2**32)  # places the furniture. openpi and vla-eval use 7, and OpenVLA 0

    _suite: str
    _tasks: Sequence[int]

    def plant(self) -> LiberoPlant:
        sizes = dict.fromkeys(self.cameras or (), self.image_size)
        return LiberoPlant(self._suite, self._tasks, sizes, self.max_steps or SUITES[self._suite].steps, self.env_seed)

    def expert(self) -> BasketExpert:
        if self._suite != "libero_object":
            raise InputError("the scripted expert knows only the tasks of libero_object")
        return BasketExpert()

    def serve(self, cameras: Mapping[str, tuple[int, int]]) -> None:
        self.cameras = [name for name in CAMERAS if name in cameras] if self.cameras is None else self.cameras

    def has_cameras(self) -> bool:
        return bool(self.cameras)

    def side_by_side(self, seeds: Sequence[int]) -> list[Sequence[int]]:
        """An environment is large, and a batch of them is no faster."""
        return [[seed] for seed in seeds]

    def level_file(self) -> str:
        return "libero"

    def returns(self, duration: float) -> Extremes:
        return 0.0, 1.0

    def why_missing(self, metric: str) -> str:
        return "LIBERO has no cost" if metric in ("cost", "learner_cost") else ""

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        return {"success": signals["achieved"]} | {name: signals[name] for name in self.logs}


def libero_task(typed: str, options: dict[str, object]) -> LiberoTask:
    """`typed` is what follows `libero:`."""
    name, slash, number = (part.strip() for part in typed.partition("/"))
    with within("task_options"):
        task = LiberoTask.build(options)
    with within("task"):
        name = re.sub(r"^(libero[-_])?", "libero_", name.lower()).replace("libero_long", "libero_10")
        task._suite = choose("suite", name, SUITES)
        task._tasks = range(SUITES[task._suite].tasks)
        if slash and number not in map(str, task._tasks):
            raise InputError(f"the tasks of {task._suite} are numbered 0 to {task._tasks[-1]}, not {number[:40]!r}")
        task._tasks = [int(number)] if slash else task._tasks
        check_installed()
    return task
