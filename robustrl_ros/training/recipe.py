"""The keys that recipes share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field, model_validator

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.options import Options, one_or_many
from robustrl_ros.engine.scenario import MAX_STAGES, locate_unless_expert
from robustrl_ros.policies.base import FILE_OPTIONS
from robustrl_ros.robots.robot_file import locate_robot
from robustrl_ros.shifts.spec import ShiftSpec

MAX_SEEDS = 100
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Hidden = Annotated[list[Annotated[int, Field(gt=0, le=4096)]], Field(max_length=16)]


class Recipe(Options):
    format: int = 1
    method: str
    seed: Seed = 0
    seeds: Annotated[list[Seed], one_or_many, Field(min_length=1, max_length=MAX_SEEDS)] | None = None

    @model_validator(mode="after")
    def _seeds_differ(self) -> Recipe:
        if self.seeds and "seed" in self.model_fields_set:
            raise InputError("give `seed` or `seeds`, not both", "seeds")
        if self.seeds and len(set(self.seeds)) < len(self.seeds):
            raise InputError("a seed is given twice", "seeds")
        return self

    def locate(self, folder: Path) -> None:
        """Make its paths absolute."""


class TaskRecipe(Recipe):
    """The keys that name a task, as a scenario has them."""

    policy_keys: ClassVar[tuple[str, ...]] = ()  # the fields that name a policy

    task: str | None = None
    robot: str | None = None
    task_options: dict[str, Any] = Field({})

    def locate(self, folder: Path) -> None:
        for key in self.policy_keys:
            with within(type(self).model_fields[key].alias or key):
                setattr(self, key, getattr(self, key) and locate_unless_expert(getattr(self, key), folder))
        with within("robot"):
            self.robot = self.robot and locate_robot(self.robot, folder)
        for key in [key for key in self.task_options if key.lower() in FILE_OPTIONS]:
            self.task_options[key] = str(folder / Path(str(self.task_options[key])).expanduser())


class SimulatedRecipe(TaskRecipe):
    """One that runs its task: the shifts to run it under, and the card to train."""

    shifts: list[ShiftSpec] = Field([], max_length=MAX_STAGES)
    card: dict[str, Any] = Field({})
